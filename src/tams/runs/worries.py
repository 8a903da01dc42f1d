"""The reasons to doubt a run, in plain words."""

import numpy as np

from tams.data.names import counted, some
from tams.data.unknown import unknown_position
from tams.features.estimate import RELATED
from tams.runs.run import Run

FEWEST_IMAGES = 100
FEWEST_PER_CLASS = 5
# A class seems absent when it gets less than this share of an even split.
ABSENT = 0.1


def worries(run: Run) -> list[str]:
    """What a person should check before trusting the run, most serious first."""
    summary, classes = run.summary, run.classes
    counts = run.evidence.labels.bincount(minlength=len(classes)).numpy()
    images, changed = int(counts.sum()), summary["changed_predictions"]
    # The source has no images of an added `unknown`, so neither many of them nor none is a sign of anything.
    if unknown_position(classes) == len(classes) - 1 and not run.evidence.source_counts[-1]:
        classes, counts, changed = classes[:-1], counts[:-1], changed - counts[-1] / images
    top, found = int(counts.argmax()), [*summary["warnings"], *summary.get("data_notes", ())]

    if summary.get("signals", {}).get("geometry", 1) < RELATED:
        found.append(
            "The target's images look little like the source's classes. Either they differ a great deal, "
            "or they show other things altogether."
        )

    source = run.evidence.source_counts
    usual = source[top] / sum(source) if sum(source) else 1 / len(classes)
    if images >= 2 * FEWEST_PER_CLASS and counts[top] / images > 0.5 + 0.8 * usual:
        found.append(
            f"{counts[top] / images:.0%} of the target is labelled {some([classes[top]])}. "
            "Unless that class really is so common, the model gives it to almost anything."
        )
    if changed > 0.5:
        found.append(
            "Adaptation changed most labels, so the two sets of images are far apart. Check the galleries."
        )

    # In a small target a class can be missing by chance.
    absent = [classes[label] for label in np.flatnonzero(counts < ABSENT * counts.sum() / len(classes))]
    if absent and images >= FEWEST_PER_CLASS * len(classes):
        found.append(
            f"Next to no images got {'this class' if len(absent) == 1 else 'these classes'}: {some(absent, 6)}. "
            "Either the target has none, or the model does not recognise them."
        )
    if images < max(FEWEST_IMAGES, FEWEST_PER_CLASS * len(classes)):
        found.append(
            f"The target is tiny: {counted(images, 'image')} for {counted(len(classes), 'class')}. "
            "That is little to adapt to, and makes the estimate rough."
        )
    if summary["skipped"]:
        found.append(f"Skipped {counted(len(summary['skipped']), 'file')}; the end of the report says why.")
    return found
