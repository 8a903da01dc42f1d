"""How well frozen embeddings bear out a labelling of the target. Self-training cannot change the answer."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.features.class_prior import typical_share
from tams.features.linear import Examples

# Of a typical class's share. The centre of a rarer class is mostly noise.
PRESENT = 0.1


class Support(NamedTuple):
    """Each is about 1 where the target repeats the source, and about 0 where it is unrelated."""

    geometry: float  # the cosine between where a class lies in each domain, seen from that domain's middle
    reverse: float  # reverse validation: how well the target's class centres classify the source
    nearest: float  # how often the nearest source centre gives the same label

    @property
    def mean(self) -> float:
        return sum(self) / len(self)


def support(source: Examples, target: Tensor, labels: Tensor) -> Support:
    classes, truth = source.probabilities.shape[1], source.probabilities.argmax(1)
    shares = labels.bincount(minlength=classes) / len(labels)
    present = (shares >= PRESENT * typical_share(shares)).nonzero()[:, 0]
    source_centres = class_centres(source.features, truth, classes)
    nearest = beyond_chance((target @ F.normalize(source_centres).T).argmax(1), labels, classes)

    ours, theirs = source_centres[present], class_centres(target, labels, classes)[present]
    if len(present) == 1:  # no other class to see it from, and nothing to classify
        middle = source_centres.mean(0)
        geometry = F.cosine_similarity(ours - middle, theirs - middle).item()
        return Support(geometry, geometry, nearest)
    directions, shown = F.normalize(theirs - theirs.mean(0)), torch.isin(truth, present)
    geometry = (F.normalize(ours - ours.mean(0)) * directions).sum(1).mean().item()
    guesses = present[((source.features[shown] - ours.mean(0)) @ directions.T).argmax(1)]
    return Support(geometry, beyond_chance(guesses, truth[shown], len(present)), nearest)


def class_centres(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    return F.normalize(F.one_hot(labels, classes).T.float(), p=1) @ features


def skill_of(accuracy: float, classes: int) -> float:
    """Accuracy beyond chance: scaled so that guessing among `classes` gives 0."""
    return (accuracy * classes - 1) / (classes - 1)


def accuracy_of(skill: float, classes: int) -> float:
    return (1 + skill * (classes - 1)) / classes


def beyond_chance(labels: Tensor, others: Tensor, classes: int) -> float:
    return skill_of((labels == others).float().mean().item(), classes)


def agreement(scores: Tensor, others: Tensor) -> float:
    """Beyond chance, between two classifiers' logits or probabilities."""
    return beyond_chance(scores.argmax(1), others.argmax(1), scores.shape[1])
