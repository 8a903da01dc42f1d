"""A space in which the source's modes and the target's images can be compared by distance."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.features.linear import Examples, spread
from tams.features.modes import Modes

# Principal axes kept. The rest are noise, and every round would pay for them.
WIDTH = 256
# The weight of the covariance within modes against a sphere. More would trust the source's quirks.
WHITENING = 0.3
# A covariance from this many rows a dimension counts half: fewer say little about any one direction.
TELLING_ROWS = 0.25
# The squared mean offset, over the variance within modes: under 0.03 in one domain, 1 from photos to sketches.
SLIGHT_SHIFT = 0.04

Pair = tuple[Tensor, Tensor]  # embeddings of the source and of the target


def side_by_side(embeddings: Sequence[Pair], weights: Sequence[float] | None = None) -> Pair:
    """Several backbones' embeddings as one pair, in which each has the spread `weights`."""
    pairs = [(F.normalize(source), F.normalize(target)) for source, target in embeddings]
    scales = [w / spread(source) for (source, _), w in zip(pairs, weights or [1] * len(pairs), strict=True)]
    source, target = ([pair[end] * scale for pair, scale in zip(pairs, scales, strict=True)] for end in (0, 1))
    return torch.cat(source, 1), torch.cat(target, 1)


@dataclass(frozen=True)
class CommonSpace:
    modes: Modes
    prototypes: Tensor  # a direction for each mode
    target: Tensor

    @classmethod
    def of(cls, source: Examples, target: Tensor) -> "CommonSpace":
        modes = Modes.of(source)
        residuals = modes.residuals(source.features)
        whiten = whitening(residuals, WHITENING)
        prototypes = F.normalize(modes.centres(F.normalize(source.features @ whiten)))
        whitened = F.normalize(target @ whiten)

        both = torch.cat([whitened, prototypes * (len(target) / len(prototypes)) ** 0.5])
        main_axes = torch.linalg.eigh(both.T @ both).eigenvectors[:, -max(WIDTH, 2 * len(prototypes)) :]
        return cls(modes, prototypes @ main_axes, whitened @ main_axes)


def is_shifted(source: Examples, target: Tensor) -> bool:
    """Whether the target lies off the source's modes. A mere change of class prior does not count."""
    modes = Modes.of(source)
    centres = modes.centres(source.features)
    nearest = torch.cdist(target, centres).argmin(1)
    offsets, within = target - centres[nearest], modes.residuals(source.features).square().sum(1).mean()
    # Both the target's mean and the modes' centres are off by chance.
    shares = nearest.bincount(minlength=len(centres)) / len(target)
    by_chance = offsets.var(0, correction=0).sum() / max(len(target) - 1, 1)
    by_chance += within * (shares**2 / modes.members.bincount()).sum()
    return bool(offsets.mean(0).square().sum() - by_chance > SLIGHT_SHIFT * within)


def whitening(residuals: Tensor, weight: float) -> Tensor:
    """A map that plays down the directions in which `residuals` are widest, by a shrunk covariance."""
    rows, width = residuals.shape
    weight *= rows / (rows + TELLING_ROWS * width)
    covariance = (residuals.T @ residuals).double()
    shrunk = torch.eye(width).double().lerp(width * covariance / covariance.trace().clamp_min(1e-8), weight)
    return torch.linalg.inv(torch.linalg.cholesky(shrunk)).T.float()
