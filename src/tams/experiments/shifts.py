"""A source and a labelled target, and the harder variants of the target that a seed draws."""

from dataclasses import dataclass

import numpy as np

from tams.data import LabelledSet
from tams.data.names import some
from tams.data.sets import match_classes
from tams.data.unknown import others_as_unknown, with_unknown
from tams.runtime.errors import InputError

TAIL_RATIO = 20
SAME_DOMAIN_SHARE = 0.3
# The source keeps some classes, and the target also holds others, labelled `unknown`.
OPEN = ("open", "open-drawn")
# As in Saito et al. (2018): the classes that Office-31 shares with Caltech-256, and its last eleven others.
OFFICE_KNOWN = [
    "back_pack",
    "bike",
    "calculator",
    "headphones",
    "keyboard",
    "laptop_computer",
    "monitor",
    "mouse",
    "mug",
    "projector",
]
OFFICE_UNKNOWN = [
    "pen",
    "phone",
    "printer",
    "punchers",
    "ring_binder",
    "ruler",
    "scissors",
    "speaker",
    "stapler",
    "tape_dispenser",
    "trash_can",
]


@dataclass(frozen=True)
class Shift:
    """`test` is scored in place of the target, where a data set keeps a split for that."""

    source: LabelledSet
    target: LabelledSet
    test: LabelledSet | None = None

    def variant(self, name: str, seed: int) -> "Shift":
        if name == "whole":
            return self
        if name == "same-domain":
            return Shift(*self.source.split(SAME_DOMAIN_SHARE, seed))
        if name in OPEN:
            return self.opened(*open_split(self.source.classes, None if name == "open" else seed))
        target = self.target
        by_path = np.array(sorted(range(len(target)), key=target.images.names.__getitem__))
        drawn = draw(name, target.labels[by_path], len(target.classes), seed)
        # Back in the order of the hashes: a run takes any prefix for a random sample.
        return Shift(self.source, target.subset(np.sort(by_path[drawn])))

    def opened(self, known: list[str], others: list[str]) -> "Shift":
        def only(names: list[str], data: LabelledSet) -> LabelledSet:
            return data.subset(np.flatnonzero(np.isin(np.array(data.classes)[data.labels], names)))

        source, classes = only(known, self.source).matched_to(known), with_unknown(known)[0]
        scored = (data for data in (self.target, self.test) if data is not None)
        return Shift(source, *(others_as_unknown(only(known + others, data), classes)[0] for data in scored))


def open_split(classes: list[str], seed: int | None = None) -> tuple[list[str], list[str]]:
    """Known and unknown classes: Office-31's usual ones, or else each half. A `seed` draws as many at random."""
    if len(classes) < 3:
        raise InputError(f"An open target needs three classes or more, and this set has {some(classes)}.")
    half = max(len(classes) // 2, 2)
    known, others = classes[:half], classes[half:]
    if {*OFFICE_KNOWN, *OFFICE_UNKNOWN} <= {*classes}:
        known, others = OFFICE_KNOWN, OFFICE_UNKNOWN
    if seed is None:
        return known, others
    drawn = np.random.default_rng(seed).permutation(classes).tolist()
    return sorted(drawn[: len(known)], key=classes.index), drawn[len(known) :][: len(others)]


def draw(variant: str, labels: np.ndarray, classes: int, seed: int) -> np.ndarray:
    """The rows that a variant keeps."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(classes)
    if variant == "long-tail":
        top = np.median(np.bincount(labels, minlength=classes))
        sizes = (max(1, round(top * TAIL_RATIO ** (-rank / (classes - 1)))) for rank in range(classes))
        shuffled = (rng.permutation(np.flatnonzero(labels == label)) for label in order)
        return np.concatenate([rows[:size] for rows, size in zip(shuffled, sizes, strict=True)])
    if variant == "fifty":
        return rng.permutation(len(labels))[:50]
    kept = {"third": order[: round(classes / 3)], "three": order[-3:]}[variant]
    return np.flatnonzero(np.isin(labels, kept))


def in_classes_of(classes: list[str], data: LabelledSet) -> LabelledSet:
    """Classes that are not among `classes` come after them, so their images count as mistakes."""
    known = match_classes(data.classes, data.numbers, classes)
    if not known:
        raise InputError(f"The domains share no class: {some(classes, 5)} against {some(data.classes, 5)}.")
    return data.matched_to(classes + [name for name in data.classes if name not in known])
