"""From embeddings of both domains to a head that suits the target."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.features.common_space import Pair, side_by_side
from tams.features.linear import IMAGES_PER_CLASS, Examples, Head, fit_head
from tams.features.neighbours import Graph, neighbours_for
from tams.features.pseudo_labels import NEIGHBOURS, SMOOTHING, pseudo_labels, standardised
from tams.features.support import agreement, support

# An adviser whose probe agrees less with the student, beyond chance, is lost in the target and would mislead.
ENOUGH_AGREEMENT = 0.6
# Loose enough for one backbone's head to reproduce labels that took several to find.
ADAPTED_C = 100.0
# Pseudo-labels are raised to this power, so that a head learns their choice more than their doubt.
SHARPENING = 3
# Against the trained model's. The probe is the weaker, but sees detail that training at a low size loses.
PROBE_VOTE = 0.7


def label_with_advice(
    source: Examples,
    target: Tensor,
    advice: Sequence[Pair],
    c: float,
    logits: Tensor | None = None,
    clusters: bool = True,
) -> Tensor:
    """Soft pseudo-labels on all embeddings side by side. They start from `logits`, or else from a probe."""

    def probe(features: Tensor, queries: Tensor) -> Tensor:
        return fit_head(source._replace(features=features), c)(queries)

    weights = [1.0]
    if advice:
        own = probe(source.features, target) if logits is None else logits
        weights += [min(max(agreement(probe(*pair), own) / ENOUGH_AGREEMENT, 0), 1) for pair in advice]
    joint_source, joint_target = side_by_side([(source.features, target), *advice], weights)
    start = probe(joint_source, joint_target) if logits is None else logits
    labelling = pseudo_labels if clusters else partly_centred
    return labelling(source._replace(features=joint_source), joint_target, start)


def partly_centred(source: Examples, target: Tensor, logits: Tensor) -> Tensor:
    """A class may be predicted often because it is common, or because of the shift: the latter at low support."""
    doubt = 1 - max(support(source, target, logits.argmax(1)).mean, 0)
    return (logits - doubt * logits.mean(0)).softmax(1)


def label_by_vote(source: Examples, frozen_target: Tensor, target: Tensor, logits: Tensor) -> Tensor:
    """Where classes are not clusters: a trained model's vote, a centred frozen probe's, and the neighbours'.

    `source` and `frozen_target` are frozen embeddings; `target` and `logits` are the trained model's.
    """
    probe = fit_head(source)(frozen_target)
    votes = standardised(logits) + PROBE_VOTE * standardised(probe - probe.mean(0))
    both = torch.cat([F.normalize(features - features.mean(0)) for features in (target, frozen_target)], 1)
    graph = Graph(both, neighbours_for(len(target) / logits.shape[1], NEIGHBOURS))
    return votes.lerp(graph.average(votes), SMOOTHING).softmax(1)


def adapted_head(source: Examples, target: Tensor, probabilities: Tensor, c: float) -> Head:
    """Fitted to sharpened pseudo-labels, by confidence. A target of any size only just outweighs the source."""
    weight = min(1.0, 2 * IMAGES_PER_CLASS * probabilities.shape[1] / len(target))
    labelled = Examples(target, F.normalize(probabilities**SHARPENING, p=1), weight * probabilities.max(1).values)
    return fit_head(source.joined(labelled), max(c, ADAPTED_C))
