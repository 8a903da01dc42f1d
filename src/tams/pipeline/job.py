"""One call of `adapt`, from the user's arguments to a finished run folder."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F

from tams.config.presets import usual_preset, with_preset
from tams.config.settings import Settings
from tams.data import Domain
from tams.data.unknown import unknown_position
from tams.methods import find_method
from tams.pipeline.adapt import adapt
from tams.pipeline.earlier_targets import find_again, served_before, with_earlier_labels
from tams.pipeline.reading import announce, read_inputs
from tams.pipeline.splits import Inputs, Splits, make_splits
from tams.pipeline.starting import Start, as_init_or_teacher, without_source
from tams.pipeline.teacher import teacher_probabilities
from tams.pipeline.writing import write_run
from tams.runs.folder import RunFolder
from tams.runs.run import Run
from tams.runtime import processes
from tams.runtime.errors import InputError
from tams.runtime.files import user_path
from tams.runtime.hardware import Hardware
from tams.training.metrics import summary_writer


def run_job(
    sources: Sequence[Domain],
    target: Domain,
    labelled_target: Domain | None,
    out: str | os.PathLike[str],
    given: Mapping[str, Any],
    resume: bool,
    report: Callable[[Run, Inputs, str], None],
    keep_scales: bool = False,
    other_targets: Sequence[Domain] = (),
) -> Run:
    folder = RunFolder(user_path(out))
    device = Hardware.choose(given.get("device", "auto")).device
    # Training seeds torch's global generator, which is the caller's too.
    generators = torch.random.fork_rng(devices=[device] if device.type == "cuda" else [])
    with processes.joined(device), folder.held(resume), generators, torch.enable_grad():
        given = as_init_or_teacher(given, processes.on_main(lambda: folder.began_with))
        if processes.on_main(lambda: folder.started):
            settings = folder.resumed_settings(given)
        else:
            settings = with_preset(given, usual_preset(device.type))
            settings = settings if sources else without_source(settings)
        hardware = Hardware.choose(settings.device, settings.precision)
        settings = settings.model_copy(update={"precision": hardware.precision})
        method = find_method(settings.method)
        start = Start.of(settings)
        initial = start.initial
        answers_unknown = start.model is not None and unknown_position(start.model.classes) is not None
        if settings.unknown is None and (answers_unknown or settings.expect_unknown):
            settings = settings.model_copy(update={"unknown": True})
        _check(settings, start, sources)

        labelled = settings.labelled_target if labelled_target is None else labelled_target
        is_old = processes.on_main(lambda: folder.began_in_format_1)
        named = start.teacher.classes if start.teacher else ()
        inputs = read_inputs(sources, target, labelled, start.model, is_old, keep_scales, other_targets, named)
        processes.on_main(lambda: folder.begin(settings, inputs.fingerprint()))
        if not processes.on_main(lambda: folder.finished):
            inputs = replace(inputs, served_before=served_before(settings, next(iter(inputs.members.values()))))
            splits = make_splits(inputs, settings)
            announce(inputs, splits, settings, hardware)
            splits = _with_predictions(splits, inputs, start, settings, hardware)
            outcome = adapt(splits, settings, method, initial.network if initial else None, hardware, folder)
            given_labels = frozenset(inputs.labelled_target.images.digests if inputs.labelled_target else ())
            given_labels |= start.model.labelled_digests if start.model else frozenset()
            processes.on_main(lambda: write_run(folder, outcome, inputs, splits, given_labels))
        processes.on_main(folder.tidy)
        if settings.report:
            processes.on_main(lambda: report(Run(folder.path), inputs, settings.device))
    return Run(folder.path)


def _with_predictions(
    splits: Splits, inputs: Inputs, start: Start, settings: Settings, hardware: Hardware
) -> Splits:
    """Those of the classifier that the run starts from. Then it loses an `unknown` that is to be learnt anew."""
    initial, classes = start.initial, splits.classes
    if start.teacher is not None:
        before = teacher_probabilities(start.teacher, splits, hardware)
        splits = replace(splits, before=before, teacher=F.normalize(before[:, : len(classes)], p=1))
    elif initial is not None and initial.classes != classes:
        splits = replace(splits, before=teacher_probabilities(initial, splits, hardware))
    if initial is not None:
        earlier = find_again(inputs, settings.max_images)
        splits = replace(splits, earlier=with_earlier_labels(earlier, initial, classes, hardware))
        initial.keep_only(classes)
    return splits


def _check(settings: Settings, start: Start, sources: Sequence[Domain]) -> None:
    initial = start.initial
    if not sources and initial is None and start.teacher is None:
        raise InputError("Give a labelled SOURCE and a TARGET, or start from a model with --init or --teacher.")
    classes = start.model.classes if start.model else start.teacher.classes if start.teacher else []
    if settings.unknown and not sources and unknown_position(classes) is None:
        raise InputError(
            '--unknown compares the target with the source. Give SOURCE, or label some images "none of these" '
            "for `tams refine`."
        )
    if settings.batch_size % processes.count():
        raise InputError(
            f"--batch-size {settings.batch_size} does not divide among {processes.count()} processes."
        )
    if settings.tensorboard:
        summary_writer()
    if initial is not None and settings.image_size not in (None, initial.network.image_size):
        raise InputError(
            f"The model in {settings.init} takes {initial.network.image_size} pixels; drop --image-size."
        )
