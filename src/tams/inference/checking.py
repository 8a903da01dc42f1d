"""`tams check`: whether new images have drifted from a run's target."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from torch import Tensor

from tams.data import ImageRef, Skipped, UnreadableImage
from tams.data.names import counted
from tams.features.drift import FEWEST_IMAGES, MATTERS, DriftDetector
from tams.features.estimate import Estimate
from tams.features.linear import Head
from tams.models.folder import REFERENCE, Reference
from tams.runtime.errors import InputError

STRANGEST = 10
MOST_CLASSES_SHOWN = 10
# A near domain is often missed in a smaller batch.
ENOUGH_IMAGES = 30

Decoded: TypeAlias = tuple[Sequence[ImageRef], np.ndarray, Sequence[UnreadableImage | None]]


@dataclass(frozen=True)
class Shares:
    """Of the images that the model gives one class."""

    target: float
    now: float


@dataclass(frozen=True)
class StrangeImage:
    path: str
    strangeness: float  # above 1, it is unlike the target's images
    label: str
    confidence: float


@dataclass(frozen=True)
class Check:
    """What `tams.check` returns. Shares and accuracies are fractions of `images`, in which copies count once."""

    drifted: bool
    reasons: list[str]
    estimated_accuracy: float
    estimated_accuracy_range: tuple[float, float]
    images: int
    shift: float
    strange_share: float
    class_shares_changed: bool
    class_shares: dict[str, Shares]
    strangest: list[StrangeImage]
    copies: int
    skipped: list[Skipped]

    def as_text(self) -> str:
        low, high = self.estimated_accuracy_range
        estimate = f"Estimated accuracy {self.estimated_accuracy:.0%}"
        if self.drifted:
            lines = [
                f"Drifted, going by {counted(self.images, 'image')}.",
                *self.reasons,
                f"{estimate}, but that is a guess: after drift it could be anything.",
                "Label some and run `tams evaluate`, or adapt to them with `tams adapt --init`.",
            ]
        else:
            few = f" A small change can hide in fewer than {ENOUGH_IMAGES}." * (self.images < ENOUGH_IMAGES)
            lines = [
                f"No drift found in {counted(self.images, 'image')}.{few}",
                f"{estimate} ({low:.0%} to {high:.0%}).",
            ]
        if self.copies:
            lines.append(f"Left out {counted(self.copies, 'image')} with the same pixels as an earlier one.")
        if self.skipped:
            lines.append(f"Left out {counted(len(self.skipped), 'file')} that could not be read.")

        moved = sorted(self.class_shares.items(), key=lambda item: -abs(item[1].now - item[1].target))
        change = "have changed" if self.class_shares_changed else "show no clear change"
        lines += ["", f"Class shares {change}" + "; the largest moves" * (len(moved) > MOST_CLASSES_SHOWN) + ":"]
        lines += [f"{s.target:7.1%} -> {s.now:6.1%}  {name}" for name, s in moved[:MOST_CLASSES_SHOWN]]
        lines += ["", "Strangest images (above 1 is unlike the target):"]
        lines += [f"{s.strangeness:7.2f}  {s.path}  ({s.label}, {s.confidence:.0%})" for s in self.strangest]
        return "\n".join(lines)


def detector_for(reference: Reference | None, head: Head) -> DriftDetector:
    if reference is None:
        raise InputError(
            f"This model has no {REFERENCE}, the record of its target that check compares with. Give check the "
            "whole run folder, or make a new model with `tams adapt SOURCE TARGET --init MODEL --out NEW`."
        )
    if len(reference.features) < FEWEST_IMAGES:
        raise InputError(
            f"The model's target had {counted(len(reference.features), 'distinct image')}, too few to compare "
            f"with. Adapt to at least {FEWEST_IMAGES}, and better to hundreds."
        )
    return DriftDetector(reference.features, head, Estimate(*reference.accuracy))


def check_images(
    detector: DriftDetector,
    classes: Sequence[str],
    batches: Iterable[Decoded],
    embed: Callable[[np.ndarray], Tensor],
) -> Check:
    """No image's features are kept, so a batch may be of any size."""
    distinct, tally = _Distinct(batches), detector.tally()

    def placed_images() -> Iterator[StrangeImage]:
        for names, pixels in distinct:
            tally.add(placed := detector.place(embed(pixels)))
            columns = placed.strangeness.tolist(), placed.labels.tolist(), placed.confidences.tolist()
            for name, strangeness, label, confidence in zip(names, *columns, strict=True):
                yield StrangeImage(name, round(strangeness, 4), classes[label], round(confidence, 4))

    strangest = heapq.nlargest(STRANGEST, placed_images(), key=lambda image: image.strangeness)
    if not tally.images:
        raise InputError(
            f"None of the images could be read, such as {distinct.skipped[0].path}: {distinct.skipped[0].reason}."
            if distinct.skipped
            else "No images were given."
        )
    found, target = detector.judge(tally), detector.target
    strange_share, reasons = tally.strange_share, []
    if found.is_shifted:
        reasons.append(
            f"They differ from the target in a common way: a shift of {found.shift:.2f}, where {MATTERS} matters."
        )
    if found.too_many_strange:
        reasons.append(f"{strange_share:.0%} are strange, against {target.strange_share:.0%} of the target.")
    estimate, low, high = (round(value, 4) for value in found.estimate)
    shares = zip(classes, target.shares.tolist(), tally.shares.tolist(), strict=True)
    return Check(
        drifted=found.drifted,
        reasons=reasons,
        estimated_accuracy=estimate,
        estimated_accuracy_range=(low, high),
        images=tally.images,
        shift=round(found.shift, 4),
        strange_share=round(strange_share, 4),
        class_shares_changed=found.shares_changed,
        class_shares={name: Shares(round(then, 4), round(now, 4)) for name, then, now in shares},
        strangest=strangest,
        copies=distinct.copies,
        skipped=distinct.skipped,
    )


class _Distinct:
    """Names and pixels of the readable images. Copies go, since they would pass for independent evidence."""

    def __init__(self, batches: Iterable[Decoded]) -> None:
        self.batches, self.copies = batches, 0
        self.skipped: list[Skipped] = []

    def __iter__(self) -> Iterator[tuple[list[str], np.ndarray]]:
        seen: set[int] = set()
        for refs, pixels, errors in self.batches:
            rows = []
            for row, error in enumerate(errors):
                if error is not None:
                    self.skipped.append(Skipped(refs[row].name, error.reason))
                elif (key := hash(pixels[row].tobytes())) in seen:
                    self.copies += 1
                else:
                    seen.add(key)
                    rows.append(row)
            if rows:
                yield [refs[row].name for row in rows], pixels[rows]
