"""The data of one run: what is trained on, what is held out, and what is only predicted."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tams.config.settings import Settings
from tams.data import ImageSet, LabelledSet
from tams.features.linear import Examples
from tams.runs.targets import Served

# Held-out source images only choose C and show a collapse, for which few suffice.
VALIDATION_SHARE, MOST_VALIDATION = 0.1, 150
# A user's labelled target images are few, and worth more than source images.
LABELLED_TARGET_REPEATS = 3
# A head gains little from more source images than this: in all, or of each class if that is more.
HEAD_IMAGES, HEAD_IMAGES_PER_CLASS = 1000, 40
# The share of those that serve for trials, and are embedded again after fine-tuning.
SAMPLE_SHARE = 0.4
# An adviser is tried on this share of them, and on so many target images, before it is given more.
TRIAL_SHARE, TRIAL_IMAGES = SAMPLE_SHARE / 2, 150


@dataclass(frozen=True)
class Inputs:
    """What the user gave. Every set is in the order of its images' hashes, so a prefix is a random sample."""

    classes: list[str]
    source: LabelledSet | None
    target: ImageSet
    labelled_target: LabelledSet | None = None
    members: dict[str, frozenset[str]] = field(default_factory=dict)  # the hashes in each target, by its name
    served_before: list[Served] = field(default_factory=list)  # the targets of the --init run

    def served(self) -> list[Served]:
        """What a later run is not to forget. An image belongs to the latest target that held it."""
        images, digests = self.target, set(self.target.digests)
        own = [
            Served.of(name, images.subset(row for row, digest in enumerate(images.digests) if digest in members))
            for name, members in self.members.items()
        ]
        return [
            target for target in (*(old.without(digests) for old in self.served_before), *own) if target.digests
        ]

    def fingerprint(self) -> dict[str, dict[str, object]]:
        """Enough to tell, on resuming, which set has changed."""
        prints: dict[str, dict[str, object]] = {"target": _fingerprint(self.target.digests)}
        if len(self.members) > 1:
            prints |= {f"target {n}": _fingerprint(sorted(own)) for n, own in enumerate(self.members.values(), 1)}
        for name, data in (("source", self.source), ("labelled target", self.labelled_target)):
            if data is not None:
                labels = [data.classes[label] for label in data.labels]
                splits = [False] * len(data) if data.in_val_split is None else data.in_val_split.tolist()
                prints[name] = _fingerprint(
                    sorted(map(repr, zip(data.images.digests, labels, splits, strict=True)))
                )
        return prints


def _fingerprint(lines: list[str]) -> dict[str, object]:
    return {"images": len(lines), "sha256": hashlib.sha256("\n".join(lines).encode()).hexdigest()}


class Earlier(NamedTuple):
    """An earlier target, and the labels that the initial model gives it."""

    name: str
    images: ImageSet
    labels: Tensor  # one beyond the run's classes is `unknown`
    unknown: Tensor | None  # which of them say `unknown`; None if that model lacks the answer


