"""Nearest neighbours, a slab of rows at a time so that no matrix of all pairs is built."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

SLAB = 512  # rows at a time
# Among more rows, a random share has neighbours close enough, and time stays in proportion to their number.
POOL = 10_000
# An image's neighbours span at most one in so many of its class; further ones would belong to others.
CLASS_FRACTION = 3
# The weight of a neighbour that does not choose the image in turn. One that does has 1 more.
ONE_SIDED = 0.2


def nearest(queries: Tensor, known: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Cosine similarities and indices of each query's `count` closest rows of `known`, closest first."""
    known = F.normalize(known)
    found = [(slab @ known.T).topk(min(count, len(known))) for slab in F.normalize(queries).split(SLAB)]
    return torch.cat([slab.values for slab in found]), torch.cat([slab.indices for slab in found])


def one_pool(features: Tensor) -> Tensor:
    """At most `POOL` rows, drawn at random and kept in their order."""
    drawn = torch.randperm(len(features), generator=torch.Generator().manual_seed(0))[:POOL]
    return features[drawn.sort().values]


def neighbours_for(class_size: float, at_most: int) -> int:
    return min(max(int(class_size / CLASS_FRACTION), 1), at_most)


def _closest(features: Tensor, count: int) -> Tensor:
    return nearest(features, features, count)[1]


class Graph:
    """Each row's closest other rows. Neighbours that choose each other count most, which keeps hubs in check."""

    def __init__(self, features: Tensor, neighbours: int) -> None:
        pools = torch.arange(len(features)).tensor_split(math.ceil(len(features) / POOL))
        self.indices = torch.cat([rows[_closest(features[rows], neighbours + 1)] for rows in pools])
        if len(features) > 1:
            self.indices = self.indices[:, 1:]
        mutual = (self.indices[self.indices] == torch.arange(len(features))[:, None, None]).any(2)
        self.weights = F.normalize(ONE_SIDED + mutual.float(), p=1)

    def average(self, values: Tensor) -> Tensor:
        return F.embedding_bag(self.indices, values, per_sample_weights=self.weights, mode="sum")
