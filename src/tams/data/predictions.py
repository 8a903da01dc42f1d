"""Another classifier's predictions, from a table with the columns that `tams predict` writes."""

import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tams.data.columns import Table
from tams.data.lists import tidy_labels
from tams.data.names import composed, loose, match, natural_order, some
from tams.data.sets import ImageSet
from tams.data.tables import read_table
from tams.runtime.errors import InputError

_OWN_COLUMNS = re.compile(r"path|(label|confidence)(_\d+)?|Unnamed: \d+|", re.IGNORECASE)
# Rounding moves a row's sum a little.
_ROUNDING = 0.1

Guess = dict[str, float]  # the probabilities that a row states, by class. The other classes share what is left


@dataclass
class PredictionTable:
    file: Path
    paths: list[str]
    guesses: list[Guess]
    classes: list[str]
    notes: list[str]

    def probabilities(self, images: ImageSet, classes: Sequence[str]) -> np.ndarray:
        """(images, classes). An image with no prediction has a row of zeros."""
        named = list(dict.fromkeys(name for guess in self.guesses for name in guess))
        meant = match(named, classes)
        if unknown := [name for name in named if name not in meant]:
            raise InputError(
                f"Unknown classes in {self.file}: {some(unknown)}. Rename them; the classes are {some(classes)}."
            )
        column = {name: classes.index(meant[name]) for name in named}
        found = np.zeros((len(images), len(classes)), np.float32)
        for image, row in self._rows_of(images).items():
            if guess := self.guesses[row]:
                rest = max(1 - sum(guess.values()), 0) / max(len(classes) - len(guess), 1)
                found[image] = min(rest, min(guess.values()) / 2)  # a stated label stays the likeliest
                found[image, [column[name] for name in guess]] = list(guess.values())
                found[image] /= found[image].sum()
        return found

    def _rows_of(self, images: ImageSet) -> dict[int, int]:
        """The images may have moved, so the folders that all the paths share may differ."""
        by_ending: dict[tuple[str, ...], list[int]] = defaultdict(list)
        wholes = [_parts(path or name) for name, path in zip(images.names, images.absolute_paths, strict=True)]
        for image, (*folders, name) in enumerate(wholes):
            for last in {name, name.rpartition(".")[0] or name}:
                for start in range(len(folders) + 1):
                    by_ending[*folders[start:], last].append(image)
        paths = list(map(_parts, self.paths))
        shared = len(os.path.commonprefix([parts[:-1] for parts in paths]))  # noqa: RUF071 (tuples of folders)
        dropped = next((n for n in range(shared) if any(parts[n:] in by_ending for parts in paths)), shared)

        rows: dict[int, int] = {}
        for row, parts in enumerate(paths):
            named = by_ending.get(parts[dropped:], [])
            named = [image for image in named if len(wholes[image]) == min(len(wholes[other]) for other in named)]
            if len({images.digests[image] for image in named}) > 1:
                raise InputError(
                    f"In {self.file}, {some([self.paths[row]])} could be "
                    f"{some((images.names[image] for image in named), 3)}. Write its folder and extension."
                )
            for image in named:
                if self.guesses[rows.setdefault(image, row)] != self.guesses[row]:
                    raise InputError(f"{self.file} has two predictions for {images.names[image]}. Keep one.")
        if dropped and rows:
            image, row = next(iter(rows.items()))
            self.notes.append(
                f"In {self.file}, {self.paths[row]} is taken to be {images.names[image]}, and so on."
            )
        return rows


def read_predictions(file: Path) -> PredictionTable:
    if not file.is_file():
        raise InputError(f"{file} is not a file. Give a CSV file with the columns path and label.")
    table = read_table(file)
    labels = tidy_labels([row.label for row in table.rows])
    columns = _columns(table)
    numeric = {
        name.removesuffix(" (class)"): cells
        for name, cells in columns.items()
        if not _OWN_COLUMNS.fullmatch(name) and any(cells) and all(_is_number(cell) for cell in cells if cell)
    }
    # Numbers that are not headed by the labels' classes are something else, such as sizes.
    named = set(labels) - {""}
    if len(numeric) > 1 and (match(named, numeric) or not named):
        guesses = [_every_class(file, row.path, numeric, place) for place, row in enumerate(table.rows)]
        return PredictionTable(file, [row.path for row in table.rows], guesses, list(numeric), table.notes)
    if not named:
        raise InputError(f"Found no predictions in {file}. Give it a column 'label', or one for each class.")
    if numeric:
        table.notes.append(f"In {file}, columns that are not named as the labels are ignored: {some(numeric, 5)}.")
    sure = next((cells for name, cells in columns.items() if loose(name) == "confidence"), [""] * len(labels))
    guesses = [
        {label: _confidence(file, row.path, cell)} if label else {}
        for row, label, cell in zip(table.rows, labels, sure, strict=True)
    ]
    classes = sorted(named, key=natural_order)
    return PredictionTable(
        file, [row.path for row in table.rows], guesses, classes, table.notes + table.label_notes
    )


def _columns(table: Table) -> dict[str, list[str]]:
    """JSON Lines keep the classes in one object, which becomes a column for each."""
    columns = {composed(name): [cells[place] for cells in table.cells] for place, name in enumerate(table.header)}
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        objects = [json.loads(cell or "{}") for cell in columns["probabilities"]]
        names = dict.fromkeys(name for by_class in objects for name in by_class)
        columns |= {f"{name} (class)": [str(by_class.get(name, "")) for by_class in objects] for name in names}
    return columns


def _every_class(file: Path, path: str, columns: dict[str, list[str]], row: int) -> Guess:
    guess = {name: _number(cells[row]) for name, cells in columns.items() if cells[row]}
    if guess and not (min(guess.values()) >= 0 and abs(sum(guess.values()) - 1) <= _ROUNDING):
        raise InputError(
            f"In {file}, the numbers for {some([path])} under {some(guess, 5)} are not probabilities that add up "
            "to 1. Apply a softmax to logits, and remove columns that are not classes."
        )
    return guess


def _confidence(file: Path, path: str, cell: str) -> float:
    if cell and not (_is_number(cell) and 0 < _number(cell) <= 1):
        raise InputError(f"In {file}, the confidence of {some([path])} is {some([cell])}. Write one from 0 to 1.")
    return _number(cell or "1")


def _number(cell: str) -> float:
    """Spreadsheets write 0.5 as 0,5 or 50%."""
    return float(cell.removesuffix("%").replace(",", ".")) / (100 if cell.endswith("%") else 1)


def _is_number(cell: str) -> bool:
    with suppress(ValueError):
        return not math.isinf(_number(cell))
    return False


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in composed(path).replace("\\", "/").split("/") if part not in ("", ".", ".."))
