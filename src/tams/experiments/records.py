"""What is kept of one run: its scores against the target's labels, taken after training."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from tams.data import LabelledSet
from tams.inference.classifier import Classifier
from tams.inference.scores import Scores, score
from tams.runs.run import Run

# A class and a confidence, by the digest of an image.
Predictions = dict[str, tuple[int, float]]


@dataclass
class Record:
    """Fractions. `headline` and `candidates` are accuracy, or its mean over classes where the data set says so."""

    status: str = "finished"  # or diverged, or unsuitable
    message: str = ""
    headline: float | None = None
    accuracy: float | None = None
    mean_class_accuracy: float | None = None
    known_accuracy: float | None = None  # these three where the target has `unknown` images
    unknown_accuracy: float | None = None
    harmonic_mean: float | None = None
    calibration_error: float | None = None
    images: int | None = None
    classes: int | None = None
    estimated_accuracy: float | None = None
    estimated_low: float | None = None
    estimated_high: float | None = None
    verdict: str | None = None
    regime: str | None = None
    kept: str | None = None
    best_by_target_labels: float | None = None
    candidate_images: int | None = None
    backbone: str | None = None
    image_size: int | None = None
    steps: int | None = None
    lr: float | None = None
    seconds: float | None = None
    device: str | None = None
    per_class: dict[str, float] = field(default_factory=dict)
    candidates: dict[str, float] = field(default_factory=dict)
    signals: dict[str, float] = field(default_factory=dict)  # what the estimate rests on
    settings: dict[str, Any] = field(default_factory=dict)


def own_predictions(run: Run) -> Predictions:
    evidence = run.evidence
    pairs = zip(evidence.labels.tolist(), evidence.confidences.tolist(), strict=True)
    return dict(zip(evidence.target_digests, pairs, strict=True))


def new_predictions(run: Run, data: LabelledSet, known: Predictions) -> Predictions:
    """A pass of the run's model over those images that are not `known`."""
    images = data.images.subset(row for row, digest in enumerate(data.images.digests) if digest not in known)
    if not len(images):
        return {}
    model = Classifier.load(run, run.settings.device, run.settings.precision)
    probabilities = model.probabilities(images)
    pairs = zip(probabilities.argmax(1).tolist(), probabilities.max(1).tolist(), strict=True)
    return dict(zip(images.digests, pairs, strict=True))


def record_of(run: Run, predictions: Predictions, data: LabelledSet, by_class: bool) -> Record:
    scores, summary, settings = _score(predictions, data), run.summary, run.settings
    return Record(
        headline=_headline(scores, by_class),
        **{name: value for name, value in asdict(scores).items() if name in Record.__dataclass_fields__},
        **(asdict(scores.open_set) if scores.open_set else {}),
        **{name: summary[name] for name in ("kept", "backbone", "steps", "seconds", "device")},
        image_size=settings.image_size,
        regime=settings.regime,
        classes=len(run.classes),
        lr=settings.lr,
        settings=settings.model_dump(mode="json"),
    )


def with_target_evidence(record: Record, run: Run, target: LabelledSet, by_class: bool) -> Record:
    """Add what the run believed about its own target, and how good each of its candidates really was."""
    evidence, candidates = run.evidence, {}
    for name in (candidate["name"] for candidate in run.summary["candidates"]):
        labels = zip(evidence.target_digests, evidence.candidates[name].tolist(), strict=False)
        predictions = {digest: (label, 0.0) for digest, label in labels}
        sample = target.subset(row for row, digest in enumerate(target.images.digests) if digest in predictions)
        candidates[name] = _headline(_score(predictions, sample), by_class)
    low, high = run.summary["estimated_accuracy_range"]
    return replace(
        record,
        estimated_accuracy=run.estimated_accuracy,
        estimated_low=low,
        estimated_high=high,
        verdict=run.verdict,
        signals=run.summary.get("signals", {}),
        candidates=candidates,
        best_by_target_labels=max(candidates.values()),
        candidate_images=len(sample),
    )


def _score(predictions: Predictions, data: LabelledSet) -> Scores:
    labels, confidences = zip(*(predictions[digest] for digest in data.images.digests), strict=True)
    return score(np.array(labels), np.array(confidences), data.labels, data.classes)


def _headline(scores: Scores, by_class: bool) -> float:
    return scores.mean_class_accuracy if by_class else scores.accuracy
