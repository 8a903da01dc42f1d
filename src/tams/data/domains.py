"""Tells the kinds of domain apart, and lists what each holds."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias

import numpy as np
from PIL import Image

from tams.data.datasets import Rows
from tams.data.decoding import is_open_file
from tams.data.folders import list_folder
from tams.data.formats import is_image_file
from tams.data.listing import Entry, ImageRef, Listing
from tams.data.lists import list_file
from tams.data.metadata import with_metadata
from tams.data.names import composed
from tams.data.sets import ImageSet, LabelledSet
from tams.runtime.errors import InputError


class Indexable(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


Domain: TypeAlias = str | os.PathLike[str] | Image.Image | IO[bytes] | Indexable | ImageSet | LabelledSet


def find_images(*domains: Domain) -> list[ImageRef]:
    """The images to predict, in the order given. None is opened."""
    return [entry.image for domain in domains for entry in list_domain(domain).entries]


def list_domain(domain: Domain) -> Listing:
    if isinstance(domain, ImageSet | LabelledSet):
        listing = domain.as_listing()
    elif isinstance(domain, str | os.PathLike):
        listing = _list_path(domain)
    elif _looks_like_embeddings(domain):
        raise InputError(
            f"An array of shape {tuple(getattr(domain, 'shape', ()))} looks like embeddings, one to a row, "
            "and not like an image. Give images; if it is one grey image, pass it inside a list."
        )
    elif is_one_image(domain):
        listing = _list_items([domain])
    elif hasattr(domain, "__len__") and hasattr(domain, "__getitem__") and not isinstance(domain, Mapping):
        listing = _list_items(domain)
    else:
        raise InputError(
            f"A {type(domain).__name__} cannot be read as images. "
            "Give a path, a list of paths or images, or one split of a map-style data set."
        )
    if not listing.entries:
        raise InputError(f"Found no images in {listing.name}. Give a folder of images or a list of them.")
    return listing


def _looks_like_embeddings(domain: Any) -> bool:
    """Neighbouring pixels resemble each other, and neighbouring features do not."""
    if not hasattr(domain, "dtype") or getattr(domain, "ndim", 0) != 2 or "float" not in str(domain.dtype):
        return False
    rows = np.nan_to_num(np.array(domain[:: len(domain) // 64 + 1].tolist()))
    if rows.size < 256 or (domain.shape[0] == domain.shape[1] and rows.min() >= 0):
        return False
    rows -= rows.mean(1, keepdims=True)
    return bool((rows[:, 1:] * rows[:, :-1]).sum() < 0.2 * np.square(rows).sum())


def is_one_image(domain: Any) -> bool:
    """Arrays and tensors with more dimensions than an image are stacks of images."""
    shape = getattr(domain, "shape", None) if hasattr(domain, "dtype") else None
    if shape is None:
        return isinstance(domain, Image.Image | bytes | bytearray) or is_open_file(domain)
    if len(shape) == 3:
        return shape[0 if hasattr(domain, "detach") else 2] <= 4
    return len(shape) in (0, 2)


def _list_path(given: str | os.PathLike[str]) -> Listing:
    if not os.fspath(given):
        raise InputError("The path to the images is empty. Give a folder, a list or an image.")
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    try:
        if path.is_dir():
            return with_metadata(list_folder(path), path)
        if not path.is_file():
            problem = "is not a regular file or a folder" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}. Give a folder, a list or an image.")
        if not is_image_file(str(path)):
            return list_file(path)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    label = composed(path.absolute().parent.name) or None
    entry = Entry(ImageRef(str(path), str(path.absolute())), label)
    return Listing(str(path), [entry], "Put the image in a folder named after its class.")


def _list_items(items: Any) -> Listing:
    rows = Rows(items)
    name = f"the given {type(items).__name__}"
    listing = Listing(name, [], "Give (image, label) pairs, or rows with 'image' and 'label'.")
    for schema in rows.schemas:
        listing.why_unlabelled = schema.why_unlabelled or listing.why_unlabelled
        listing.label_notes += [schema.note] if schema.note and schema.note not in listing.label_notes else []
    # Only a plain sequence is looked into here: a data set would decode each row it is asked for.
    is_plain = isinstance(items, list | tuple) or getattr(items, "ndim", None) == 1
    for index, item in enumerate(items if is_plain else [None] * len(items)):
        if isinstance(item, str | os.PathLike):
            part = list_domain(item)
            listing.entries += part.entries
            listing.notes += part.notes
            listing.label_notes += part.label_notes
            listing.numbers |= part.numbers
            listing.skipped += part.skipped
        elif isinstance(item, tuple | list) and item and isinstance(item[0], str | os.PathLike):
            image = ImageRef(os.fspath(item[0]), str(Path(item[0]).absolute()))
            listing.entries.append(Entry(image, rows.read(index)[1]))
        else:
            listing.entries.append(Entry(ImageRef(f"#{index}", (rows, index))))
    return listing
