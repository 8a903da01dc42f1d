"""A head from a few labels: they choose among models, correct them through neighbours, and train the head."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.features.diffusion import diffusion_kernel, joined
from tams.features.linear import IMAGES_PER_CLASS, Examples, Head, fit_head
from tams.features.neighbours import nearest
from tams.features.temperature import sharpness_for

# The preferred candidate's probability before any label: a rival has to beat it at the usual 5% level.
PREFERENCE = 0.95
# The grid that the labels choose from: how much of a model's output is kept, and how little a label says of
# its neighbours. The largest noise leaves a model as it is.
MIXING_WEIGHTS = torch.tensor([0, 0.25, 0.5, 0.75, 1])
NOISES = torch.tensor([0.1, 0.3, 1, 3, 10])
# Outputs are tried at these confidences, from chance (0) to certainty (1). Soft ones show a poor model's second
# choices; sharp ones let a good model stand.
CONFIDENCES = (0.4, 0.8)
# The process's means are about 0 to 1; this turns them into logits for the head to learn.
SHARPNESS = 6.0
C = 100.0
LABEL_WEIGHT = 3.0
# The cost of spreading is cubic in the labels. Any beyond these still train the head.
MOST_SPREAD = 1000
FOLDS = 10
STAND_INS = 5


class FewLabels:
    """The images of one domain, ready for labels. Memory is square in their number, so pass a few thousand.

    `features` are what the head will read. `candidates` are the logits of models that might be right, the
    preferred one first. `views` are other features of the same images, which help to find neighbours.
    Candidates and views may hold only the first images; the others then take their neighbours' values.
    """

    def __init__(self, features: Tensor, candidates: Sequence[Tensor], views: Sequence[Tensor] = ()) -> None:
        self.features, self.classes = features, candidates[0].shape[1]
        together = joined([features, *(self._completed(view) for view in views)])
        self.diffusion = diffusion_kernel(together, self.classes)
        # Paths follow clusters, and directions reach between them. The constant can shift a whole class.
        self.kernel = (self.diffusion + together @ together.T) / 2 + 0.1

        candidates = [self._completed(logits) for logits in candidates]
        self.predictions = torch.stack(candidates).argmax(2)
        outputs = torch.stack([_tempered(logits, level) for level in CONFIDENCES for logits in candidates])
        smoothed = (outputs + F.normalize(self.diffusion, p=1) @ outputs) / 2
        self.means = torch.cat([outputs, smoothed])

    def shares(self, rows: Tensor, labels: Tensor) -> Tensor:
        """Each candidate's posterior probability, from its mistakes alone.

        A candidate errs at an unknown rate, from none to chance, and then names any other class. A likelihood
        that read its confidence would favour the surest of the candidates that fit the labels, however poor it is.
        """
        wrong = (self.predictions[:, rows] != labels).sum(1)
        rates = torch.linspace(0.005, 1 - 1 / self.classes, 100)[:, None]
        at_each_rate = wrong * (rates / (self.classes - 1)).log() + (len(rows) - wrong) * (1 - rates).log()
        prior = torch.full(wrong.shape, (1 - PREFERENCE) / max(len(wrong) - 1, 1))
        prior[0] = PREFERENCE
        return (at_each_rate.logsumexp(0) + prior.log()).softmax(0)

    def spread(self, rows: Tensor, labels: Tensor) -> Tensor:
        """Probabilities, by Gaussian process regression on one-hot labels around a candidate's output.

        Candidates are averaged by their shares, and each one's settings by their marginal likelihood.
        """
        given = F.one_hot(labels, self.classes).float()
        used = rows[:MOST_SPREAD]
        spectrum, basis = torch.linalg.eigh(self.kernel[used][:, used])
        wanted, offered = basis.T @ (given[:MOST_SPREAD] - 1 / self.classes), basis.T @ self.means[:, used]
        precisions = 1 / (spectrum + NOISES[:, None])

        # (noises, weights, means). The process's overall variance is at its most likely value for each.
        errors = torch.stack([(wanted - weight * offered).square().sum(2) for weight in MIXING_WEIGHTS])
        misfit = torch.einsum("nl,wml->nwm", precisions, errors) + 0.1
        evidence = precisions.log().sum(1)[:, None, None] - len(used) * misfit.log()
        shares = self.shares(rows, labels)
        posterior = (evidence.reshape(-1, len(shares)).softmax(0) * shares).view(evidence.shape)

        kept = torch.einsum("nwm,w->nm", posterior, MIXING_WEIGHTS)
        residuals = posterior.sum((1, 2))[:, None, None] * wanted - torch.einsum("nm,mlc->nlc", kept, offered)
        correction = self.kernel[:, used] @ (basis @ (precisions[..., None] * residuals).sum(0))
        probabilities = (SHARPNESS * (torch.einsum("m,mic->ic", kept.sum(0), self.means) + correction)).softmax(1)
        probabilities[rows] = given
        return probabilities

    def head(self, rows: Tensor, labels: Tensor) -> Head:
        """Fitted to the spread labels."""
        images = len(self.features)
        weights = torch.full((images,), min(1.0, 2 * IMAGES_PER_CLASS * self.classes / images))
        weights[rows] *= LABEL_WEIGHT
        return fit_head(Examples(self.features, self.spread(rows, labels), weights), C)

    def held_out(self, rows: Tensor, labels: Tensor, scored: Tensor) -> Tensor:
        """For each of the rows `scored`, its class by a head that did not see its label (cross-validation)."""
        predicted = torch.zeros_like(scored)
        for fold in range(min(FOLDS, len(scored))):
            hidden = scored[fold::FOLDS]
            seen = ~torch.isin(rows, hidden)
            head = self.head(rows[seen], labels[seen])
            predicted[fold::FOLDS] = head(self.features[hidden]).argmax(1)
        return predicted

    def _completed(self, values: Tensor) -> Tensor:
        if len(values) >= len(self.features):
            return values[: len(self.features)]
        centred = self.features - self.features.mean(0)
        closest = nearest(centred[len(values) :], centred[: len(values)], STAND_INS)[1]
        return torch.cat([values, values[closest].mean(1)])


def _tempered(logits: Tensor, confidence: float) -> Tensor:
    """Centred probabilities, as long on average as a centred one-hot row, whatever the model's temperature."""
    chance = 1 / logits.shape[1]
    centred = (logits * sharpness_for(logits, chance + confidence * (1 - chance))).softmax(1) - chance
    return centred * ((1 - chance) / centred.square().sum(1).mean().clamp_min(1e-12)).sqrt()
