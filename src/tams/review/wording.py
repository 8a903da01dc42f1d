"""A refined run's accuracy in words, for the console and the report."""

from collections.abc import Mapping
from typing import Any

from tams.data.names import counted
from tams.data.unknown import unknown_position
from tams.features.intervals import FEWEST


def in_words(summary: Mapping[str, Any]) -> list[str]:
    (low, high), measured = summary["estimated_accuracy_range"], summary["measured"]
    if measured is None:
        return [
            f"Accuracy is not measured: that takes {FEWEST} or more labels on images drawn at random. Label more "
            "images in review.html, in order, or pass --random if you drew these at random yourself.",
            f"Estimated before refining: {summary['estimated_accuracy']:.0%} ({low:.0%} to {high:.0%}).",
        ]
    lines = [
        f"Measured accuracy: {summary['estimated_accuracy']:.0%} (90% interval {low:.0%} to {high:.0%}), so the "
        f"verdict is {summary['verdict']}.",
        f"Of {counted(measured['images'], 'random image')}, {measured['right']:,} were predicted rightly without "
        f"their own labels; before refining, {measured['right_before_refining']:,} were.",
    ]
    # Earlier versions did not give a model the answer `unknown`.
    if measured["none_of_these"] and unknown_position(summary["classes"]) is None:
        lines.append(
            f'"None of these" counts as a mistake ({counted(measured["none_of_these"], "image")}), '
            "since the model always names a class."
        )
    if measured["unanswered"]:
        lines.append(
            f"The interval allows for {counted(measured['unanswered'], 'random image')} left without a label, "
            "which could be right or wrong."
        )
    # Two in three rows of a later round are random.
    more = measured["more_labels_to_halve"]
    return [
        *lines,
        f"About {more:,} more random labels, or {-(-3 * more // 2):,} in review.html, would halve the interval.",
    ]
