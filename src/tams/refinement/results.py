"""What a refined run's folder holds."""

import json
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tams.data import ImageSet
from tams.data.names import counted
from tams.data.tables import read_table
from tams.data.unknown import unknown_position
from tams.features.linear import Head, accuracy
from tams.features.verdict import verdict
from tams.inference.classifier import Prediction, by_path, write_predictions
from tams.models.folder import SavedModel, save_model
from tams.refinement.fitting import Fitted
from tams.review.sheet import write_review
from tams.runs.answers import Answers
from tams.runs.evidence import Evidence
from tams.runs.reference import reference_of
from tams.runs.run import Run
from tams.runs.targets import TARGETS
from tams.runtime.errors import InputError
from tams.runtime.files import write_text
from tams.runtime.formats import RUN_FORMAT

# These describe the run that was refined, and stay true of it.
COPIED = ("config.yaml", "metrics.jsonl", "evidence/album.safetensors", TARGETS)
CHUNK = 20_000


def label_free_estimate(run: Run) -> float:
    return run.summary.get("estimate_without_labels", run.estimated_accuracy)


def predicted(evidence: Evidence, head: Head, features: Tensor, answers: Answers) -> Evidence:
    """With the new head's predictions, except where a label was given."""
    best = [head(chunk).softmax(1).max(1) for chunk in features.split(CHUNK)]
    confidences, labels = (torch.cat(parts) for parts in zip(*best, strict=True))
    for row, digest in enumerate(evidence.target_digests):
        if digest in answers.labels:
            labels[row], confidences[row] = answers.labels[digest], 1
        elif digest in answers.trained:  # given as --labelled-target, which only the predictions remember
            labels[row], confidences[row] = evidence.labels[row], evidence.confidences[row]
    after = head(evidence.target_after).softmax(1)
    return replace(evidence, labels=labels, confidences=confidences, probabilities_after=after)


def summary_of(run: Run, evidence: Evidence, answers: Answers, fitted: Fitted, steps: int) -> dict[str, Any]:
    (low, high), estimate, measured = run.summary["estimated_accuracy_range"], run.estimated_accuracy, None
    if fitted.measured and fitted.unrefined:
        (low, high), estimate = fitted.measured.interval, fitted.measured.accuracy
        measured = fitted.measured._asdict() | {
            "none_of_these": fitted.of_no_class,
            "right_before_refining": fitted.unrefined.right,
            "more_labels_to_halve": fitted.measured.more_to_halve(),
        }
    counts, before = evidence.labels.bincount(minlength=len(run.classes)), evidence.probabilities_before.argmax(1)
    favourite = max(fitted.shares, key=fitted.shares.__getitem__)
    return run.summary | {
        "format_version": RUN_FORMAT,
        "refined_from": str(run.path),
        "further_steps": run.summary.get("further_steps", 0) + steps,
        "labelled_target_images": len(answers.labels.keys() | answers.trained),
        "none_of_these": sum(label == unknown_position(run.classes) for label in answers.labels.values()),
        "kept": f"head refined with {counted(len(answers.labels), 'label')}",
        "kept_because": f"it corrects the run's candidates, among which the labels favour the {favourite}",
        "estimate_without_labels": label_free_estimate(run),
        "estimated_accuracy": round(estimate, 4),
        "estimated_accuracy_range": [round(low, 4), round(high, 4)],
        "measured": measured,
        "verdict": verdict(low, high) if measured else run.verdict,
        "changed_predictions": round(1 - accuracy(evidence.probabilities_after, before), 4),
        "predicted_counts": dict(zip(run.classes, counts.tolist(), strict=True)),
        "targets": [],  # these results were the old model's
        "earlier_targets": [],
        "versions": run.summary["versions"] | {name: version(name) for name in ("tams-uda", "torch", "timm")},
    }


def write_run(
    folder: Path,
    old: Run,
    saved: SavedModel,
    evidence: Evidence,
    answers: Answers,
    target: ImageSet | None,
    summary: dict[str, Any],
    began: float,
) -> None:
    """All of it or nothing: there is no resuming what takes seconds."""
    folder.mkdir(parents=True, exist_ok=True)
    there = set(folder.iterdir())
    try:
        (folder / "evidence").mkdir()  # only one process can
    except FileExistsError:
        raise InputError(f"Another process is writing to {folder}. Choose another --out.") from None
    try:
        save_model(replace(saved, reference=reference_of(evidence, summary)), folder / "model")
        evidence.save(folder / "evidence")
        answers.save(folder / "evidence")
        for name in COPIED:
            if (old.path / name).is_file():
                shutil.copyfile(old.path / name, folder / name)
        write_predictions(folder / "predictions.csv", _predictions(old, evidence))
        write_review(folder, evidence, old.classes, answers.asked, target, intensity=saved.intensity)
        seconds = round(time.monotonic() - began, 1)
        write_text(folder / "summary.json", json.dumps(summary | {"seconds": seconds}, indent=1))
    except BaseException:
        for made in set(folder.iterdir()) - there:
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        raise


def _predictions(old: Run, evidence: Evidence) -> list[Prediction]:
    rows = [
        Prediction(name, old.classes[label], sure)
        for name, label, sure in zip(
            evidence.target_names, evidence.labels.tolist(), evidence.confidences.tolist(), strict=True
        )
    ]
    if old.summary["skipped"]:  # only the predictions say which of those files were the target's
        with suppress(InputError, OSError):
            earlier = read_table(old.path / "predictions.csv").rows
            rows += [Prediction(row.path, None, None) for row in earlier if not row.label]
    return sorted(rows, key=by_path)
