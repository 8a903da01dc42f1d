"""Soft pseudo-labels for the target from embeddings, whatever its class prior.

Each source mode is taken to reappear in the target as one cluster: drawn in towards the others, moved by a
shift that all share, and then a little by its own. Expectation-maximisation finds the clusters and their shares.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.features.class_prior import perplexity, typical_share
from tams.features.common_space import CommonSpace, whitening
from tams.features.linear import Examples
from tams.features.neighbours import Graph, neighbours_for
from tams.features.support import support

# The classifier's weight against the nearest prototype in each of several starts. The two err differently: a
# classifier gives whatever is unfamiliar to the most varied class.
START_WEIGHTS = (0.0, 0.4, 1.0)
# Few labels change after this many.
ROUNDS = 8
# The standard deviation that logits are given.
SHARPNESS = 3.0
# Images' worth of pull to where the source puts a cluster, for each root of a typical cluster's size.
ANCHOR = 3.0
# Whitening by the target's own clusters, which plays down style and background.
DAMPING = 0.2
# At most so many neighbours, and the weight of their mean against an image's own label.
NEIGHBOURS, SMOOTHING = 15, 0.5
# The estimated prior counts to this power, which keeps absent classes absent.
PRIOR_POWER = 0.5
# Where all classes seem present, a giant has probably swallowed others' images, so shares are pushed towards
# even: with this strength, times the prior's evenness to this power.
BALANCING, BALANCING_ONSET = 16.0, 8
# Balancing fills a rare class with strangers. It is undone if it multiplies the reverse error by this much.
VETO = 2.0
# A smaller error counts as this one, since a few images are enough to double it.
SLIGHT_ERROR = 0.05
# Of a typical share. A class below this is neither ruled out nor lifted.
PRIOR_FLOOR = 0.05
# In a smaller cluster, an uneven share may be chance.
TELLING_SIZE = 100
# Balancing is damped, so it settles quickly.
SINKHORN_ROUNDS = 10


def pseudo_labels(source: Examples, target: Tensor, logits: Tensor) -> Tensor:
    """Class probabilities for the target, starting from a classifier's `logits` for it."""
    space = CommonSpace.of(source, target)
    starts = [_start(space, logits, weight) for weight in START_WEIGHTS]
    clusters = _Clusters(space, starts[len(starts) // 2])
    free, balanced = (
        space.modes.add_by_class(torch.stack([clusters.fit(start, balancing) for start in starts]).mean(0))
        for balancing in (0.0, BALANCING)
    )
    free_error, balanced_error = (1 - support(source, target, p.argmax(1)).reverse for p in (free, balanced))
    return free if balanced_error > VETO * max(free_error, SLIGHT_ERROR) else balanced


def standardised(logits: Tensor) -> Tensor:
    """A shift of domain shrinks all logits alike, right or wrong, so only their proportions are kept."""
    return SHARPNESS * (logits - logits.mean(1, keepdim=True)) / logits.std(1).mean().clamp_min(1e-8)


def _start(space: CommonSpace, logits: Tensor, weight: float) -> Tensor:
    """Logits of the modes. The classifier knows only classes, so it moves all the modes of one together."""
    similarities = standardised(space.target @ space.prototypes.T)
    by_class = space.modes.best_by_class(similarities)
    difference = (standardised(logits) - standardised(by_class)) * by_class.std(1).mean() / SHARPNESS
    return standardised(similarities + weight * difference[:, space.modes.classes])


class _Clusters:
    def __init__(self, space: CommonSpace, logits: Tensor) -> None:
        self.target, self.prototypes, self.shares = space.target, space.prototypes, space.modes.shares
        self.typical_size = len(logits) * typical_share(logits.softmax(1).mean(0))
        # Neighbours look alike and are classified alike. They weigh less where clusters are small.
        traits = torch.cat([F.normalize(self.target - self.target.mean(0)), F.normalize(logits)], 1)
        self.graph = Graph(traits, neighbours_for(self.typical_size, NEIGHBOURS))
        self.smoothing = SMOOTHING * min(self.typical_size / NEIGHBOURS, 1)

    def fit(self, start: Tensor, balancing: float) -> Tensor:
        probabilities = self._smoothed(start.softmax(1))
        for _ in range(ROUNDS):
            members = F.normalize(probabilities**2, p=1)
            logits = standardised(self._nearness(members))
            probabilities = self._smoothed(self._with_prior(logits, members.mean(0), balancing))
        return probabilities

    def _smoothed(self, probabilities: Tensor) -> Tensor:
        return probabilities.lerp(self.graph.average(probabilities), self.smoothing)

    def _nearness(self, members: Tensor) -> Tensor:
        """Minus half the squared distance from each image to each centre, but for a constant in each row."""
        anchor = ANCHOR * self.typical_size**0.5
        sums = members.T @ self.target + anchor * self._expected_centres(members)
        centres = sums / (members.sum(0) + anchor)[:, None]
        damp = whitening(self.target - members @ centres, DAMPING)
        centres = centres @ damp
        return self.target @ (damp @ centres.T) - centres.square().sum(1) / 2

    def _expected_centres(self, members: Tensor) -> Tensor:
        """The prototypes, shrunk and shifted onto the target. Unlike centring, this holds for any class prior."""
        contrasts, sizes = self.prototypes - self.prototypes.mean(0), members.sum(0)
        found, full = (members.T @ self.target * contrasts).sum(), sizes @ (self.prototypes * contrasts).sum(1)
        shrunk = (found / full.clamp_min(1e-8)).clamp(0, 1) * self.prototypes
        return shrunk + self.target.mean(0) - members.mean(0) @ shrunk

    def _with_prior(self, logits: Tensor, prior: Tensor, balancing: float) -> Tensor:
        evenness, floor = (perplexity(prior) / len(prior)) ** BALANCING_ONSET, PRIOR_FLOOR * typical_share(prior)
        evenness *= self.typical_size / (self.typical_size + TELLING_SIZE)
        logits = logits + PRIOR_POWER * (1 - evenness) * (prior + floor).log()
        bias, strength = torch.zeros_like(prior), balancing * evenness / (1 + balancing * evenness)
        for _ in range(SINKHORN_ROUNDS):
            bias = strength * (bias - (((logits + bias).softmax(1).mean(0) + floor) / self.shares).log())
        return (logits + bias).softmax(1)
