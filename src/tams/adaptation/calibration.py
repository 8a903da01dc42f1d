"""How often the kept model is right on the target, and confidences that say so.

Self-training makes a model sure of its own mistakes, so its confidence is not asked. Three witnesses are:
rival models, a source-only probe, and each image's neighbours.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import brentq
from scipy.special import expit, logit
from torch import Tensor

from tams.adaptation.linear import Examples, fit_head
from tams.adaptation.neighbours import Graph
from tams.adaptation.self_training import class_mix, self_train, side_by_side
from tams.adaptation.task import evenly_by_class

MOST_IMAGES = 1200
RIVALS, RIVAL_WIDTH, RIVAL_IMAGES_PER_CLASS = 6, 96, 4
# A logistic regression from the witnesses to "this prediction is right"; docs/recipe.md says on what.
WEIGHTS, INTERCEPT = (0.88, 2.69, 2.66), -3.73
# In log-odds: its error for four in five fine-tuned models, on pairs of domains left out of the fit.
DOUBT = 0.75
# On a small or uneven target, a class that another has swallowed looks just like an absent one.
DOUBT_IF_UNEVEN = 2.0
MOST_CONFIDENCE = 0.99


class Estimate(NamedTuple):
    accuracy: float
    low: float
    high: float


def estimate_accuracy(witnesses: Tensor, departure: float = 0.0, uneven: bool = False) -> Estimate:
    """`departure` is the share of labels that differ from those which the frozen backbone gives.

    Long fine-tuning wins over every witness, since they all read its features. So a label that only
    fine-tuning vouches for counts as no better than a coin.
    """
    witnessed = min((witnesses @ torch.tensor(WEIGHTS) + INTERCEPT).sigmoid().mean().item(), MOST_CONFIDENCE)
    accuracy = min(witnessed, 1 - departure / 2)
    sampling = 1.28 / math.sqrt(len(witnesses) * accuracy * (1 - accuracy))
    width = math.hypot(DOUBT_IF_UNEVEN if uneven else DOUBT, min(sampling, 2.0))
    return Estimate(accuracy, float(expit(logit(accuracy) - width)), float(expit(logit(accuracy) + width)))


def question(labels: Tensor, target: Tensor, source: Tensor, source_labels: Tensor, unadapted: Tensor) -> Tensor:
    """What each witness says of the first of the predicted `labels`: (images, 3). Features are the model's.

    Without a source, the `unadapted` logits stand in for both the rivals and the probe.
    """
    labels, target, probe = labels[:MOST_IMAGES], target[:MOST_IMAGES], unadapted[:MOST_IMAGES]
    classes = probe.shape[1]
    rivals = probe.argmax(1)[None]
    if len(source):
        source, target = side_by_side([(source, target)])
        probe = fit_head(Examples.balanced(source, source_labels, classes), iterations=15)(target)
        rivals = _rivals(source, source_labels, target, classes)

    predicted = F.one_hot(labels, classes).float()
    agreement = (rivals == labels).float().mean().clamp(0.02, 0.98).logit().expand(len(labels))
    # A shift of domain shrinks all logits alike, right or wrong, so only their proportions are read.
    support = (3 * probe / probe.std(1).mean().clamp_min(1e-8)).softmax(1)
    typical_class = len(labels) * class_mix(predicted).square().sum().item()
    nearby = Graph(target - target.mean(0), int(min(max(typical_class / 3, 1), 10))).average(predicted)
    return torch.stack([agreement, (support * predicted).sum(1), (nearby * predicted).sum(1)], 1)


def _rivals(source: Tensor, labels: Tensor, target: Tensor, classes: int) -> Tensor:
    """Labels from self-training again, each time on a few source images and a part of the features."""
    rng = np.random.default_rng(0)
    guesses = []
    for _ in range(RIVALS):
        shuffled = rng.permutation(len(labels))
        rows = shuffled[evenly_by_class(labels.numpy()[shuffled])[: max(RIVAL_IMAGES_PER_CLASS * classes, 70)]]
        columns = rng.permutation(source.shape[1])[: max(RIVAL_WIDTH, source.shape[1] // 4, classes)]
        examples = Examples.balanced(source[rows][:, columns], labels[rows], classes)
        guesses.append(self_train(examples, target[:, columns]).argmax(1))
    return torch.stack(guesses)


def sharpness_for(logits: Tensor, mean_confidence: float) -> float:
    """The factor on `logits` (an inverse temperature) that gives this mean confidence."""

    def excess(log_factor: float) -> float:
        return (logits.double() * 2**log_factor).softmax(1).max(1).values.mean().item() - mean_confidence

    low, high = -6.0, 6.0
    return 2 ** (low if excess(low) >= 0 else high if excess(high) <= 0 else brentq(excess, low, high))
