"""What a domain says it holds, before any image is opened."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tams.data.datasets import Rows
from tams.data.decoding import UnreadableImage, decode


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True, slots=True)
class ImageRef:
    """Where one image is: at an absolute path, or in a row of a data set."""

    name: str
    place: str | tuple[Rows, int]

    @property
    def absolute_path(self) -> str | None:
        return self.place if isinstance(self.place, str) else None

    def fetch(self) -> tuple[Any, str | None]:
        """Something to decode, and the class if a data set keeps one beside it."""
        if isinstance(self.place, str):
            return self.place, None
        rows, index = self.place
        return rows.read(index)

    def read(self, size: int) -> np.ndarray:
        try:
            return decode(self.fetch()[0], size)
        except UnreadableImage as error:
            raise UnreadableImage(error.reason, self.name) from error


@dataclass(slots=True)
class Entry:
    image: ImageRef
    label: str | None = None
    split: str | None = None
    digest: str = ""  # set once the image has been checked


@dataclass
class Listing:
    name: str
    entries: list[Entry]
    why_unlabelled: str  # the cause and the remedy, should labels be needed and none found
    notes: list[str] = field(default_factory=list)
    label_notes: list[str] = field(default_factory=list)  # of no interest in a target
    numbers: dict[str, str] = field(default_factory=dict)  # a list's own number for each class
    skipped: list[Skipped] = field(default_factory=list)
