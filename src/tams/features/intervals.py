"""Accuracy measured on a random sample, with a 90% interval."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from scipy.special import betaincinv

TAIL = 0.05
# With fewer labels the interval is most of the scale, and the figure in its middle misleads.
FEWEST = 5


def binomial_interval(right: float, images: int) -> tuple[float, float]:
    """Clopper and Pearson's. Wilson's is narrower, but holds 90% only on average."""
    low = betaincinv(right, images - right + 1, TAIL) if right else 0.0
    high = betaincinv(right + 1, images - right, 1 - TAIL) if right < images else 1.0
    return float(low), float(high)


class Measured(NamedTuple):
    """`unanswered` images were drawn but not labelled. They may be the hard ones, or the easy ones."""

    right: int
    images: int
    unanswered: int = 0

    @property
    def accuracy(self) -> float:
        return self.right / self.images

    @property
    def interval(self) -> tuple[float, float]:
        """Its low end takes the unanswered images for wrong, and its high end for right."""
        drawn = self.images + self.unanswered
        return binomial_interval(self.right, drawn)[0], binomial_interval(self.right + self.unanswered, drawn)[1]

    def more_to_halve(self) -> int:
        """Further random labels that would make the interval half as wide, if the accuracy stays as it is."""

        def width(more: int) -> float:
            low, high = Measured(
                self.right + round(more * self.accuracy), self.images + more, self.unanswered
            ).interval
            return high - low

        more = 10
        while width(more) > width(0) / 2:
            more += 10 ** (len(str(more)) - 1)
        return more


def sample_length(answered: Sequence[bool]) -> int:
    """How many of the first images, in a random order, somebody has worked through.

    Labels scattered further on were picked by some other rule, and are no random sample. The stretch ends
    where gaps begin to outweigh answers; a gap widens the interval about as much as two answers narrow it.
    """
    totals = list(accumulate((1 if answer else -2 for answer in answered), initial=0))
    return totals.index(max(totals))
