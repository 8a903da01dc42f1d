"""Labels for the target from frozen embeddings, whatever its class mix."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.adaptation.linear import IMAGES_PER_CLASS, Examples, fit_head, spread
from tams.adaptation.neighbours import Graph

ROUNDS = 6
NEIGHBOURS = 20
SHARPNESS = 1.5
NEIGHBOURS_SAY = 0.5
FLOOR = 0.15
FEWEST_IMAGES_PER_CLASS = 8
CAUTION = 60.0
RARE = 0.15  # a class under this share of a typical one may be absent, and is held back
EVEN_ENOUGH = 0.9  # the coverage from which a target counts as holding every class about equally


def side_by_side(embeddings: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Several backbones' (source, target) embeddings as one pair, in which each has an equal say."""
    pairs = [(F.normalize(source), F.normalize(target)) for source, target in embeddings]
    return (
        torch.cat([source / spread(source) for source, _ in pairs], 1),
        torch.cat([target / spread(source) for source, target in pairs], 1),
    )


def self_train(source: Examples, target: Tensor, freedom: float = 10.0) -> Tensor:
    """Class probabilities for each target row."""
    head = fit_head(source, freedom)
    logits = head(target)
    neighbours = _Neighbours(target, logits)
    for _ in range(ROUNDS):
        probabilities = _even_out(neighbours.consult(logits))
        head = fit_head(source.joined(pseudo_labelled(target, probabilities)), freedom, head, iterations=6)
        logits = head(target)
    return neighbours.consult(logits)


def hedged(beliefs: Tensor, unadapted: Tensor) -> Tensor:
    """Self-training is least safe where classes are rare or missing, so there the unadapted logits vote too."""
    mix = class_mix(beliefs)
    caution = CAUTION * max(1 - (coverage(mix) / EVEN_ENOUGH) ** 2, 0) ** 2
    if caution == 0:
        return beliefs
    presence = (mix / mix.square().sum() / RARE).clamp(max=1).sqrt()
    return ((beliefs + 0.01).log() + caution * (unadapted + presence.log())).softmax(1)


def pseudo_labelled(target: Tensor, probabilities: Tensor) -> Examples:
    """Sharpened labels, weighted by confidence. However large the target, it only just outweighs the source."""
    weight = min(1.0, 2 * IMAGES_PER_CLASS * probabilities.shape[1] / len(target))
    return Examples(target, F.normalize(probabilities**3, p=1), weight * probabilities.max(1).values)


def class_mix(probabilities: Tensor) -> Tensor:
    """The share of images in each class. Half an image is added to each, so that none is ruled out."""
    return F.normalize(probabilities.argmax(1).bincount(minlength=probabilities.shape[1]) + 0.5, p=1, dim=0)


def coverage(mix: Tensor) -> float:
    """1 where all classes are equally common; a third where a third of them share the images equally."""
    return torch.special.entr(mix).sum().exp().item() / len(mix)


def looks_even(probabilities: Tensor) -> bool:
    """Whether the target seems to hold every class about equally often, in numbers that can show it."""
    images, classes = probabilities.shape
    return images >= FEWEST_IMAGES_PER_CLASS * classes and coverage(class_mix(probabilities)) >= EVEN_ENOUGH


class _Neighbours:
    """Images that look alike and are classified alike. They have less say where classes are small."""

    def __init__(self, target: Tensor, logits: Tensor) -> None:
        typical_class = len(target) * (SHARPNESS * logits).softmax(1).mean(0).square().sum().item()
        looks, votes = (
            F.normalize(target - target.mean(0)),
            F.normalize(logits - logits.mean(1, keepdim=True)),
        )
        self.graph = Graph(torch.cat([looks, votes], 1), min(max(int(typical_class / 2), 1), NEIGHBOURS))
        self.say = NEIGHBOURS_SAY * min(typical_class / NEIGHBOURS, 1)

    def consult(self, logits: Tensor) -> Tensor:
        probabilities = (SHARPNESS * logits).softmax(1)
        return probabilities.lerp(self.graph.average(probabilities), self.say)


def _even_out(probabilities: Tensor) -> Tensor:
    """A shift of domain makes some classes swallow others. Undo that, without inventing absent classes.

    The correction fades as fewer classes seem present, and a floor under each class's share keeps a class
    with almost no support from being lifted.
    """
    mix = probabilities.mean(0)
    return F.normalize(probabilities / (mix + FLOOR * mix.square().sum()) ** (coverage(mix) ** 2), p=1)
