"""Eq. 1."""

import torch.nn.functional as F
from torch import Tensor

from tams.terms.base import Step, Term, View


class SourceClassification(Term):
    """Cross-entropy on the labelled images."""

    views = (View.SOURCE,)

    def __init__(self, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.label_smoothing = label_smoothing

    def forward(self, step: Step) -> Tensor:
        logits, labels = step[View.SOURCE].logits, step.batch.source_labels
        return F.cross_entropy(logits, labels, label_smoothing=self.label_smoothing)
