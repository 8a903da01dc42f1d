"""A second look at a target that seems to hold every class about equally often.

There, a class that is far larger or smaller than the rest is more likely an error than a fact. So the
target is modelled as one Gaussian a class, with the classes' shares drawn towards even.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.adaptation.linear import Examples
from tams.adaptation.neighbours import Graph
from tams.adaptation.self_training import looks_even

ROUNDS = 6
SOURCE_PULL = 0.3  # how far a class's centre is drawn to where the source puts it
SHRINKAGE = 0.9  # of the shared covariance, towards a sphere
EVENING = 0.8  # 1 would force equal shares
LOYALTY = 0.1  # weight of the given probabilities, which protects the sure ones
NEIGHBOURS, NEIGHBOURS_SAY = 10, 0.5


def recluster(source: Examples, target: Tensor, given: Tensor) -> Tensor:
    """Better class probabilities, or the `given` ones where the target is small or uneven."""
    if not looks_even(given):
        return given
    graph = Graph(target - target.mean(0), NEIGHBOURS)
    source_centres = _centres(source.features, source.probabilities)
    probabilities = given
    for _ in range(ROUNDS):
        members = F.normalize(probabilities**2, p=1)
        centres = _centres(target, members)
        residuals = target - members @ centres
        covariance = residuals.T @ residuals / len(target)
        sphere = (covariance.diag().mean() + 1e-8) * torch.eye(len(covariance))

        shifted = source_centres + target.mean(0) - members.mean(0) @ source_centres
        centres = centres.lerp(shifted, SOURCE_PULL)
        directions = torch.linalg.solve(covariance.lerp(sphere, SHRINKAGE), centres.T)
        logits = target @ directions - (centres.T * directions).sum(0) / 2
        logits = 2 * logits / logits.std(1).mean().clamp_min(1e-8) + LOYALTY * given.clamp_min(1e-12).log()
        probabilities = _evened(logits)
        probabilities = probabilities.lerp(graph.average(probabilities), NEIGHBOURS_SAY)
    return probabilities


def _centres(features: Tensor, members: Tensor) -> Tensor:
    return F.normalize(members.T, p=1) @ features


def _evened(logits: Tensor) -> Tensor:
    """Damped Sinkhorn iterations on the class biases."""
    bias = torch.zeros(logits.shape[1])
    for _ in range(20):
        probabilities = (logits + bias).softmax(1)
        bias = EVENING * (bias - (probabilities.mean(0) * len(bias)).clamp_min(1e-12).log())
    return probabilities
