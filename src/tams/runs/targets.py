"""The targets that a run's model serves: its own, and those of the runs that it came from."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from tams.data import ImageSet
from tams.data.names import counted
from tams.runs.evidence import Evidence
from tams.runtime.errors import InputError
from tams.runtime.files import write_text

TARGETS = "evidence/targets.json"


class Served(NamedTuple):
    name: str
    paths: list[str | None]
    digests: list[str]

    @classmethod
    def of(cls, name: str, images: ImageSet) -> "Served":
        return cls(name, images.absolute_paths, images.digests)

    def without(self, digests: Collection[str]) -> "Served":
        rows = [row for row, digest in enumerate(self.digests) if digest not in digests]
        return Served(self.name, [self.paths[row] for row in rows], [self.digests[row] for row in rows])


def save_served(run: Path, targets: list[Served]) -> None:
    """A single target is in the evidence already."""
    if len(targets) > 1:
        write_text(run / TARGETS, json.dumps([target._asdict() for target in targets]))


def load_served(run: Path) -> list[Served]:
    if not (run / TARGETS).is_file():
        evidence = Evidence.load(run / "evidence")
        return [Served(common_folder(evidence.target_names), evidence.target_paths, evidence.target_digests)]
    try:
        return [Served(**target) for target in json.loads((run / TARGETS).read_bytes())]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{run / TARGETS} is damaged ({error}).") from None


def common_folder(names: list[str]) -> str:
    """A name for images that were not given as one path."""
    folders = os.path.commonprefix([Path(name).parent.parts for name in names])  # noqa: RUF071 (tuples of folders)
    return str(Path(*folders)) if folders else counted(len(names), "image")


def targets_in_words(summary: dict[str, Any]) -> list[str]:
    """A line for each of several targets, and for each earlier one."""
    lines = [
        f"{target['name']}: {target['verdict']}, estimated at {target['estimated_accuracy']:.0%} (likely "
        + "{:.0%} to {:.0%}) ".format(*target["estimated_accuracy_range"])
        + f"on {counted(target['images'], 'image')}"
        for target in summary.get("targets", ())
    ]
    return lines + [
        f"Earlier target {target['name']}: {target['changed_predictions']:.1%} of its {target['images']:,} labels "
        f"changed, so it lost at most {100 * target['changed_predictions']:.1f} points"
        for target in summary.get("earlier_targets", ())
    ]
