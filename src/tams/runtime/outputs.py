"""The one rule for every output path that a user names: nothing of theirs is lost unless they ask for it.

Links, pipes and devices are written through. Files inside a run are tams's own, and use `files.replacing`.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO

from tams.runtime.errors import InputError
from tams.runtime.files import replacing, user_path

StrPath = str | os.PathLike[str]


def output_file(
    path: StrPath,
    overwrite: bool = False,
    inputs: Iterable[StrPath] = (),
    is_earlier_output: Callable[[Path], bool] = lambda _: False,
) -> Path:
    """Refuse a file that holds anything but an earlier output, unless `overwrite`; and always one of `inputs`."""
    out = _writable(path)
    if out.is_dir():
        raise InputError(f"{out} exists already, and is a folder. Name a file for --out.")
    if not out.is_file():
        return out
    if any(os.path.exists(given) and out.samefile(given) for given in map(user_path, inputs)):  # noqa: PTH110
        raise InputError(f"--out {out} is also an input, and would be overwritten. Choose another --out.")
    if out.stat().st_size and not overwrite and not is_earlier_output(out):
        raise InputError(f"{out} exists already, and would be lost. Choose another --out, or pass --overwrite.")
    return out


def unused_folder(kind: str) -> Path:
    """For a caller who names none."""
    return next(path for number in count(1) if not (path := Path("runs", f"{kind}-{number}")).exists())


def output_folder(path: StrPath, may_add_to: Callable[[Path], bool] = lambda _: False) -> Path:
    """Refuse a folder that holds files, unless `may_add_to` says that the command harms none of them."""
    out = _writable(path)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} exists already, and is a file. Name a folder for --out.")
    if out.exists() and not all(map(_is_scratch, out.iterdir())) and not may_add_to(out):
        raise InputError(f"{out} exists already, and holds other files. Choose a new or empty folder for --out.")
    return out.resolve() if out.is_symlink() and not out.exists() else out


@contextmanager
def writing(out: Path) -> Iterator[IO[bytes]]:
    """A pipe or device gets the bytes as they come. A file keeps its old ones until the block has succeeded."""
    if out.exists() and not out.is_file():
        with out.open("wb") as stream:
            yield stream
        return
    with replacing(out.resolve()) as scratch, scratch.open("wb") as file:
        yield file
        earlier_mode = out.stat().st_mode if out.exists() else None
    if earlier_mode is not None:
        out.chmod(earlier_mode)


def put_file(finished: Path, out: Path) -> None:
    with finished.open("rb") as source, writing(out) as file:
        shutil.copyfileobj(source, file)


def nearest_folder(out: Path) -> Path:
    """The nearest place above `out` that exists."""
    return next((place for place in Path(os.path.realpath(out)).parents if place.exists()), out)


def _writable(path: StrPath) -> Path:
    if not os.fspath(path):
        raise InputError("--out is empty. Name a path.")
    out = user_path(path)
    if out.exists():
        if not out.is_dir() and not os.access(out, os.W_OK):
            raise InputError(f"Cannot write {out}: it is read-only. Choose another --out.")
    elif os.path.islink(os.path.realpath(out)):  # noqa: PTH114
        raise InputError(f"Cannot write {out}: it is a link to itself. Choose another --out.")
    elif not (home := nearest_folder(out)).is_dir() or not os.access(home, os.W_OK):
        raise InputError(f"Cannot write {out}: {home} is not a writable folder. Choose another --out.")
    return out


def _is_scratch(path: Path) -> bool:
    """What a file manager leaves, or a command that was killed in its first moments."""
    return path.name in (".lock", ".DS_Store") or path.match(".*.partial")
