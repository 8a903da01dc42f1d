"""A run folder while it is being written: who holds it, what it was started with, and what has been decided."""

import hashlib
import json
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tams.config.given import as_recorded, as_yaml, names_code
from tams.config.settings import OPERATIONAL, Settings
from tams.runs.run import read_record
from tams.runtime import processes
from tams.runtime.errors import InputError, TamsError
from tams.runtime.files import is_lock_failure, user_path, write_text
from tams.runtime.formats import RUN_FORMAT
from tams.runtime.outputs import output_folder

LOCK = ".lock"
# These are decided before anything is recorded, and agree with any decision.
LEFT_TO_THE_RUN = (("preset", None), ("precision", "auto"))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint = path / "checkpoint" / "state.safetensors"
        self.opened = time.monotonic()
        self._record = path / "run.json"
        self._earlier_seconds = 0.0

    @property
    def started(self) -> bool:
        return self._record.exists()

    @property
    def began_in_format_1(self) -> bool:
        return self.started and read_record(self._record)["format_version"] == 1

    @property
    def began_with(self) -> dict[str, Any]:
        """The settings that the run was started with, if it has been."""
        asked = read_record(self._record).get("settings") if self.started else None
        return asked if isinstance(asked, dict) else {}

    @property
    def finished(self) -> bool:
        return (self.path / "summary.json").exists()

    @property
    def seconds(self) -> float:
        """Time spent on the run, earlier sittings included."""
        return self._earlier_seconds + time.monotonic() - self.opened

    @contextmanager
    def held(self, resume: bool) -> Iterator[None]:
        """Keep other processes out. A new run that fails on its input leaves nothing behind."""
        lock = FileLock(self.path / LOCK, timeout=0)
        existed = self.path.exists() or self.path.is_symlink()
        is_new = processes.on_main(lambda: self._claim(lock, resume))
        try:
            yield
        except InputError:
            if is_new and processes.is_main() and not self.finished and not self.checkpoint.parent.exists():
                for name in ("run.json", "config.yaml", "metrics.jsonl"):
                    (self.path / name).unlink(missing_ok=True)
                shutil.rmtree(self.path / "tensorboard", ignore_errors=True)
                lock.release()
                (self.path / LOCK).unlink(missing_ok=True)
                if not existed and not any(self.path.iterdir()):
                    self.path.rmdir()
            raise
        finally:
            lock.release()

    def _claim(self, lock: FileLock, resume: bool) -> bool:
        try:
            output_folder(self.path, may_add_to=lambda _: self.started).mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another process is using the run {self.path}. Wait, or choose another --out."
            ) from None
        except (OSError, NotImplementedError) as error:
            if is_lock_failure(error):
                raise TamsError(
                    f"The run folder {self.path} cannot be locked, as happens on network file systems. "
                    "Choose an --out on a local disk."
                ) from None
            cause = getattr(error, "strerror", error)
            raise InputError(f"Cannot make the run folder {self.path}: {cause}.") from None
        if self.started and not resume:
            lock.release()
            raise InputError(
                f"{self.path} already holds a run. Choose another --out, or continue it with --resume."
            )
        # safetensors has scratch files of its own, as large as a model.
        for leftover in [*self.path.rglob(".*.partial"), *self.path.glob("*/.tmp??????")]:
            leftover.unlink()
        return not self.started

    def resumed_settings(self, given: Mapping[str, Any]) -> Settings:
        """The settings that the run has reached, provided that `given` contradicts none of them."""
        record = read_record(self._record)
        self._earlier_seconds = record.get("seconds", 0.0)
        try:
            asked, decided = (as_recorded(record[key]) for key in ("settings", "decided"))
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{self._record} is damaged: its settings cannot be read.") from None
        changes = [
            f"{name} was {getattr(decided, name)} and is now {value}"
            for name, value in given.items()
            if name not in OPERATIONAL
            and value not in (getattr(decided, name), getattr(asked, name))
            and (name, value) not in LEFT_TO_THE_RUN
        ]
        if changes:
            raise InputError(
                f"Cannot resume {self.path}: {'; '.join(changes)}. Undo that, or choose another --out."
            )
        if names_code(decided.method) and given.get("method") != decided.method:
            raise InputError(f"Pass --method {decided.method} again: code is never run on a run folder's word.")
        return decided.model_copy(update={name: given[name] for name in OPERATIONAL & given.keys()})

    def begin(self, settings: Settings, data: Mapping[str, Any]) -> None:
        """Record what the run starts from or, on resuming, check that data and models are still the same."""
        if not self.started:
            asked = settings.model_dump(mode="json")
            record = {"format_version": RUN_FORMAT, "settings": asked, "decided": asked, "data": data}
            write_text(self._record, json.dumps(record | {"models": _local_models(settings)}, indent=1))
            self.record(settings)
            return
        recorded = read_record(self._record)
        for name, digest in () if self.finished else recorded.get("models", {}).items():
            if _model_digest(name) != digest:
                raise InputError(
                    f"Cannot resume {self.path}: the model in {name} has changed or gone. "
                    "Put the earlier one back, or choose another --out."
                )
        before = recorded.get("data", {})
        for name in sorted(before.keys() | data.keys()):
            if before.get(name) != data.get(name):
                then, now = (prints.get(name, {}).get("images", 0) for prints in (before, data))
                how = f"it had {then} images and now has {now}" if then != now else "some images or labels differ"
                raise InputError(f"Cannot resume {self.path}: the {name} has changed; {how}.")

    def record(self, settings: Settings) -> None:
        """Resuming reads run.json alone, because people edit config.yaml to start other runs from."""
        if processes.is_main():
            self._amend(decided=settings.model_dump(mode="json"))
            write_text(self.path / "config.yaml", as_yaml(settings))

    def record_time(self) -> None:
        self._amend(seconds=self.seconds)

    def _amend(self, **entries: Any) -> None:
        write_text(self._record, json.dumps(read_record(self._record) | entries, indent=1))

    def finish(self, summary: Mapping[str, Any]) -> None:
        """The summary comes last: it marks the run as finished."""
        record = {"format_version": RUN_FORMAT, **summary, "seconds": round(self.seconds, 1)}
        write_text(self.path / "summary.json", json.dumps(record, indent=1))

    def tidy(self) -> None:
        shutil.rmtree(self.checkpoint.parent, ignore_errors=True)


def _local_models(settings: Settings) -> dict[str, str]:
    """A digest for each folder or file that the run takes weights or predictions from."""
    backbones = (re.sub(r"@\d+$", "", spec) for spec in (settings.backbone or "", *(settings.advisers or ())))
    return {
        name: digest
        for name in (settings.init, settings.teacher, *backbones)
        if name and (digest := _model_digest(name))
    }


def _model_digest(name: str) -> str | None:
    folder = user_path(name.removeprefix("local-dir:"))
    folder = folder / "model" if (folder / "model").is_dir() else folder
    digests = []
    for path in filter(Path.is_file, (folder, folder / "config.json", folder / "model.safetensors")):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return " ".join(digests) or None
