"""`--steps`: fine-tuning the backbone further, with the labels that are not kept back to measure."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tams.config.given import given_settings, names_code
from tams.data import ImageRef, ImageSet, LabelledSet
from tams.data.names import counted, some
from tams.data.unknown import unknown_position
from tams.features.linear import Head
from tams.models.folder import SavedModel, load_model, save_model
from tams.pipeline.job import run_job
from tams.refinement.embedding import embed, every_one
from tams.refinement.fitting import drawn_at_random
from tams.review.images import source_images
from tams.runs.answers import Answers
from tams.runs.evidence import Evidence
from tams.runs.run import Run
from tams.runtime.console import say
from tams.runtime.errors import InputError
from tams.runtime.files import cache_folder
from tams.runtime.hardware import Hardware

# The other settings are the first run's. These belong to its backbone, its data or its machine.
NOT_INHERITED = {"unknown", "teacher", "keep_architecture", "backbone", "time", "labelled_target", "tensorboard"}


def train_further(
    run: Run,
    saved: SavedModel,
    answers: Answers,
    labelled: Mapping[str, ImageRef],
    at_hand: ImageSet | None,
    steps: int,
    hardware: Hardware,
) -> tuple[SavedModel, Evidence]:
    """The new model, and the run's evidence with that model's features. `answers` is brought up to date."""
    evidence = run.evidence
    target = every_one(saved, evidence, range(len(evidence.target_digests)), at_hand)
    images = {**labelled, **dict(zip(target.digests, target.refs, strict=True))}
    if lost := answers.labels.keys() - images.keys():
        raise InputError(
            f"Earlier rounds labelled {counted(len(lost), 'image')} from outside the target, which --steps must "
            "read again. Add them to LABELS."
        )
    source = _source(evidence, saved)

    kept_back = set(drawn_at_random(evidence, answers)[: -(-2 * len(answers.labels) // 3)])
    none = unknown_position(run.classes)  # training has no use for those
    taught = [d for d, label in sorted(answers.labels.items()) if label != none and d not in kept_back]
    say(f"Training with {counted(len(taught), 'label')}; the others are kept back, to measure.")
    labels = np.array([answers.labels[digest] for digest in taught], np.int64)
    lessons = LabelledSet(ImageSet([images[digest] for digest in taught], taught), labels, run.classes)

    settings = run.settings.model_dump(exclude=NOT_INHERITED)
    if names_code(run.settings.method):  # code is never run on a run folder's word
        del settings["method"]
    cache_folder().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache_folder()) as scratch:
        # A refined head has seen the labels that measure, and would pass them on to the backbone.
        Head(**answers.head).put_in(saved.network.head)
        save_model(saved, Path(scratch, "model"))
        changes = {
            "replay": False,
            "init": scratch,
            "steps": steps,
            "device": str(hardware.device),
            "report": False,
        }
        given = given_settings(settings | changes | {"image_size": saved.network.image_size})
        out = Path(scratch, "run")
        further = run_job(
            [source], target, lessons if taught else None, out, given, False, lambda *_: None, keep_scales=True
        )
        saved, after = replace(saved, network=load_model(further).network), further.evidence
        # The tensors are mapped from a file that is about to go.
        features, aids = after.target_after.clone(), {name: t.clone() for name, t in after.aids.items()}

    answers.head, answers.features = Head.of(saved.network.head)._asdict(), {}
    answers.trained |= set(taught)
    sources = embed(saved, source.images, hardware)
    features = features[: len(evidence.target_after)]
    return saved, replace(evidence, target_after=features, source_after=sources, aids=aids)


def _source(evidence: Evidence, saved: SavedModel) -> LabelledSet:
    """The sample of the source that the run keeps the paths of."""
    rows = range(len(evidence.source_paths))
    found = source_images(evidence, rows, None, saved.intensity)
    if not rows or len(found) < len(rows):
        missing = some((path for row, path in enumerate(evidence.source_paths) if path and row not in found), 3)
        raise InputError(
            f"--steps needs the run's source images, and cannot find {missing or 'any'}. "
            "Drop it, or use `tams adapt SOURCE TARGET --init RUN --labelled-target LABELS`."
        )
    refs = [found[row] for row in rows]
    digests = [ref.facts.digest for ref in refs if ref.facts]
    return LabelledSet(ImageSet(refs, digests), evidence.source_labels.numpy(), saved.classes)
