"""Which columns of a table hold the image, its class and its split."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tams.data.formats import has_image_suffix
from tams.data.json_lists import classes_in
from tams.data.names import SPLITS, counted, loose, some

# Header names in their loose spelling, best first.
_PATHS = ("path", "filepath", "imagepath", "imgpath", "filename", "file", "image", "img", "imagename")
_IDS = ("imageid", "imgid", "idcode", "id")
_LABELS = (
    "labelname",
    "classname",
    "label",
    "labels",
    "class",
    "category",
    "labelid",
    "classid",
    "choice",
    "target",
)
_LABEL_STUDIO = ("annotationid", "annotator", "createdat", "updatedat", "leadtime", "agreement")
_NEVER_LABELS = ("", "id", "index", "split", "domain", "predicted", "confidence", "reason", *_LABEL_STUDIO)
_SWITCHES = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}
# With more rows of several classes than this, the table is for multi-label classification.
_MULTI_LABEL_SHARE = 0.2

Record = tuple[int, list[str]]  # a row's first line, and its cells
Classes = list[str]


class Row(NamedTuple):
    path: str
    label: str
    split: str | None = None


@dataclass
class Table:
    rows: list[Row] = field(default_factory=list)
    has_header: bool = False
    header: list[str] = field(default_factory=list)
    cells: list[list[str]] = field(default_factory=list)  # of each row, where the file has columns
    notes: list[str] = field(default_factory=list)
    label_notes: list[str] = field(default_factory=list)
    why_unlabelled: str = "Write a class after each path, or fill in a column headed 'label'."


def is_header(cells: list[str]) -> bool:
    return _column(cells, _PATHS + _IDS + _LABELS) is not None


def read_columns(file: Path, header: list[str], records: Sequence[Record], table: Table) -> None:
    """Fill `table` from records that are as wide as the header or, with none, as one another."""
    if not records:
        return
    rows = [cells for _, cells in records]
    table.header, table.cells = header, rows
    with_images = [i for i, cell in enumerate(rows[0]) if has_image_suffix(cell)]
    path = _column(header, _PATHS + _IDS)
    if path is None or (with_images and path not in with_images):
        path = with_images[0] if with_images else 0
    split = _column(header, ("split",))
    labels = _single(file, _labels(file, header, rows, path, table), [cells[path] for cells in rows], table)
    for (number, cells), label in zip(records, labels, strict=True):
        part = None if split is None else SPLITS.get(cells[split].lower(), cells[split] or None)
        table.rows.append(Row(cells[path] or f"(no path on line {number})", label, part))


def _column(header: list[str], names: tuple[str, ...]) -> int | None:
    keys = [loose(cell.lstrip("# ")) for cell in header]
    return next((keys.index(name) for name in names if name in keys), None)


def _labels(file: Path, header: list[str], rows: list[list[str]], path: int, table: Table) -> list[Classes]:
    ignored = _NEVER_LABELS if header else ("",)
    others = [i for i, cell in enumerate(header or rows[0]) if i != path and loose(cell) not in ignored]
    named = _column(header, _LABELS)
    unswitched = [i for i in others if any(row[i].lower() not in _SWITCHES for row in rows)]
    are_switches = header and len(others) > 1 and not unswitched
    # A column headed `label` is the label, unless it is plainly one class among others.
    if are_switches and (named is None or (len(others) > 2 and all(len(_on(row, others)) == 1 for row in rows))):
        table.label_notes.append(f"In {file}, each column of ones and zeros is a class.")
        classes = [i for i in others if loose(header[i]) != "unlabeled"]  # Roboflow's column for no class
        return [[header[i] for i in _on(row, classes)] for row in rows]
    column = None
    if named is not None and [loose(cell) for cell in header].count(loose(header[named])) > 1:
        table.why_unlabelled = f"Two columns are headed {header[named]!r}. Keep one."
    elif named is not None:
        column = named
    elif not header and len(rows[0]) == 2:
        column = 1 - path
    elif len(others) == 1:
        column = others[0]
        table.label_notes += [f"In {file}, classes come from the column {cell!r}." for cell in header[column:][:1]]
    elif others:
        candidates = f": {some(header[i] for i in others)}" if header else ""
        table.why_unlabelled = f"Several columns could hold the class{candidates}. Head the right one 'label'."
        if header and len(others) - len(unswitched) > 1:
            odd = some(header[i] for i in unswitched)
            table.why_unlabelled += f" If each column is a class, {odd} may hold only ones and zeros."
    return [[] if column is None else classes_in(row[column]) for row in rows]


def _on(row: list[str], columns: list[int]) -> list[int]:
    return [i for i in columns if _SWITCHES[row[i].lower()]]


def _single(file: Path, labels: list[Classes], paths: list[str], table: Table) -> list[str]:
    several = [path for path, classes in zip(paths, labels, strict=True) if len(classes) > 1]
    if len(several) > _MULTI_LABEL_SHARE * len(labels):
        table.why_unlabelled = (
            f"It gives several classes to {some(several, 3)}, and tams learns one for each image."
        )
        return [""] * len(labels)
    if several:
        table.label_notes.append(
            f"In {file}, no label is taken for {counted(len(several), 'image')} of several classes: "
            f"{some(several, 3)}."
        )
    return [classes[0] if len(classes) == 1 else "" for classes in labels]
