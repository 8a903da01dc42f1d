"""What kind of task is this? Frozen embeddings answer, without a target label."""

from typing import NamedTuple

from torch import Tensor

from tams.features.common_space import is_shifted, side_by_side
from tams.features.linear import Examples, fit_head
from tams.features.pseudo_labels import pseudo_labels
from tams.features.separation import classes_are_clusters
from tams.features.support import beyond_chance, support

# Each probe sees most of the sample, and few have to be fitted.
FOLDS = 4


class Diagnosis(NamedTuple):
    support: float  # for the best labelling that the embeddings give
    shifted: bool
    clusters: bool  # whether the source's classes are
    probe: Tensor  # a source-only probe's logits for the target


def diagnose(source: Examples, target: Tensor) -> Diagnosis:
    features, target = side_by_side([(source.features, target)])
    source = source._replace(features=features)
    logits, shifted = fit_head(source)(target), is_shifted(source, target)
    labels = (pseudo_labels(source, target, logits) if shifted else logits).argmax(1)
    return Diagnosis(support(source, target, labels).mean, shifted, classes_are_clusters(source), logits)


def probe_skill(source: Examples) -> float:
    """A probe's cross-validated accuracy beyond chance."""
    labels, classes = source.probabilities.argmax(1), source.probabilities.shape[1]
    guesses, folds = labels.clone(), labels.argsort(stable=True).argsort() % FOLDS
    for fold in folds.unique():
        held_out = folds == fold
        guesses[held_out] = fit_head(Examples(*(part[~held_out] for part in source)))(
            source.features[held_out]
        ).argmax(1)
    return beyond_chance(guesses, labels, classes)
