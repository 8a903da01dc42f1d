"""A run's predictions beside true labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tams.data import Domain, ImageSet, LabelledSet
from tams.data.unknown import unknown_position
from tams.features.intervals import FEWEST, Measured
from tams.inference.scores import Scores, score
from tams.review.measuring import random_share
from tams.review.reading import Labels, read_labels
from tams.review.sheet import were_picked
from tams.runs.answers import NONE
from tams.runs.run import Run
from tams.runtime.errors import InputError


@dataclass
class Truth:
    """A row for each labelled image. `before` is -1 where the run kept no source-only prediction."""

    classes: list[str]
    labels: np.ndarray
    predicted: np.ndarray
    confidences: np.ndarray
    before: np.ndarray
    left_out: int  # images whose labels the model was given
    skipped: int  # files that could not be read
    of_no_class: int = 0  # labelled "none of these". They have no row, and are mistakes in `measured`
    picked: bool = False  # review.csv chose many of the images, so `scores` describe them and not the target
    measured: Measured | None = None  # on them all or, if `picked`, on the random rows among them

    @cached_property
    def scores(self) -> Scores:
        return score(self.predicted, self.confidences, self.labels, self.classes)

    @cached_property
    def confusion(self) -> np.ndarray:
        """Counts, with the true class as row and the predicted one as column."""
        count = len(self.classes)
        return np.bincount(self.labels * count + self.predicted, minlength=count**2).reshape(count, count)

    @property
    def gain(self) -> tuple[float, float, int] | None:
        """Accuracy before and after, on the same images, and their number."""
        if not (known := self.before >= 0).any():
            return None
        before, after = (float((labels == self.labels)[known].mean()) for labels in (self.before, self.predicted))
        return before, after, int(known.sum())

    def mistakes(self, at_most: int = 8) -> list[tuple[str, str, int]]:
        """The commonest (true class, predicted class, images)."""
        wrong = self.confusion * ~np.eye(len(self.classes), dtype=bool)
        pairs = zip(*np.unravel_index(np.argsort(-wrong, None, kind="stable")[:at_most], wrong.shape), strict=True)
        return [
            (self.classes[true], self.classes[said], wrong[true, said])
            for true, said in pairs
            if wrong[true, said]
        ]


def compare_with_labels(run: Run, labelled: Domain) -> Truth:
    """Images that the run has predicted are known by their contents; the model predicts any others."""
    evidence, answers_unknown = run.evidence, unknown_position(run.classes) is not None
    labels = read_labels(labelled, evidence, run.classes, any_name=answers_unknown)
    if not (classed := [label for label in labels.given if label.label != NONE]):
        raise InputError('Every label is "none of these", so there is nothing to score.')
    refs, digests, classes = map(list, zip(*classed, strict=True))
    given = LabelledSet(ImageSet(refs, digests), np.array(classes, np.int64), run.classes)
    data = run.model.unseen(given)

    row_of = {digest: row for row, digest in enumerate(evidence.target_digests)}
    rows = np.array([row_of.get(digest, -1) for digest in data.images.digests])
    predicted, confidences = evidence.labels.numpy()[rows], evidence.confidences.numpy()[rows]
    if len(new := np.flatnonzero(rows < 0)):
        probabilities = run.model.probabilities(data.images.subset(new))
        predicted[new], confidences[new] = probabilities.argmax(1), probabilities.max(1)

    before = np.full(len(data), -1)
    known = (rows >= 0) & (rows < len(evidence.probabilities_before))
    before[known] = evidence.probabilities_before.argmax(1).numpy()[rows[known]]
    truth = Truth(
        run.classes, data.labels, predicted, confidences, before, len(given) - len(data), len(labels.unread)
    )
    _measure(truth, run, labels, data.images.digests)
    return truth


def _measure(truth: Truth, run: Run, labels: Labels, digests: list[str]) -> None:
    seen, right = run.model.labelled_digests, (truth.predicted == truth.labels).tolist()
    nones = [label.digest for label in labels.given if label.label == NONE and label.digest not in seen]
    outcomes = dict(zip(digests, right, strict=True)) | dict.fromkeys(nones, False)
    truth.of_no_class, truth.picked = len(nones), were_picked(outcomes, run.path, run.evidence)
    if not truth.picked:
        truth.measured = Measured(sum(right), len(right) + len(nones))
        return
    drawn = random_share(run.evidence, outcomes.keys() | labels.skipped, seen)
    if len(sample := [outcomes[digest] for digest in drawn if digest in outcomes]) >= FEWEST:
        truth.measured = Measured(sum(sample), len(sample), len(drawn) - len(sample))


def measured_accuracy(run: Run, truth: Truth | None) -> Measured | None:
    """What labels say of the run's accuracy: those given now, or else those it was refined with."""
    if truth and truth.measured:
        return truth.measured
    own = run.summary.get("measured")
    return Measured(*(own[name] for name in Measured._fields)) if own else None
