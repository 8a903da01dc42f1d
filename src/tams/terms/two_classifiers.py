"""Two classifiers on one backbone, and how much they disagree on the target."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tams.models.network import Encoding
from tams.runtime import processes
from tams.terms.base import Step, Term, View
from tams.terms.statistics import exactly

Distance = Callable[[Tensor, Tensor], Tensor]


class ClassifierPair(nn.Module):
    """The network's head plus and minus a random offset.

    The two differ even when the head is zero, and the head that is saved is exactly their ensemble. At the
    head's rate, SGD moves them as it would move two separate classifiers.
    """

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.offset = nn.Linear(width, classes)
        for parameter in self.offset.parameters():
            nn.init.normal_(parameter, std=0.01)

    def forward(self, seen: Encoding) -> tuple[Tensor, Tensor]:
        with exactly(seen.features):
            offset = self.offset(seen.features)
        return seen.logits + offset, seen.logits - offset


class PairClassification(Term):
    """The mean of both classifiers' cross-entropy on the source."""

    views = (View.SOURCE,)
    rate_of = "head"

    def __init__(self, pair: ClassifierPair) -> None:
        super().__init__()
        self.pair = pair

    def forward(self, step: Step) -> Tensor:
        return F.cross_entropy(torch.cat(self.pair(step[View.SOURCE])), step.batch.source_labels.repeat(2))


class Disagreement(Term):
    """A distance between the two classifiers' probabilities for the target."""

    views = (View.TARGET,)
    rate_of = "head"

    def __init__(self, pair: ClassifierPair, distance: Distance) -> None:
        super().__init__()
        self.pair, self.distance = pair, distance

    def forward(self, step: Step) -> Tensor:
        first, second = self.pair(step[View.TARGET])
        return self.distance(first.softmax(1), second.softmax(1))


class PairBalance(Term):
    """Cross-entropy from even shares to each classifier's mean prediction for the target."""

    views = (View.TARGET,)
    rate_of = "head"

    def __init__(self, pair: ClassifierPair) -> None:
        super().__init__()
        self.pair = pair

    def forward(self, step: Step) -> Tensor:
        shares = [processes.gather(logits).softmax(1).mean(0) for logits in self.pair(step[View.TARGET])]
        return -(torch.stack(shares) + 1e-6).log().mean()


def sliced_wasserstein(first: Tensor, second: Tensor, slices: int = 128) -> Tensor:
    """The mean squared gap between two batches' sorted projections on random directions."""
    directions = F.normalize(torch.randn(first.shape[1], slices, device=first.device), dim=0)
    with exactly(first):
        ours, theirs = ((processes.gather(rows) @ directions).sort(0).values for rows in (first, second))
    return F.mse_loss(ours, theirs)
