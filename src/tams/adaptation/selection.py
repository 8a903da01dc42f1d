"""Choosing among candidates without a target label."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tams.adaptation.candidates import Candidate
from tams.adaptation.linear import accuracy


def effective_classes(probabilities: Tensor) -> float:
    """The number of equally common classes that would be as diverse as these predictions."""
    return torch.special.entr(probabilities.argmax(1).bincount() / len(probabilities)).sum().exp().item()


def collapse(candidate: Candidate, start: Candidate, validation_labels: Tensor, use_target: bool) -> str | None:
    """What shows that training has broken `candidate`, if anything does."""
    if len(validation_labels):
        now, before = (accuracy(c.head(c.validation), validation_labels) for c in (candidate, start))
        if now < before - max(0.1, 3 / len(validation_labels)):
            return f"its accuracy on held-out source images fell from {before:.0%} to {now:.0%}"
    if use_target:
        now, before = effective_classes(candidate.probabilities), effective_classes(start.probabilities)
        if now < 0.6 * before:
            return f"its predictions narrowed from about {before:.0f} classes to {now:.0f}"
    return None


def choose(candidates: Sequence[Candidate], validation_labels: Tensor, use_target: bool) -> tuple[int, str]:
    return len(candidates) - 1, "todo"
