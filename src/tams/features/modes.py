"""The source as a few compact groups: one for most classes, several for a class that mixes unlike things."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.features.linear import Examples
from tams.features.support import class_centres

# A group is split if its halves lie this many times further apart than groups of different classes do.
SEPARATION = 1.25
# A smaller half is a few outliers.
FEWEST_IMAGES = 6
# Up to sixteen modes a class.
SPLITTING_ROUNDS = 4
# Broad classes are few, and time grows with the number of modes.
ENOUGH_MODES = 100
# A split has only to be roughly right.
POWER_ITERATIONS, TWO_MEANS_ITERATIONS = 10, 3


@dataclass(frozen=True)
class Modes:
    members: Tensor  # the mode of each source example
    classes: Tensor  # the class of each mode
    weights: Tensor  # (modes, examples), each row summing to 1
    shares: Tensor  # of its class

    @classmethod
    def of(cls, source: Examples) -> "Modes":
        members, classes = _split_classes(source)
        weights = F.one_hot(members, len(classes)).T * source.weights
        class_weights = source.weights @ source.probabilities
        return cls(members, classes, F.normalize(weights, p=1), weights.sum(1) / class_weights[classes])

    def centres(self, features: Tensor) -> Tensor:
        return self.weights @ features

    def residuals(self, features: Tensor) -> Tensor:
        return features - self.centres(features)[self.members]

    def add_by_class(self, values: Tensor) -> Tensor:
        """(images, modes) to (images, classes)."""
        return values @ F.one_hot(self.classes).float()

    def best_by_class(self, values: Tensor) -> Tensor:
        lowest = values.new_full((len(values), int(self.classes.max()) + 1), -torch.inf)
        return lowest.scatter_reduce(1, self.classes.expand_as(values), values, "amax")


def _split_classes(source: Examples) -> tuple[Tensor, Tensor]:
    members, classes = source.probabilities.argmax(1), torch.arange(source.probabilities.shape[1])
    for _ in range(SPLITTING_ROUNDS):
        if len(classes) >= ENOUGH_MODES:
            break
        centres = class_centres(source.features, members, len(classes))
        distances = torch.cdist(centres, centres).masked_fill(classes[:, None] == classes, torch.inf)
        between_classes = distances.min(1).values.median()
        for mode in range(len(centres)):
            rows = (members == mode).nonzero()[:, 0]
            half, separation = _halve(source.features[rows] - centres[mode])
            if separation > SEPARATION * between_classes:
                members[rows[half]] = len(classes)
                classes = torch.cat([classes, classes[mode, None]])
        if len(classes) == len(centres):
            break
    return members, classes


def _halve(centred: Tensor) -> tuple[Tensor, float]:
    """Two-means from the widest direction: one half, and the halves' distance, less if their sizes differ."""
    direction = centred[centred.norm(dim=1).argmax()]
    for _ in range(POWER_ITERATIONS):
        direction = F.normalize(centred @ direction @ centred, dim=0)
    side = (centred @ direction > 0).long()
    for _ in range(TWO_MEANS_ITERATIONS):
        side = torch.cdist(centred, class_centres(centred, side, 2)).argmin(1)
    sizes, (first, second) = side.bincount(minlength=2), class_centres(centred, side, 2)
    balance = 2 * sizes.prod().sqrt() / len(side)
    return side.bool(), ((first - second).norm() * balance).item() if sizes.min() >= FEWEST_IMAGES else 0.0
