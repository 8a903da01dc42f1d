"""A finished run, as read back from its folder."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tams.config.given import recorded_settings
from tams.config.settings import Settings
from tams.runtime.errors import InputError
from tams.runtime.files import user_path
from tams.runtime.formats import RUN_FORMAT, check_version

if TYPE_CHECKING:
    from tams.features.verdict import Verdict
    from tams.inference.classifier import Classifier
    from tams.runs.evidence import Evidence


class Run(os.PathLike[str]):
    """What `tams.adapt` returns. It can stand wherever the run's path is wanted."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = user_path(path)
        if not (self.path / "summary.json").is_file():
            raise InputError(
                f"The run {self.path} is unfinished. Repeat its command with --resume."
                if (self.path / "run.json").is_file()
                else f"{self.path} is not a run folder: there is no summary.json in it."
            )
        self.summary: dict[str, Any] = read_record(self.path / "summary.json")
        if not {"classes", "kept", "estimated_accuracy"} <= self.summary.keys():
            raise InputError(f"{self.path / 'summary.json'} is damaged: entries are missing.")

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from tams.runs.notebook import as_html

        return as_html(self)

    @property
    def classes(self) -> list[str]:
        return self.summary["classes"]

    @property
    def estimated_accuracy(self) -> float:
        return self.summary["estimated_accuracy"]

    @property
    def verdict(self) -> "Verdict":
        # 0.1.0 saved none, and its estimate was too easily convinced to give one.
        return self.summary.get("verdict", "unsure")

    @cached_property
    def settings(self) -> Settings:
        return recorded_settings(self.path / "config.yaml")

    @cached_property
    def metrics(self) -> list[dict[str, float]]:
        """Losses and diagnostics, a row a step."""
        try:
            return [json.loads(line) for line in (self.path / "metrics.jsonl").read_bytes().splitlines()]
        except (OSError, ValueError) as error:
            raise InputError(f"{self.path / 'metrics.jsonl'} is missing or damaged ({error}).") from None

    @cached_property
    def evidence(self) -> "Evidence":
        from tams.runs.evidence import Evidence

        return Evidence.load(self.path / "evidence")

    @cached_property
    def model(self) -> "Classifier":
        from tams.inference.classifier import Classifier

        return Classifier.load(self.path)


def read_record(path: Path) -> dict[str, Any]:
    """One of a run's JSON files, checked to be in a format that this release knows."""
    try:
        record = json.loads(path.read_bytes())
        version = int(record["format_version"])
    except (OSError, ValueError, KeyError, TypeError, OverflowError) as error:
        raise InputError(f"{path} is damaged ({error}).") from None
    check_version(version, RUN_FORMAT, path.parent)
    return record
