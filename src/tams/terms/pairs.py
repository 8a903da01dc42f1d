"""Learning from pairs of a source and a target image that seem to be of one class."""

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.models.transformer import Transformer
from tams.terms.base import Step, View
from tams.terms.memory import CentroidLabels
from tams.terms.statistics import weighted_mean


class PairedDistillation(CentroidLabels):
    """The target image learns its partner's label, and what cross-attention between the two predicts.

    Each image is paired with the most similar one of the other domain in the batch. A pair counts if the
    target's centroids give the same class as the source's label.
    """

    views = (View.SOURCE, View.TARGET)

    def forward(self, step: Step) -> Tensor:
        assert isinstance(step.network, Transformer)
        batch, source, target = step.batch, step[View.SOURCE], step[View.TARGET]
        with torch.no_grad():
            similarity = F.cosine_similarity(target.features[:, None], source.features, dim=2)
            nearest = (similarity == similarity.amax(0)) | (similarity == similarity.amax(1, keepdim=True))
            labels, ready = self.labels(step)
            pairs = nearest & (labels[:, None] == batch.source_labels) & ready
            crossed = step.network.paired_logits(batch.source, batch.target).softmax(2)
        wanted = crossed + F.one_hot(batch.source_labels, crossed.shape[2])
        return weighted_mean(-(wanted * target.logits.log_softmax(1)[:, None]).sum(2), pairs)
