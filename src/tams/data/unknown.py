"""The class `unknown`: the answer for an image of none of the others."""

from collections.abc import Sequence

from tams.data.names import match, some
from tams.data.sets import LabelledSet, match_classes
from tams.runtime.errors import InputError

UNKNOWN = "unknown"


def unknown_position(classes: Sequence[str]) -> int | None:
    """A source's own class of that name, in any spelling, is the same answer."""
    name = match([UNKNOWN], classes).get(UNKNOWN)
    return None if name is None else classes.index(name)


def with_unknown(classes: Sequence[str]) -> tuple[list[str], int]:
    """The classes of a model that has the answer, and its place among them."""
    position = unknown_position(classes)
    return ([*classes, UNKNOWN], len(classes)) if position is None else ([*classes], position)


def others_as_unknown(data: LabelledSet, classes: Sequence[str]) -> tuple[LabelledSet, list[str]]:
    """As `matched_to`. If `classes` has `unknown`, other classes count as that; their names come second."""
    if (position := unknown_position(classes)) is None:
        return data.matched_to(classes), []
    present = [data.classes[label] for label in sorted(set(data.labels.tolist()))]
    meant = match_classes(present, data.numbers, classes)
    others = [name for name in present if name not in meant]
    if not meant and len(others) > 1:
        raise InputError(f"None of the classes {some(others)} is the model's, which are {some(classes)}.")
    wider = data.matched_to([*classes, *others])
    wider.labels[wider.labels >= len(classes)] = position
    return LabelledSet(wider.images, wider.labels, [*classes], wider.in_val_split), others
