"""Logistic regression on embeddings, with soft labels and a warm start (scikit-learn has neither together)."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Every class weighs as much as this many images, so a fit is equally sharp on small and large data.
IMAGES_PER_CLASS = 50
# Inverse regularisation, tightest first.
C_CHOICES = (10.0, 100.0, 1000.0)
# A looser head has to gain this much accuracy on held-out images, and more than so many of them.
LEAST_GAIN, CHANCE_IMAGES = 0.015, 2.5
# Enough for the labels to settle, if not the weights.
ITERATIONS = 50


class Head(NamedTuple):
    weight: Tensor
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return F.linear(features, self.weight, self.bias)

    @classmethod
    def of(cls, layer: nn.Linear) -> "Head":
        return cls(layer.weight.detach().cpu().clone(), layer.bias.detach().cpu().clone())

    def scaled(self, factor: float) -> "Head":
        return Head(self.weight * factor, self.bias * factor)

    def put_in(self, layer: nn.Linear) -> None:
        layer.load_state_dict(self._asdict())


class Examples(NamedTuple):
    features: Tensor
    probabilities: Tensor
    weights: Tensor

    @classmethod
    def balanced(cls, features: Tensor, labels: Tensor, classes: int) -> "Examples":
        counts = labels.bincount(minlength=classes)
        return cls(features, F.one_hot(labels, classes).float(), IMAGES_PER_CLASS / counts[labels])

    def joined(self, other: "Examples") -> "Examples":
        return Examples(*(torch.cat(pair) for pair in zip(self, other, strict=True)))


def spread(features: Tensor) -> Tensor:
    """The typical distance of a row from the mean."""
    # The floor keeps copies of one image, which differ by rounding alone, from being told apart.
    floor = 1e-3 * features.square().sum(1).mean().sqrt() + 1e-12
    return (features - features.mean(0)).square().sum(1).mean().sqrt().maximum(floor)


def fit_head(
    examples: Examples, c: float = C_CHOICES[0], start: Head | None = None, offsets: Tensor | float = 0.0
) -> Head:
    """`c` is scikit-learn's C, on features scaled to unit spread so that it suits any backbone.

    `offsets` are fixed logits, to which the head's are added.
    """
    features, probabilities, weights = examples
    centre, scale = features.mean(0), spread(features)
    # A small constant column keeps the bias as well conditioned as the weights.
    constant = 0.2
    inputs = F.pad((features - centre) / scale, (0, 1), value=constant)
    solution = torch.zeros(probabilities.shape[1], inputs.shape[1])
    if start is not None:
        solution = torch.cat([start.weight * scale, start(centre)[:, None] / constant], 1)
    unit = 100 / weights.sum()

    def loss() -> Tensor:
        log_p = (inputs @ solution.T + offsets).log_softmax(1)
        solution.grad = unit * (((log_p.exp() - probabilities) * weights[:, None]).T @ inputs + solution / c)
        return unit * (solution.square().sum() / (2 * c) - (log_p * probabilities).sum(1) @ weights)

    torch.optim.LBFGS([solution], max_iter=ITERATIONS, history_size=10, line_search_fn="strong_wolfe").step(loss)
    weight = solution[:, :-1] / scale
    return Head(weight, solution[:, -1] * constant - weight @ centre)


def accuracy(scores: Tensor, labels: Tensor) -> float:
    return (scores.argmax(1) == labels).float().mean().item()


def fit_probe(examples: Examples, held_out: Tensor, labels: Tensor) -> tuple[Head, float]:
    """The source-only head and its `c`. Tight heads transfer better, so looser ones must earn it."""
    best, best_c = fit_head(examples), C_CHOICES[0]
    for c in C_CHOICES[1:] if len(labels) else ():
        head = fit_head(examples, c, start=best)
        needed = accuracy(best(held_out), labels) + max(LEAST_GAIN, CHANCE_IMAGES / len(labels))
        if accuracy(head(held_out), labels) < needed:
            break
        best, best_c = head, c
    return best, best_c
