"""A linear head, and its estimated accuracy, for a target that holds images of no class.

`unknown` is always each image's probability of being one, from `tams.features.unknown`.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.features.estimate import Estimate
from tams.features.linear import C_CHOICES, Examples, Head, fit_head

# Without `--unknown`, a run speaks of images of no class once they are this share of the target.
MANY = 0.1
# With nothing to learn `unknown` from, it goes to images with less evidence than all but this share of the target.
LEAST_EVIDENT = 0.005
# Of its logits, what a head that cannot answer `unknown` keeps for such images: enough for the label to stay.
FAINT = 0.1
# A logit that never wins.
NEVER = -1e4


def is_unknown(unknown: Tensor) -> Tensor:
    return unknown > 0.5


def are_many(unknown: Tensor) -> bool:
    return is_unknown(unknown).float().mean().item() >= MANY


def in_words(unknown: Tensor) -> str:
    share = is_unknown(unknown).float().mean()
    return f"About {share:.0%} of the target seems to be of none of the source's classes."


def with_silent_row(head: Head) -> Head:
    """One more class, which is never predicted."""
    return Head(F.pad(head.weight, (0, 0, 0, 1)), F.pad(head.bias, (0, 1), value=NEVER))


def with_unknown_row(head: Head, source: Tensor, target: Tensor, unknown: Tensor, row: int) -> Head:
    """Fit the `row` of `unknown`, which is a new last one or a class's. The other rows stay as they are."""
    is_new = row == len(head.bias)
    if not (is_new or is_unknown(unknown).any()):
        return head
    weight, bias = (part.clone() for part in (with_silent_row(head) if is_new else head))
    others, features = torch.arange(len(bias)) != row, torch.cat([source, target])
    # What all classes have in common is evidence for none, so the row is fitted as a departure from their mean.
    common = Head(weight[others].mean(0, keepdim=True), bias[others].mean(0, keepdim=True))
    logits = Head(weight, bias)(features) - common(features)
    weight[row], bias[row] = common.weight[0], common.bias[0]
    if not is_unknown(unknown).any():
        evidence = logits[len(source) :, others].amax(1).sort().values
        bias[row] += 0.99 * evidence[int(LEAST_EVIDENT * len(target))]  # just short of that image
        return Head(weight, bias)

    wanted = F.pad(is_unknown(unknown), (len(source), 0)) | (logits.argmax(1) == row)
    examples = Examples(
        features, F.one_hot(wanted.long(), 2).float(), F.pad(_certainty(unknown), (len(source), 0), value=1)
    )
    against = fit_head(examples, C_CHOICES[1], offsets=F.pad(logits[:, others].logsumexp(1, keepdim=True), (0, 1)))
    weight[row] += against.weight[1] - against.weight[0]
    bias[row] += against.bias[1] - against.bias[0]
    return Head(weight, bias)


def doubting(head: Head, target: Tensor, unknown: Tensor) -> Head:
    """For a head without the answer: it is taught to find all classes about as likely for images of none."""
    wanted = (head(target) * torch.where(is_unknown(unknown), FAINT, 1.0)[:, None]).softmax(1)
    return fit_head(Examples(target, wanted, torch.ones(len(target))), C_CHOICES[-1], start=head)


def counting_unknown(known: Estimate, unknown: Tensor, answers: bool) -> Estimate:
    """From the estimate for images that have a class. The others are mistakes, unless the model `answers` them."""

    def accuracy(on_known: float, chances: Tensor) -> float:
        return torch.where(is_unknown(unknown) & answers, chances, (1 - chances) * on_known).mean().item()

    # The high end takes every decision about `unknown` to be right, and the low end doubles the doubt.
    middle, decided = accuracy(known.accuracy, unknown), is_unknown(unknown).float()
    low = 2 * accuracy(known.low, unknown) - accuracy(known.low, decided)
    return Estimate(middle, min(max(low, 0), middle), max(accuracy(known.high, decided), middle))


def _certainty(unknown: Tensor) -> Tensor:
    return (2 * unknown - 1).abs()
