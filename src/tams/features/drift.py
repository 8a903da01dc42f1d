"""Whether new images differ from a run's target, judged by the model's features. docs/monitoring.md explains."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from scipy.special import bdtrc, chdtrc, chdtri
from torch import Tensor

from tams.features.class_prior import class_prior, typical_share
from tams.features.estimate import Estimate
from tams.features.intervals import binomial_interval
from tams.features.linear import Head
from tams.features.neighbours import SLAB, neighbours_for

# Enough that a few near copies of an image do not stand for its whole neighbourhood.
NEIGHBOURS = 10
# With fewer target images, nothing can be said of what is usual.
FEWEST_IMAGES = 10
# An image is strange if it lies this many times further from its neighbours than all but a few target images do.
# The margin allows for a model that has drawn the images that it trained on together.
STRANGE_FACTOR, STRANGE_TAIL = 1.1, 0.05
# How seldom chance alone may give a shift, or a change of class shares, as large as the one found.
SIGNIFICANCE = 0.01
# Any difference is significant in a large enough batch, so it also has to be this large: the length of the mean
# direction, the rise in the share of strange images, or the share of images that would have to change class.
MATTERS = 0.1
# A model can be confident and wrong on drifted images, so no guess for them reads as a good accuracy.
MOST_WHEN_DRIFTED = 0.75


class Placed(NamedTuple):
    """Where images lie among the target's, with a row for each."""

    labels: Tensor
    confidences: Tensor
    strangeness: Tensor  # distance from the nearest target images; above 1 is strange
    directions: Tensor  # away from those, less the direction that is usual for the class


class Tally:
    """Sums over any number of images."""

    def __init__(self, classes: int, width: int) -> None:
        self.counts = torch.zeros(classes, dtype=torch.int64)
        self.direction = torch.zeros(width, dtype=torch.float64)
        self.strange = 0
        self.confidence = 0.0

    def add(self, placed: Placed) -> "Tally":
        self.counts += placed.labels.bincount(minlength=len(self.counts))
        self.direction += placed.directions.sum(0)
        self.strange += int((placed.strangeness > 1).sum())
        # A linear head grows surer with distance, where it should doubt.
        self.confidence += (placed.confidences / placed.strangeness.clamp_min(1).square()).sum().item()
        return self

    @property
    def images(self) -> int:
        return int(self.counts.sum())

    @property
    def shares(self) -> Tensor:
        return self.counts.double() / self.images

    @property
    def strange_share(self) -> float:
        return self.strange / self.images


class Drift(NamedTuple):
    shift: float  # from 0, as between two samples of one domain, to 1, where all images depart in one direction
    is_shifted: bool
    too_many_strange: bool
    shares_changed: bool
    estimate: Estimate

    @property
    def drifted(self) -> bool:
        """Class shares do not count: the model holds for any mix of images that it knows."""
        return self.is_shifted or self.too_many_strange


