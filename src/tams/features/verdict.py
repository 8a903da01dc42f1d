"""One word for how far a model can be relied on."""

from typing import Literal

Verdict = Literal["good", "unsure", "poor"]

# Accuracies at which a model can be used as it is, and at which it is wrong nearly as often as right.
GOOD_FROM, POOR_BELOW = 0.8, 0.6


def verdict(low: float, high: float) -> Verdict:
    """From the range of its accuracy: `good` and `poor` have to hold over all of it."""
    return "good" if low >= GOOD_FROM else "poor" if high < POOR_BELOW else "unsure"
