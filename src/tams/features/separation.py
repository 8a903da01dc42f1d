"""Whether labels follow the way that embeddings group. Only then can clustering find the classes."""

import torch.nn.functional as F
from torch import Tensor

from tams.features.linear import Examples
from tams.features.neighbours import Graph
from tams.features.support import class_centres

# Of the variance. Objects, scenes and digits have 0.25 and more; cells, leaves and cracks under 0.15.
CLASS_SHARE = 0.2
# A broad class is several clusters, and explains little variance; but then its neighbours have a kappa above this.
CLASS_KAPPA = 0.8
# Few, so that a small class can fill them.
NEIGHBOURS = 3


def classes_are_clusters(source: Examples) -> bool:
    return (
        class_share_of_variance(source) >= CLASS_SHARE
        or neighbour_kappa(source.features, source.probabilities.argmax(1)) >= CLASS_KAPPA
    )


def class_share_of_variance(source: Examples) -> float:
    """High where each class is a cluster; low where images differ mostly in other ways."""
    features, labels = F.normalize(source.features), source.probabilities.argmax(1)
    within = features - class_centres(features, labels, source.probabilities.shape[1])[labels]
    return 1 - (within.square().sum() / (features - features.mean(0)).square().sum().clamp_min(1e-8)).item()


def neighbour_kappa(features: Tensor, labels: Tensor) -> float:
    """Cohen's kappa between the labels of images and of their nearest neighbours."""
    one_hot = F.one_hot(labels).float()
    shared = (Graph(features - features.mean(0), NEIGHBOURS).average(one_hot) * one_hot).sum(1).mean()
    chance = one_hot.mean(0).square().sum()
    # An image whose class has few others cannot share its label with every neighbour.
    possible = ((one_hot.sum(0)[labels] - 1) / NEIGHBOURS).clamp(max=1).mean()
    return min(((shared - chance) / (possible - chance)).item(), 1.0) if possible > chance else 0.0
