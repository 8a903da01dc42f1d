"""Reads labels for a run's target: what the review page saves, `review.csv` filled in, or any labelled set."""

import csv
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import ftfy

from tams.data import Domain, ImageRef, limits
from tams.data.checking import check_or_stop
from tams.data.domains import list_domain
from tams.data.listing import Entry, Listing, Skipped
from tams.data.names import composed, loose, some
from tams.data.sets import match_classes
from tams.data.spreadsheets import original_text
from tams.data.unknown import unknown_position
from tams.runs.answers import NONE
from tams.runs.evidence import Evidence
from tams.runtime.errors import InputError
from tams.runtime.files import user_path

_DELIMITERS = ",;\t"


class Label(NamedTuple):
    image: ImageRef
    digest: str
    label: int  # a class's position, or NONE where no class is `unknown`


@dataclass
class Labels:
    given: list[Label]
    skipped: set[str] = field(default_factory=set)  # digests of images that the person passed over
    unread: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def none_names(classes: Sequence[str]) -> list[str]:
    """The ways to say that an image is of no class. The first is the one that tams writes."""
    taken = set(map(loose, classes))
    return [name for name in ("none of these", "(none of these)", "none", "unknown") if loose(name) not in taken]


def read_labels(domain: Domain, evidence: Evidence, classes: Sequence[str], any_name: bool = False) -> Labels:
    """The run's own images need not be at hand: they are known by their hashes, or else by their paths' ends.

    With `any_name`, other classes beside the run's mean "none of these".
    """
    listing, skipped = _read_sheet(domain, evidence) or (_recognised(list_domain(domain), evidence), set())
    # A file's label is known already, so unlabelled files need not be opened. A row's comes with its image.
    entries = [e for e in listing.entries if e.label or not (e.digest or e.image.absolute_path)]
    if entries:
        listing = check_or_stop(replace(listing, entries=entries))
    entries = [entry for entry in listing.entries if entry.label]
    if not entries:
        raise InputError(f"Found no labels in {listing.name}. {listing.why_unlabelled}")

    names, nones = list(dict.fromkeys(str(entry.label) for entry in entries)), none_names(classes)
    meant = match_classes(names, listing.numbers, [*classes, *nones])
    if (unknown := [name for name in names if name not in meant]) and not (any_name and meant):
        raise InputError(
            f"Unknown classes: {some(unknown)}, in {listing.name}. "
            f"Write {nones[0]!r} or one of the classes, which are {some(classes)}."
        )
    position = {name: place for place, name in enumerate(classes)}
    none = NONE if (row := unknown_position(classes)) is None else row
    given = [Label(e.image, e.digest, position.get(meant.get(str(e.label), ""), none)) for e in entries]
    return Labels(given, skipped, listing.skipped, listing.notes + listing.label_notes)


def _read_sheet(domain: Domain, evidence: Evidence) -> tuple[Listing, set[str]] | None:
    """None unless it is a table with the columns that tams writes, however a spreadsheet has saved them."""
    if not isinstance(domain, str | os.PathLike) or (records := _records(file := user_path(domain))) is None:
        return None
    rows = {digest: row for row, digest in enumerate(evidence.target_digests)}
    listing, skipped = Listing(str(file), [], "Fill in its column 'label', or label in review.html."), set()
    for record in records:
        digest, path, label = record["sha256"].lower(), record["path"], composed(record["label"])
        if digest in rows:
            name, known = evidence.target_names[rows[digest]], evidence.target_paths[rows[digest]]
            listing.entries.append(Entry(ImageRef(name, known or name), label or None, digest=digest))
            if not label and record.get("skipped"):
                skipped.add(digest)
        elif label:
            beside = file.parent / path
            place = beside if os.path.isfile(beside) else Path(path)  # noqa: PTH113 (Path's raises on a long name)
            if re.fullmatch("[0-9a-f]{64}", digest) and not os.path.isfile(place):  # noqa: PTH113
                raise InputError(
                    f"{file} labels {some([path])}, which is not in this run's target. Is it from another run?"
                )
            listing.entries.append(Entry(ImageRef(path, str(place.absolute())), label))
    return _recognised(listing, evidence), skipped


def _records(file: Path) -> list[dict[str, str]] | None:
    try:
        if not file.is_file() or file.stat().st_size > limits.LIST_BYTES:
            return None
        text = ftfy.guess_bytes(file.read_bytes())[0].replace("\ufeff", "")
    except (OSError, UnicodeError):
        return None  # the reader of lists will name the cause
    if "\0" in text or (header := re.search(r"(?i)(?:^|(?<=[\r\n]))[^\r\n]*\bsha256\b[^\r\n]*", text)) is None:
        return None
    delimiter = max(_DELIMITERS, key=header[0].count)
    names = [name.strip(' "').lower() for name in header[0].split(delimiter)]
    if any(names.count(name) != 1 for name in ("path", "label", "sha256")):
        return None
    reader = csv.reader(io.StringIO(text[header.end() :], newline=""), delimiter=delimiter, strict=True)
    try:
        rows = [[cell.strip() for cell in cells] for cells in reader]
    except csv.Error as error:
        raise InputError(f"In {file}, a quote is misplaced or not closed ({error}).") from None
    if long := next((cells for cells in rows if any(cells[len(names) :])), None):
        raise InputError(
            f"In {file}, the row of {some(long[:1])} has too many values. "
            f"Put quotes around any value that holds {delimiter!r}."
        )
    return [dict.fromkeys(names, "") | dict(zip(names, map(original_text, cells), strict=False)) for cells in rows]


def _recognised(listing: Listing, evidence: Evidence) -> Listing:
    """Give a digest to each file that is not there, if its path ends as a target image's does."""
    files = [entry for entry in listing.entries if entry.label and not entry.digest and entry.image.absolute_path]
    if not (absent := [entry for entry in files if not os.path.isfile(str(entry.image.absolute_path))]):  # noqa: PTH113
        return listing
    paths = [_parts(name) for name in evidence.target_names]
    root = len(os.path.commonprefix([parts[:-1] for parts in paths]))  # noqa: RUF071 (these are tuples of folders)
    digests = {parts[root:]: digest for parts, digest in zip(paths, evidence.target_digests, strict=True)}
    for entry in absent:
        parts = _parts(entry.image.name)
        entry.digest = next((digests[parts[at:]] for at in range(len(parts)) if parts[at:] in digests), "")
    return listing


def _parts(path: str) -> tuple[str, ...]:
    return tuple(composed(path).replace("\\", "/").split("/"))