@dataclass(frozen=True)
class Splits:
    classes: list[str]
    labelled: ImageSet  # the source's training images, then any labelled target images
    labels: Tensor
    labelled_target: int  # how many of those there are
    source_prior: Tensor  # of the whole source, before `max_images` evened it out
    validation: ImageSet
    validation_labels: Tensor
    target: ImageSet  # the first `max_images` of `whole_target`
    whole_target: ImageSet
    members: dict[str, frozenset[str]] = field(default_factory=dict)
    teacher: Tensor | None = None  # its probabilities for `target`
    earlier: list[Earlier] = field(default_factory=list)
    unknown: Tensor | None = None  # for `target`, the probability of being of no class
    before: Tensor | None = None  # the teacher's or the initial model's probabilities, with any for `unknown`

    @property
    def has_source(self) -> bool:
        return len(self.labelled) > self.labelled_target

    @property
    def repeats(self) -> Tensor:
        """How many images each labelled one counts for."""
        source = len(self.labelled) - self.labelled_target
        return torch.tensor([1] * source + [LABELLED_TARGET_REPEATS] * self.labelled_target, dtype=torch.int64)

    def head_rows(self, share: float = 1.0) -> np.ndarray:
        """The labelled images that heads are fitted to. A smaller `share` gives a prefix of a larger one."""
        source = len(self.labelled) - self.labelled_target
        wanted = round(share * max(HEAD_IMAGES, HEAD_IMAGES_PER_CLASS * len(self.classes)))
        evenly = evenly_by_class(self.labels[:source].numpy())[:wanted]
        return np.concatenate([np.arange(source, len(self.labelled)), evenly])

    def head_images(self, share: float = 1.0) -> ImageSet:
        return self.labelled.subset(self.head_rows(share))

    def examples(self, features: Tensor) -> Examples:
        """`features` are those of the first `head_rows`."""
        rows = self.head_rows()[: len(features)]
        examples = Examples.balanced(features, self.labels[rows], len(self.classes))
        return examples._replace(weights=examples.weights * self.repeats[rows])

    def only(self, rows: Tensor) -> "Splits":
        """With these rows of `target`."""
        teacher, unknown, before = (v if v is None else v[rows] for v in (self.teacher, self.unknown, self.before))
        target = self.target.subset(rows.tolist())
        return replace(self, target=target, teacher=teacher, unknown=unknown, before=before)

    def rows_by_target(self) -> dict[str, Tensor]:
        digests = self.target.digests
        found = {
            name: [r for r, digest in enumerate(digests) if digest in own] for name, own in self.members.items()
        }
        return {name: torch.tensor(rows) for name, rows in found.items() if rows}

    def by_target(self, label: Callable[[Tensor], Tensor]) -> Tensor:
        """Each target has its own shift, so `label` gives class probabilities for the rows of one at a time."""
        probabilities = torch.zeros(len(self.target), len(self.classes))
        for rows in self.rows_by_target().values() or [torch.arange(len(self.target))]:
            probabilities[rows] = label(rows)
        return probabilities

    def with_replay(self) -> "Splits":
        """For training, in which the earlier targets join the source."""
        images = ImageSet.concat([*(earlier.images for earlier in self.earlier), self.labelled])
        labels = torch.cat([*(earlier.labels for earlier in self.earlier), self.labels])
        (known,) = torch.where(labels < len(self.classes))
        return replace(self, labelled=images.subset(known.tolist()), labels=labels[known])


def make_splits(inputs: Inputs, settings: Settings) -> Splits:
    empty = LabelledSet(ImageSet([], []), np.zeros(0, np.int64), inputs.classes)
    train, validation = empty, empty
    if inputs.source is not None:
        train, validation = inputs.source.split(VALIDATION_SHARE, settings.seed, MOST_VALIDATION)
        kept = None if settings.max_images is None else max(settings.max_images, len(inputs.classes))
        train = train.subset(np.sort(evenly_by_class(train.labels)[:kept]))
    counts = np.bincount((inputs.source or empty).labels, minlength=len(inputs.classes))
    extra = empty if inputs.labelled_target is None else inputs.labelled_target
    return Splits(
        inputs.classes,
        ImageSet.concat([train.images, extra.images]),
        torch.from_numpy(np.concatenate([train.labels, extra.labels])),
        len(extra),
        torch.from_numpy(counts / max(counts.sum(), 1)),
        validation.images,
        torch.from_numpy(validation.labels),
        inputs.target.subset(range(len(inputs.target))[: settings.max_images]),
        inputs.target,
        inputs.members,
    )


def evenly_by_class(labels: np.ndarray) -> np.ndarray:
    """An order that takes one image from each class in turn, so that any prefix is as balanced as can be."""
    by_class = labels.argsort(kind="stable")
    place_in_class = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return by_class[place_in_class.argsort(kind="stable")]
