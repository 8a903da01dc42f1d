"""Predictions against true labels. Nothing that trains or chooses a model imports this."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, harmonic_mean

import numpy as np

from tams.data.unknown import unknown_position
from tams.features.intervals import binomial_interval

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class OpenSet:
    """The usual scores of open-set adaptation: OS*, UNK and HOS."""

    known_accuracy: float  # the mean over classes
    unknown_accuracy: float
    harmonic_mean: float

    def as_text(self) -> str:
        return (
            f"Known classes {self.known_accuracy:.1%}, unknown images {self.unknown_accuracy:.1%}, "
            f"harmonic mean {self.harmonic_mean:.1%}"
        )


@dataclass(frozen=True)
class Scores:
    """Fractions. `per_class` holds the accuracy of each class that has images.

    `accuracy_range` is a 90% interval for the domain that the images came from, if they were drawn at random.
    """

    accuracy: float
    mean_class_accuracy: float
    images: int
    per_class: dict[str, float]
    calibration_error: float
    accuracy_range: tuple[float, float]
    open_set: OpenSet | None = None  # where some of the images are `unknown`, and some are not

    def as_text(self) -> str:
        low, high = self.accuracy_range
        lines = [
            f"Accuracy {self.accuracy:.1%} on {self.images:,} images",
            f"90% interval {low:.1%} to {high:.1%}, if they are a random sample. The rows of review.csv are not: "
            "give those to `tams refine`.",
            f"Mean class accuracy {self.mean_class_accuracy:.1%}",
            f"Expected calibration error {self.calibration_error:.3f}",
        ]
        if self.open_set:
            lines.append(self.open_set.as_text())
        return "\n".join([*lines, "", *(f"{value:7.1%}  {name}" for name, value in self.per_class.items())])


def score(predicted: np.ndarray, confidences: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> Scores:
    right = predicted == labels
    per_class = {classes[label]: float(right[labels == label].mean()) for label in np.unique(labels)}
    bins = np.minimum((confidences * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    calibration_error = np.abs(np.bincount(bins, confidences - right)).sum() / len(labels)
    mean_class = float(np.mean(list(per_class.values())))
    interval = binomial_interval(int(right.sum()), len(labels))
    open_set = _open_set(per_class, classes)
    return Scores(
        float(right.mean()), mean_class, len(labels), per_class, float(calibration_error), interval, open_set
    )


def _open_set(per_class: dict[str, float], classes: Sequence[str]) -> OpenSet | None:
    if (position := unknown_position(classes)) is None or classes[position] not in per_class or len(per_class) < 2:
        return None
    known = fmean(value for name, value in per_class.items() if name != classes[position])
    unknown = per_class[classes[position]]
    return OpenSet(known, unknown, float(harmonic_mean([known, unknown])))