class DriftDetector:
    """`features` are a sample of the target's, on which `head` is thought to be as accurate as `estimate` says."""

    def __init__(self, features: Tensor, head: Head, estimate: Estimate) -> None:
        self.head, self.estimate = head, estimate
        self.centre = features.mean(0)
        self.known = features - self.centre  # distances are more exact near the origin
        logits = head(features)
        self.neighbours = neighbours_for(len(features) * typical_share(class_prior(logits)), NEIGHBOURS)

        offsets = self._offsets(self.known, skip=1)  # each is its own nearest neighbour
        self.fence = (STRANGE_FACTOR * offsets.norm(dim=1).quantile(1 - STRANGE_TAIL)).clamp_min(1e-12)
        members = F.one_hot(logits.argmax(1), logits.shape[1]).float()
        self.usual_directions = F.normalize(members, p=1, dim=0).T @ F.normalize(offsets)
        own = self._placed(logits, offsets)
        self.target = self.tally().add(own)
        # The number of independent, equally wide dimensions in which the mean direction would vary as much.
        scatter = own.directions.T @ own.directions
        self.dimensions = max((scatter.trace() ** 2 / scatter.square().sum().clamp_min(1e-12)).item(), 1.0)

    def tally(self) -> Tally:
        return Tally(*self.head.weight.shape)

    def place(self, features: Tensor) -> Placed:
        return self._placed(self.head(features), self._offsets(features - self.centre))

    def judge(self, new: Tally) -> Drift:
        shift, is_shifted = self._shift(new)
        too_many_strange = self._too_many_strange(new)
        estimate = self._estimate_if_drifted(new, shift) if is_shifted or too_many_strange else self._estimate(new)
        return Drift(shift, is_shifted, too_many_strange, self._shares_changed(new), estimate)

    def _offsets(self, centred: Tensor, skip: int = 0) -> Tensor:
        """Each image less the mean of its nearest target images, which takes away what it shows."""
        count = self.neighbours + skip
        slabs = [torch.cdist(slab, self.known).topk(count, largest=False) for slab in centred.split(SLAB)]
        return centred - F.embedding_bag(torch.cat([slab.indices[:, skip:] for slab in slabs]), self.known)

    def _placed(self, logits: Tensor, offsets: Tensor) -> Placed:
        confidences, labels = logits.softmax(1).max(1)
        directions = F.normalize(offsets) - self.usual_directions[labels]
        return Placed(labels, confidences, offsets.norm(dim=1) / self.fence, directions)

    def _shift(self, new: Tally) -> tuple[float, bool]:
        """The length of the mean direction beyond what chance gives, and whether that is drift."""
        # The mean of n unrelated unit vectors has a squared length of 1 / n. Each class's usual direction is one.
        chance = 1 / new.images + (new.shares.square() / self.target.counts.clamp_min(1)).sum().item()
        most_by_chance = chance * float(chdtri(self.dimensions, SIGNIFICANCE)) / self.dimensions
        squared = (new.direction / new.images).square().sum().item()
        return math.sqrt(min(max(squared - chance, 0), 1)), squared > MATTERS**2 + most_by_chance

    def _too_many_strange(self, new: Tally) -> bool:
        # Rounded so that one strange image, when it is all there is, just raises the alarm.
        by_chance = round(float(bdtrc(new.strange - 1, new.images, STRANGE_TAIL)), 9)
        return by_chance <= STRANGE_TAIL and new.strange_share > self.target.strange_share + MATTERS

    def _shares_changed(self, new: Tally) -> bool:
        """Pearson's test on the two rows of class counts."""
        both, change = new.counts + self.target.counts, new.shares - self.target.shares
        statistic = new.images * self.target.images * (change.square() / both.clamp_min(1)).sum().item()
        unlikely = chdtrc(max(int(both.count_nonzero()) - 1, 1), statistic) < SIGNIFICANCE
        return bool(unlikely and change.abs().sum() / 2 > MATTERS)

    def _confidence_kept(self, new: Tally) -> float:
        return min((new.confidence / new.images) / (self.target.confidence / self.target.images), 1)

    def _estimate(self, new: Tally) -> Estimate:
        """The run's, lowered as far as confidence has fallen. The low end takes extra strange images for wrong."""
        kept, high = self._confidence_kept(new), self.estimate.high
        middle, low = kept * self.estimate.accuracy, kept * self.estimate.low
        fewest, most = binomial_interval(middle * new.images, new.images)
        below, above = math.hypot(middle - low, middle - fewest), math.hypot(high - middle, most - middle)
        below += max(new.strange_share - self.target.strange_share, 0)
        return Estimate(middle, max(middle - below, 0.0), min(middle + above, 1.0))

    def _estimate_if_drifted(self, new: Tally, shift: float) -> Estimate:
        """Nothing that was known of the accuracy holds off the target, so the range is everything."""
        guess = self.estimate.accuracy * self._confidence_kept(new) * (1 - shift**2)
        return Estimate(min(guess, MOST_WHEN_DRIFTED), 0.0, 1.0)
