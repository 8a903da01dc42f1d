"""How closely an export follows the original, and how closely it has to."""

from dataclasses import dataclass

import numpy as np

# Float32 exports differ by rounding alone.
MOST_FLOAT_DIFFERENCE = 1e-3
# int8 moves every probability a little, which swaps near ties at next to no cost. So it is judged by
# what the swaps are expected to cost, not by their number.
MOST_INT8_LOSS, MOST_INT8_SHIFT = 0.01, 0.05


@dataclass(frozen=True)
class Fidelity:
    images: int
    agreement: float  # the share of images with the same label
    largest_difference: float  # in any one probability
    mean_shift: float  # the probability that moves to other classes, per image
    expected_loss: float  # of accuracy, if the original's probabilities are right

    def flaw(self, int8: bool) -> str | None:
        """Why the export must be refused, if it must."""
        if not np.isfinite(self.largest_difference):
            return "its probabilities are not finite"
        if not int8 and self.largest_difference > MOST_FLOAT_DIFFERENCE:
            return (
                f"a probability is off by {self.largest_difference:.2g}, and {self.agreement:.1%} of labels agree"
            )
        if self.expected_loss > MOST_INT8_LOSS:
            return f"it would lose about {100 * self.expected_loss:.1f} points of accuracy"
        if self.mean_shift > MOST_INT8_SHIFT:
            return f"its probabilities are off by {self.mean_shift:.2g} on average"
        return None

    def __str__(self) -> str:
        return f"{self.agreement:.1%} of labels agree, and probabilities move by {self.mean_shift:.2g} on average"


def compare(original: np.ndarray, exported: np.ndarray) -> Fidelity:
    """From two models' probabilities, each (images, classes)."""
    differences, labels = np.abs(original - exported), exported.argmax(1)
    return Fidelity(
        images=len(original),
        agreement=float((original.argmax(1) == labels).mean()),
        largest_difference=float(differences.max()),
        mean_shift=float(differences.sum(1).mean() / 2),
        expected_loss=float((original.max(1) - original[np.arange(len(labels)), labels]).mean()),
    )
