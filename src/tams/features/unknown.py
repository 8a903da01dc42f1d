"""Which target images are of no source class.

A shift moves every image away from the source, so distance alone says little. Each class finds the images that
resemble it most, its core, and the others are measured against the cores. Every sign is averaged along the
neighbour graph, so that whole clusters are judged rather than single images.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.features.common_space import CommonSpace, Pair, side_by_side, whitening
from tams.features.linear import Examples
from tams.features.neighbours import Graph, nearest, neighbours_for, one_pool
from tams.features.separation import class_share_of_variance

# Fewer images have no clusters to judge.
FEWEST_IMAGES = 20
# A walk through so many neighbours takes at most so many steps, each with this chance.
NEIGHBOURS, STEPS, REACH = 10, 10, 0.95
# Whitening by the differences between neighbours, which are mostly pose and style.
DAMPING = 0.8
# A class's best images are this share of an even split, and at least FEW. Its core is FEW times as many.
BEST, FEW = 1 / 8, 3
# A cluster is an outlier if it is this many times as far from the source as the median image, and this many
# median deviations further. It is then of no class, whatever it resembles.
OUTLYING, DEVIATIONS = 1.3, 2.0
# Cores mean something only if the classes explain this share of the source's variance, and the best images have
# this cosine to their class. Elsewhere only outliers are found.
CLUSTERED, RECOGNISABLE = 0.15, 0.25
# A suspect has at least these log-odds and this ambiguity, and at most this share of the best images' cosine.
# An odd corner of a class leans further towards it.
SUSPECT, UNDECIDED, UNLIKE = 1.0, 0.93, 0.45
# Where most classes are absent, their cores lie among the others' images and make suspects of those. The signs
# of that: under this share of the cores' images is closest to its own class, and their ambiguity is above this.
OWN_CLASS, CRISP = 0.8, 0.8
# Under this cosine of the best images, a core may be of the wrong class, and make suspects of the right one.
TRUSTED = 1 / 3
# A shift alone makes some suspects. Up to the first share, an image needs log-odds of SURE; from the second, of 0.
FEW_SUSPECTS, MANY_SUSPECTS, SURE = 0.1, 0.17, 4.5


class Signs(NamedTuple):
    """A value for each image. None depends on the scale of the features."""

    likeness: Tensor  # cosine to the closest core
    ambiguity: Tensor  # distance to the closest core, over that to the next
    votes: Tensor  # log of how often source images choose it as a neighbour, over the mean


# Log-odds of being of no class: a constant, then a weight for each sign. From `python -m benchmarks.unknown fit`.
FITTED = (-2.9, -3.53, 5.29, -0.91)


def unknown_probabilities(source: Examples, embeddings: Sequence[Pair], expected: bool = False) -> Tensor:
    """For each target image, that it is of no class, from one or more backbones' embeddings of both domains.

    Unless such images are `expected`, a few suspects are taken for hard cases.
    """
    features, target = side_by_side(embeddings)
    if len(target) < FEWEST_IMAGES:
        return torch.zeros(len(target))
    found = compare(source._replace(features=features), target)
    if not found.has_cores:
        return found.outliers.float()
    log_odds = FITTED[0] + torch.tensor(FITTED[1:]) @ torch.stack(found.signs)
    if not expected:
        suspects = (log_odds > SUSPECT) & found.leans_nowhere
        scarcity = (MANY_SUSPECTS - suspects.float().mean()) / (MANY_SUSPECTS - FEW_SUSPECTS)
        log_odds -= SURE * scarcity.clamp(0, 1)
    # Some image is always left to adapt to.
    return log_odds.sigmoid().masked_fill(found.outliers, 1).index_fill(0, log_odds.argmin(), 0)


class Comparison(NamedTuple):
    signs: Signs
    leans_nowhere: Tensor  # towards no core, and towards no source class
    outliers: Tensor
    has_cores: bool


def compare(source: Examples, target: Tensor) -> Comparison:
    """`source` and `target` are as `side_by_side` gives them."""
    space, even_split = CommonSpace.of(source, target), len(target) / source.probabilities.shape[1]
    neighbours, best = neighbours_for(even_split, NEIGHBOURS), max(int(BEST * even_split), FEW)
    centred = _centred(space.target)
    damp = whitening(centred - Graph(centred, neighbours).average(centred), DAMPING)
    images, prototypes = space.target @ damp, _centred(space.prototypes @ damp)
    graph = Graph(_centred(images), neighbours)

    sample = one_pool(source.features)
    outliers = _outliers(sample, target, graph)
    middle = images[~outliers].mean(0)
    clusters = F.normalize(_smoothed(images, graph) - middle)
    cosines = space.modes.best_by_class(clusters @ prototypes.T) * ~outliers[:, None]
    of_best = cosines.topk(best, dim=0).values.mean(0).clamp_min(1e-6)
    # An absent class has best images too. It counts for less, once their cosine is under half the highest.
    presence = (2 * of_best / of_best.max()).clamp(max=1)

    members = cosines.topk(FEW * best, dim=0).indices
    cores = images[members].mean(0)
    closest, second = torch.cdist(images, cores).topk(2, largest=False).values.T
    chosen = nearest(_centred(sample), _centred(target), best)[1]
    votes = _smoothed(chosen.flatten().bincount(minlength=len(target)).float(), graph)
    signs = Signs(
        (clusters @ F.normalize(cores - middle).T * presence).amax(1),
        _smoothed(closest / second.clamp_min(1e-8), graph),
        (votes / votes.mean() + 0.05).log(),
    )
    resemblance, labels = (cosines * presence / of_best).max(1)
    in_own_class = (labels[members] == torch.arange(len(cores))).float().mean()
    are_sound = (in_own_class >= OWN_CLASS) | (signs.ambiguity[members].mean() <= CRISP)
    are_sound &= of_best.mean() >= TRUSTED
    has_cores = class_share_of_variance(source) >= CLUSTERED and of_best.mean().item() >= RECOGNISABLE
    return Comparison(
        signs, are_sound & (signs.ambiguity > UNDECIDED) & (resemblance < UNLIKE), outliers, has_cores
    )


def _outliers(source: Tensor, target: Tensor, graph: Graph) -> Tensor:
    # Between unit vectors the squared distance is 2 - 2 cos. The floor keeps rounding from telling copies apart.
    own = (1 - nearest(target, source, FEW)[0].mean(1)).clamp_min(1e-4).log() / 2
    own -= own.median()
    distance = _smoothed(own, graph)
    return (distance.exp() > OUTLYING) & (distance > DEVIATIONS * own.abs().median())


def _smoothed(values: Tensor, graph: Graph) -> Tensor:
    own = averaged = values.view(len(values), -1)
    for _ in range(STEPS):
        averaged = own.lerp(graph.average(averaged), REACH)
    return averaged.view_as(values)


def _centred(features: Tensor) -> Tensor:
    return F.normalize(features - features.mean(0))
