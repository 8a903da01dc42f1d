"""A list file as images, and the classes that its labels mean."""

import re
from pathlib import Path

from tams.data.listing import Entry, ImageRef, Listing
from tams.data.locating import locate
from tams.data.names import composed, is_number, some
from tams.data.tables import read_table


def list_file(file: Path) -> Listing:
    table = read_table(file)
    paths = [row.path for row in table.rows]
    labels = tidy_labels([row.label for row in table.rows])
    folders = _class_folders(paths, labels)
    if all(map(is_number, folders.values())) and (table.has_header or len(folders) == 1):
        folders = {}  # `3/a.jpg,5` in a table is someone's correction, not the index of class 3
    files, places = locate(file, table.rows)
    listing = Listing(str(file), [], table.why_unlabelled, table.notes, table.label_notes, sought_in=places)
    for row, found, label in zip(table.rows, files, labels, strict=True):
        image = ImageRef(str(found), str(found.absolute()))
        listing.entries.append(Entry(image, folders.get(label, label) or None, row.split))
    if any(number != folder for number, folder in folders.items()):
        listing.numbers = {folder: number for number, folder in folders.items()}
        examples = some((f"{number} is {folder}" for number, folder in folders.items()), 3)
        listing.label_notes.append(f"In {file}, numbered classes take their folders' names: {examples}.")
    return listing


def tidy_labels(labels: list[str]) -> list[str]:
    """Class names, without the `.0` that tables add to a column of whole numbers with gaps. `1,000` is not 1."""
    distinct = set(labels)
    are_whole = all(re.fullmatch(r"(-?[0-9]+([.,](?!000$)0+)?)?", label) for label in distinct)
    tidy = {label: re.split("[.,]", label)[0] if are_whole else composed(label) for label in distinct}
    return [tidy[label] for label in labels]


def _class_folders(paths: list[str], labels: list[str]) -> dict[str, str]:
    """The folder for each number, if the labels are numbers that pair one to one with folders."""
    numbers = set(labels) - {""}
    if not numbers or not all(map(is_number, numbers)):
        return {}
    places = dict.fromkeys(
        (label, tuple(path.replace("\\", "/").split("/")[:-1]))
        for path, label in zip(paths, labels, strict=True)
        if label
    )
    depth = min(len(folders) for _, folders in places)
    # Classes may hold sub-folders, so the outermost level that fits wins; but any level fits one class.
    levels = [*(range(depth) if len(numbers) > 1 else ()), -1] if depth else []
    for level in levels:
        pairs = dict.fromkeys((label, composed(folders[level])) for label, folders in places)
        names = {name for _, name in pairs}
        if len(pairs) == len(numbers) == len(names) and not names & {"", ".", ".."}:
            return dict(pairs.keys())
    return {}
