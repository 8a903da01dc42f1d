"""Labels that say "none of these" give a model the answer `unknown`, and show how freely to use it."""

import copy
from dataclasses import replace

import torch.nn.functional as F
from torch import Tensor

from tams.data.unknown import unknown_position, with_unknown
from tams.features.linear import Examples, Head
from tams.features.open_set import is_unknown, with_silent_row, with_unknown_row
from tams.features.unknown import unknown_probabilities
from tams.models.folder import SavedModel
from tams.pipeline.unknown import REMEDY
from tams.runs.answers import NONE, Answers
from tams.runs.evidence import Evidence
from tams.runs.run import Run

# The labels choose among these changes to the log-odds that an image is of no class.
LEANINGS = {"sparing": -2.0, "even": 0.0, "free": 1.5}


def opened(run: Run, saved: SavedModel, answers: Answers) -> tuple[Run, SavedModel]:
    """As if the model had always had the answer, and never given it. Its head and `answers` change in place."""
    if NONE not in answers.labels.values():
        return run, saved
    classes, row = with_unknown(run.classes)
    answers.labels = {digest: row if label == NONE else label for digest, label in answers.labels.items()}
    if classes == run.classes:
        return run, saved
    answers.head = with_silent_row(Head(**answers.head))._asdict()
    saved.network.set_head(**answers.head)
    evidence, run = run.evidence, copy.copy(run)
    run.summary = run.summary | {
        "classes": classes,
        "warnings": [text for text in run.summary["warnings"] if not text.endswith(REMEDY)],
    }
    run.evidence = replace(
        evidence,
        source_counts=[*evidence.source_counts, 0],
        probabilities_before=F.pad(evidence.probabilities_before, (0, 1)),
        probabilities_after=F.pad(evidence.probabilities_after, (0, 1)),
        head_before=with_silent_row(Head(**evidence.head_before))._asdict(),
    )
    return run, replace(saved, classes=classes)


def heads_with_unknown(evidence: Evidence, head: Head, classes: list[str], labels: Tensor) -> dict[str, Head]:
    """Further candidates, once the labels show that some images are of no class."""
    present, numbers = evidence.source_labels.unique(return_inverse=True)
    if (row := unknown_position(classes)) is None or row not in labels or len(present) < 2:
        return {}
    source, heads = Examples.balanced(evidence.source_before, numbers, len(present)), {}
    even = unknown_probabilities(source, [(evidence.source_before, evidence.target_before)], expected=True)
    for name, leaning in LEANINGS.items():
        if is_unknown(unknown := (even.logit() + leaning).sigmoid()).any():
            fitted = with_unknown_row(head, evidence.source_after, evidence.target_after, unknown, row)
            heads[f"model that makes {name} use of {classes[row]}"] = fitted
    return heads
