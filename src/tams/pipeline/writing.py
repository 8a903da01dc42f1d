"""What a finished run's folder holds."""

import platform
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from tams.features.class_prior import effective_classes
from tams.features.linear import accuracy
from tams.features.verdict import verdict
from tams.inference.classifier import Prediction, by_path, write_predictions
from tams.models.folder import save_model
from tams.models.network import Network
from tams.pipeline.choosing import Choice
from tams.pipeline.earlier_targets import forgotten
from tams.pipeline.finishing import Judgement, Predictions
from tams.pipeline.reading import data_notes, model_of
from tams.pipeline.splits import Inputs, Splits
from tams.review.sheet import write_review
from tams.runs.evidence import MOST_IMAGES, Evidence
from tams.runs.folder import RunFolder
from tams.runs.reference import reference_of
from tams.runs.targets import save_served
from tams.runtime import processes
from tams.runtime.intensity import intensity_as_json
from tams.terms import MaskedReconstruction
from tams.training.loop import Trainer


@dataclass(frozen=True)
class Outcome:
    network: Network
    classes: list[str]  # the source's, and perhaps `unknown`
    trainer: Trainer
    choice: Choice
    judgement: Judgement
    predictions: Predictions
    targets: list[dict[str, Any]]  # results for each, if there are several
    earlier_features: list[Tensor]  # of each earlier target


def write_run(
    folder: RunFolder, outcome: Outcome, inputs: Inputs, splits: Splits, labelled: frozenset[str]
) -> None:
    """`labelled` are the digests of the target images whose labels the model has been given."""
    inputs, splits = replace(inputs, classes=outcome.classes), replace(splits, classes=outcome.classes)
    target, found = inputs.target, outcome.predictions
    evidence, summary = _evidence(outcome, inputs, splits), _summary(outcome, inputs, splits)
    saved = replace(model_of(outcome.network, inputs, labelled), reference=reference_of(evidence, summary))
    save_model(saved, folder.path / "model")
    rows = [
        Prediction(name, splits.classes[label], confidence)
        for name, label, confidence in zip(
            target.names, found.labels.tolist(), found.confidences.tolist(), strict=True
        )
    ]
    unread = [Prediction(file.path, None, None) for file in target.skipped]
    write_predictions(folder.path / "predictions.csv", sorted(rows + unread, key=by_path))

    sample = splits.labelled.subset(splits.head_rows()[: len(evidence.source_labels)])
    write_review(folder.path, evidence, splits.classes, labelled, target, sample)
    evidence.save(folder.path / "evidence")
    save_served(folder.path, inputs.served())
    folder.finish(summary)


def _evidence(outcome: Outcome, inputs: Inputs, splits: Splits) -> Evidence:
    target, source, classes = inputs.target, inputs.source, len(splits.classes)
    before, after, found = outcome.choice.candidates[0], outcome.choice.kept, outcome.predictions
    rows = splits.head_rows()[: len(after.embeddings.source)]
    return Evidence(
        target_names=target.names,
        target_paths=target.absolute_paths,
        target_digests=target.digests,
        source_paths=splits.labelled.subset(rows).absolute_paths,
        source_scales=[intensity_as_json(splits.labelled.refs[row].intensity) for row in rows],
        source_counts=[0] * classes if source is None else np.bincount(source.labels, minlength=classes).tolist(),
        labels=found.labels,
        confidences=found.confidences,
        probabilities_before=_before(outcome, splits)[:MOST_IMAGES],
        probabilities_after=found.probabilities[:MOST_IMAGES],
        target_before=before.embeddings.target[:MOST_IMAGES],
        target_after=after.embeddings.target[:MOST_IMAGES],
        source_before=before.embeddings.source[: len(rows)],
        source_after=after.embeddings.source,
        source_labels=splits.labels[rows],
        head_before=before.head._asdict(),
        candidates={c.name: c.logits[:MOST_IMAGES].argmax(1) for c in outcome.choice.candidates},
        aids={} if after.weights is None else _aids(outcome.network, outcome.trainer),
    )


def _before(outcome: Outcome, splits: Splits) -> Tensor:
    """The probabilities that the run is compared with. Where a teacher gave none, the first head's stand in."""
    first = outcome.choice.candidates[0].logits.softmax(1)
    if splits.before is None:
        return first
    given = F.pad(splits.before, (0, first.shape[1] - splits.before.shape[1]))  # adds or drops `unknown`
    return given.where(given.any(1, keepdim=True), first)


def _aids(network: Network, trainer: Trainer) -> dict[str, Tensor]:
    """What was trained beside the timm model, for the report's pictures."""
    aids = {name: value for name, value in network.state_dict().items() if not name.startswith("model.")}
    for term in trainer.objective.terms:
        if isinstance(term, MaskedReconstruction):
            aids |= term.state_dict()
    return aids


def _summary(outcome: Outcome, inputs: Inputs, splits: Splits) -> dict[str, Any]:
    choice, found, plan, held_out = (
        outcome.choice,
        outcome.predictions,
        outcome.trainer.settings,
        splits.validation_labels,
    )
    (estimate, low, high), signals = outcome.judgement.estimate, outcome.judgement.signals
    labelled = [data.images for data in (inputs.source, inputs.labelled_target) if data is not None]
    earlier, warnings = forgotten(choice.kept.head, splits.earlier, outcome.earlier_features)
    counts = found.labels.bincount(minlength=len(splits.classes))
    return {
        "classes": splits.classes,
        "source_images": 0 if inputs.source is None else len(inputs.source),
        "target_images": len(inputs.target),
        "labelled_target_images": splits.labelled_target,
        "skipped": [asdict(file) for images in (*labelled, inputs.target) for file in images.skipped],
        "method": plan.method,
        "backbone": plan.backbone,
        "regime": plan.regime,
        "steps": outcome.trainer.step,
        "kept": choice.kept.name,
        "kept_because": choice.reason,
        "candidates": [
            {
                "name": candidate.name,
                "source_accuracy": accuracy(candidate.held_out_logits, held_out) if len(held_out) else None,
                "effective_classes": round(effective_classes(candidate.logits), 1),
            }
            for candidate in choice.candidates
        ],
        "verdict": verdict(low, high),
        "estimated_accuracy": round(estimate, 4),
        "estimated_accuracy_range": [round(low, 4), round(high, 4)],
        "signals": {} if signals is None else {name: round(value, 4) for name, value in signals._asdict().items()},
        "changed_predictions": round(1 - accuracy(found.probabilities, _before(outcome, splits).argmax(1)), 4),
        "predicted_counts": dict(zip(splits.classes, counts.tolist(), strict=True)),
        "targets": outcome.targets,
        "earlier_targets": earlier,
        "warnings": choice.warnings + warnings,
        "data_notes": data_notes(inputs),
        "device": str(outcome.trainer.hardware),
        "processes": processes.count(),
        "versions": {"python": platform.python_version()} | {p: version(p) for p in ("tams-uda", "torch", "timm")},
    }
