"""A run as a notebook shows it."""

from html import escape
from typing import TYPE_CHECKING

from tams.runs.headline import headline, next_step
from tams.runs.targets import targets_in_words

if TYPE_CHECKING:
    from tams.runs.run import Run


def as_html(run: "Run") -> str:
    measured, (low, high) = bool(run.summary.get("measured")), run.summary["estimated_accuracy_range"]
    accuracy = f"{'Measured' if measured else 'Estimated'} accuracy: {run.estimated_accuracy:.0%}"
    lines = [
        f"{accuracy} (likely {low:.0%} to {high:.0%})",
        *targets_in_words(run.summary),
        *([] if measured else [next_step(run.verdict).replace("`", "")]),
        *(f"Check this: {warning}" for warning in run.summary["warnings"]),
        f"The run is in {run.path}",
    ]
    return (
        f"<p><strong>{escape(headline(run.verdict, measured))}</strong><br>{'<br>'.join(map(escape, lines))}</p>"
    )
