"""What a model folder remembers of its run, for `tams check`."""

import os
from collections.abc import Mapping
from typing import Any

from tams.models.folder import Reference
from tams.runs.evidence import Evidence
from tams.runs.run import Run
from tams.runtime.files import user_path


def reference_of(evidence: Evidence, summary: Mapping[str, Any]) -> Reference:
    # Copies of an image would make the target seem closer knit than it is.
    distinct = dict(zip(evidence.target_digests, range(len(evidence.target_after)), strict=False))
    features = evidence.target_after[list(distinct.values())]
    # 0.1.0 gave no verdict, and its range was too easily convinced to be passed on.
    low, high = summary["estimated_accuracy_range"] if "verdict" in summary else (0.0, 1.0)
    return Reference(features, (summary["estimated_accuracy"], low, high))


def reference_in_run(path: str | os.PathLike[str]) -> Reference | None:
    """For a model that was saved without one: its run folder has all that it takes."""
    if not (user_path(path) / "evidence").is_dir():
        return None
    run = Run(path)
    return reference_of(run.evidence, run.summary)
