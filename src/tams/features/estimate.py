"""How often a model is right on the target. Its low end needs evidence that self-training cannot win over."""

import math
from typing import NamedTuple

import torch
from scipy.special import expit, logit
from torch import Tensor

from tams.features.class_prior import effective_classes
from tams.features.common_space import is_shifted
from tams.features.linear import Examples, accuracy, fit_head, spread
from tams.features.separation import neighbour_kappa
from tams.features.support import accuracy_of, agreement, class_centres, skill_of, support

# More would add time, and no precision that matters.
MOST_IMAGES = 2000
# Of the features' spread. Images any closer are copies, or frames of a still scene.
COPY = 0.1
# No estimate is surer than this, either way.
MOST_SKILL = 0.99
# A shifted target may be this much easier than the source. Where the source is hard, signals agree on noise.
EASIER_BY = 0.15
# Related classes have a geometry above this however far the shift, and unrelated ones mostly about 0.
RELATED = 0.2


class Signals(NamedTuple):
    """But for the count, each is about 1 at best, and about 0 for guessing."""

    images: float  # how many are not copies of one another; the other signals leave copies out
    agreement: float  # with a classifier that never trained on the target, once that is centred
    neighbours: float  # share a label, in the model's own features. Self-training can win this one over
    source: float  # accuracy on held-out source images
    support: float  # from the frozen features
    geometry: float  # the part of the support that an unrelated target lacks most
    diversity: float  # of the predictions
    shifted: float  # 1 if the target lies off the source, else 0


class Regression(NamedTuple):
    """From `inputs` to accuracy beyond chance, and from doubt to the half-width of its range, in log-odds."""

    coefficients: tuple[float, ...]
    width: float


class Estimate(NamedTuple):
    accuracy: float
    low: float
    high: float


# From `python -m benchmarks.fit_estimate`.
FITTED = Regression((-1.22, 1.27), 2.4)


def signals(
    source: Examples,
    target: Tensor,
    features: Tensor,
    logits: Tensor,
    source_accuracy: float,
    source_trained: Tensor | None = None,
) -> Signals:
    """`source` and `target` are frozen embeddings. `features` and `logits` are the judged model's for the target.

    `source_trained` are the logits of a model that was trained on the source alone, if there is one.
    """
    rows = _distinct_rows(target[:MOST_IMAGES])
    target, logits, classes = target[rows], logits[rows], logits.shape[1]
    labels = logits.argmax(1)
    if source_trained is None:
        # The target is moved to where a source with its predicted class prior would lie.
        centres = class_centres(source.features, source.probabilities.argmax(1), classes)
        second = fit_head(source)(target - target.mean(0) + centres[labels].mean(0))
    else:
        second = source_trained[rows] - source_trained.mean(0)
    borne_out = support(source, target, labels)
    return Signals(
        len(rows),
        agreement(logits, second),
        neighbour_kappa(features[rows], labels),
        skill_of(source_accuracy, classes),
        borne_out.mean,
        borne_out.geometry,
        (effective_classes(logits) - 1) / (classes - 1),
        float(is_shifted(source, target)),
    )


def _distinct_rows(features: Tensor) -> Tensor:
    """A copy of an image is its nearest neighbour, and agrees with it whatever the label."""
    centred = features - features.mean(0)
    close = torch.cdist(centred, centred) < COPY * spread(features)
    return (~close.tril(-1).any(1)).nonzero()[:, 0]


def inputs(found: Signals, classes: int) -> list[float]:
    """Among few classes almost any smooth boundary keeps neighbours together, so that proves less."""
    return [1.0, -math.log(1 - min(found.neighbours, MOST_SKILL)) * (1 - 1 / classes)]


def estimate(found: Signals, classes: int, regression: Regression = FITTED) -> Estimate:
    terms = zip(regression.coefficients, inputs(found, classes), strict=True)
    # Classes that are not clusters divide neighbours even in the source. Under a slight shift its accuracy holds.
    carried_over = math.prod(max(value, 0) for value in (found.source, found.agreement, found.geometry))
    skill = max(float(expit(sum(weight * value for weight, value in terms))), carried_over)
    skill = min(skill, found.source + EASIER_BY * found.shifted)
    skill = min(max(skill, 1 - MOST_SKILL), MOST_SKILL)
    # Under a shift, a class that another has swallowed looks just like an absent one.
    trust = min(max(found.support * found.diversity**found.shifted, 0), 1)
    # A 90% interval for a proportion, which matters in a small target.
    sampling = 1.645 / math.sqrt(found.images * skill * (1 - skill) + 1)
    width = math.hypot(regression.width * math.sqrt(1 - trust), sampling)
    low, high = (float(expit(logit(skill) + side * width)) for side in (-1, 1))
    # A label that only self-training gives is a toss-up at best.
    skill = min(skill, (1 + max(found.agreement, 0)) / 2)
    middle, low, high = (accuracy_of(value, classes) for value in (skill, low, high))
    # Classes can be swapped whole, or be others altogether, and still form neat clusters.
    related = min(max(found.geometry / RELATED, 1 - MOST_SKILL), 1)
    return Estimate(related * middle, related * min(low, middle, (1 + trust) / 2), min(high, (1 + related) / 2))


def estimate_without_source(logits: Tensor, initial_logits: Tensor) -> Estimate:
    """Nothing is left to check the model against but the one that it started from, so the range is everything."""
    kept = accuracy(logits, initial_logits.argmax(1)) * initial_logits.softmax(1).max(1).values.mean().item()
    return Estimate(min(max(kept, 1 / logits.shape[1]), MOST_SKILL), 0.0, 1.0)
