"""The recipe's frozen part, on anyone's embeddings."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tams.features.common_space import is_shifted, side_by_side
from tams.features.diagnosis import probe_skill
from tams.features.estimate import Estimate, estimate, signals
from tams.features.linear import C_CHOICES, Examples, Head, fit_head
from tams.features.open_set import are_many, counting_unknown, doubting, in_words, is_unknown, with_unknown_row
from tams.features.self_training import adapted_head, label_with_advice
from tams.features.separation import classes_are_clusters
from tams.features.support import accuracy_of
from tams.features.temperature import sharpness_for
from tams.features.unknown import unknown_probabilities
from tams.features.verdict import Verdict, verdict
from tams.runtime.errors import InputError


@dataclass(frozen=True)
class AdaptedFeatures:
    """What `tams.adapt_features` returns. Columns follow `classes`."""

    classes: np.ndarray
    probabilities: np.ndarray
    estimated_accuracy: float
    estimated_accuracy_range: tuple[float, float]
    verdict: Verdict
    head: Head

    @property
    def labels(self) -> np.ndarray:
        return self.classes[self.probabilities.argmax(1)]

    def predict_proba(self, embeddings: Any) -> np.ndarray:
        """For further embeddings from the target's domain."""
        return self.head(_matrix(embeddings, "embeddings", self.head.weight.shape[1])).softmax(1).numpy()


def adapt_features(
    source: Any, labels: Any, target: Any, unknown: bool = False, expect_unknown: bool = False
) -> AdaptedFeatures:
    """Adapt a linear classifier from labelled `source` embeddings to unlabelled `target` ones.

    Both are arrays of shape (images, width) from one model. `labels` are names or numbers, one a source row.
    `unknown` adds a last class for rows of none of the source's: "unknown" among names, and -1 among numbers.
    `expect_unknown` does so for a target that is known to hold many.
    """
    source = _matrix(source, "source")
    target = _matrix(target, "target", source.shape[1])
    labels = np.asarray(labels.cpu() if isinstance(labels, Tensor) else labels)
    if labels.shape != (len(source),):
        raise InputError(
            f"labels has the shape {labels.shape}. Give one for each of the {len(source)} source rows."
        )
    if any(label is None or label != label for label in labels.tolist()):
        raise InputError("Some labels are missing. Leave those rows out of the source.")
    classes, numbers = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError("The source has one class only. Give at least two.")

    # Rows are put in an order that follows from their contents, so that the caller's order tells nothing.
    shuffled = target[(target.double() @ torch.linspace(1e3, 2e3, target.shape[1]).double()).frac().argsort()]
    examples, c = Examples.balanced(source, torch.from_numpy(numbers), len(classes)), C_CHOICES[0]
    unknown, chances = (
        unknown or expect_unknown,
        unknown_probabilities(examples, [(source, shuffled)], expect_unknown),
    )
    known = shuffled[~is_unknown(chances)]
    head = _head(examples, known if unknown else shuffled, c)

    if unknown:
        classes, row = _with_unknown(classes)
        guess = counting_unknown(_estimate(examples, known, head), chances, answers=True)
        head = with_unknown_row(head, source, shuffled, chances, row)
        head = head.scaled(sharpness_for(head(target), guess.accuracy))
    elif are_many(chances):
        warnings.warn(f"{in_words(chances)} unknown=True would label them.", stacklevel=2)
        guess = _estimate(examples, known, head)
        head = doubting(head.scaled(sharpness_for(head(known), guess.accuracy)), shuffled, chances)
        guess = counting_unknown(guess, chances, answers=False)
    else:
        guess = _estimate(examples, shuffled, head)
        head = head.scaled(sharpness_for(head(target), guess.accuracy))
    accuracy, low, high = guess
    return AdaptedFeatures(
        classes, head(target).softmax(1).numpy(), accuracy, (low, high), verdict(low, high), head
    )


def _head(source: Examples, target: Tensor, c: float) -> Head:
    scaled_source, scaled_target = _scaled(source, target)
    if not is_shifted(scaled_source, scaled_target):
        return fit_head(source, c)
    labels = label_with_advice(source, target, [], c, clusters=classes_are_clusters(scaled_source))
    return adapted_head(source, target, labels, c)


def _estimate(source: Examples, target: Tensor, head: Head) -> Estimate:
    classes = len(head.bias)
    source_accuracy = accuracy_of(probe_skill(source), classes)
    return estimate(signals(*_scaled(source, target), target, head(target), source_accuracy), classes)


def _scaled(source: Examples, target: Tensor) -> tuple[Examples, Tensor]:
    features, target = side_by_side([(source.features, target)])
    return source._replace(features=features), target


def _with_unknown(classes: np.ndarray) -> tuple[np.ndarray, int]:
    """A source that has the class already keeps it as the answer."""
    names = classes.tolist()
    answer = "unknown" if isinstance(names[0], str) else -1
    names += [answer] * (answer not in names)
    return np.array(names), names.index(answer)


def _matrix(values: Any, name: str, width: int | None = None) -> Tensor:
    try:
        matrix = torch.as_tensor(values if isinstance(values, Tensor) else np.array(values, np.float32))
    except (TypeError, ValueError):
        raise InputError(f"{name} is not an array of numbers.") from None
    if matrix.ndim != 2 or 0 in matrix.shape or width not in (None, matrix.shape[1]):
        raise InputError(f"{name} has the shape {tuple(matrix.shape)}. Give (images, {width or 'width'}).")
    if not matrix.isfinite().all():
        raise InputError(f"{name} holds values that are not finite.")
    return matrix.detach().cpu().float()
