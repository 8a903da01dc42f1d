"""One call of `adapt`, from the user's arguments to a finished run folder."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from tams import processes
from tams.adaptation.recipe import train_and_choose
from tams.adaptation.results import Results
from tams.adaptation.run_folder import RunFolder
from tams.adaptation.task import Inputs, Task
from tams.config import Settings
from tams.console import say
from tams.data import Domain, read_labelled, read_source, read_target
from tams.errors import InputError
from tams.files import user_path
from tams.hardware import Hardware
from tams.methods import find_method
from tams.models.folder import SavedModel, load_model
from tams.presets import with_preset
from tams.run import Run
from tams.training.metrics import summary_writer

MOST_SKIPPED_SHOWN = 10


def run_job(
    sources: Sequence[Domain],
    target: Domain,
    labelled_target: Domain | None,
    out: str | os.PathLike[str],
    given: Mapping[str, Any],
    resume: bool,
    report: Callable[[Run, Inputs, str], None],
) -> Run:
    folder = RunFolder(user_path(out))
    device = Hardware.choose(given.get("device", "auto")).device
    # Training seeds torch's global generator, which is the caller's too.
    generators = torch.random.fork_rng(devices=[device] if device.type == "cuda" else [])
    with processes.joined(device), folder.held(resume), generators, torch.enable_grad():
        if processes.on_main(lambda: folder.started):
            settings = folder.resumed_settings(given)
        else:
            settings = with_preset(given, "quick" if device.type == "cpu" else "best")
        hardware = Hardware.choose(settings.device, settings.precision)
        settings = settings.model_copy(update={"precision": hardware.precision})
        method = find_method(settings.method)
        initial = None if settings.init is None else load_model(settings.init)
        _check(settings, initial, sources)

        labelled = settings.labelled_target if labelled_target is None else labelled_target
        inputs = _read(sources, target, labelled, initial)
        processes.on_main(lambda: folder.begin(settings, inputs.fingerprint()))
        if not processes.on_main(lambda: folder.finished):
            task = Task(inputs, settings)
            _announce(inputs, task, settings, hardware)
            outcome = train_and_choose(
                task, method, settings, hardware, folder, initial.network if initial else None
            )
            results = Results(outcome, inputs, hardware)
            given_labels = task.labelled_digests | (initial.labelled_digests if initial else frozenset())
            processes.on_main(lambda: results.write(folder, given_labels))
        processes.on_main(folder.tidy)
        if settings.report:
            processes.on_main(lambda: report(Run(folder.path), inputs, settings.device))
    return Run(folder.path)


def _check(settings: Settings, initial: SavedModel | None, sources: Sequence[Domain]) -> None:
    if not sources and initial is None:
        raise InputError("Give a labelled SOURCE and a TARGET, or start from a saved model with --init.")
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


def _read(
    sources: Sequence[Domain], target: Domain, labelled_target: Domain | None, initial: SavedModel | None
) -> Inputs:
    source = read_source(*sources) if sources else None
    if initial is not None and source is not None:
        source = source.matched_to(initial.classes)
        if absent := sorted(set(initial.classes) - {initial.classes[label] for label in source.labels}):
            raise InputError(
                f"The source has no images of {', '.join(absent[:10])}, which the --init model knows."
            )
    classes = source.classes if source is not None else initial.classes if initial else []
    labelled = None if labelled_target is None else read_labelled(labelled_target).matched_to(classes)
    return Inputs(classes, source, read_target(target), labelled)


def _announce(inputs: Inputs, task: Task, settings: Settings, hardware: Hardware) -> None:
    sets = [inputs.target]
    if inputs.source is not None:
        held_out = f"{len(task.validation):,} held out"
        say(f"Source: {len(inputs.source):,} images in {len(inputs.classes)} classes, {held_out}")
        sets.insert(0, inputs.source.images)
    say(f"Target: {len(inputs.target):,} images")
    if inputs.labelled_target is not None:
        say(f"Labelled target: {len(inputs.labelled_target):,} images")
        sets.append(inputs.labelled_target.images)
    if settings.max_images is not None and max(map(len, sets)) > settings.max_images:
        say(f"Training on at most {settings.max_images:,} images of a domain (--max-images); all are predicted.")
    for images in sets:
        for note in images.notes:
            say(note)
        for file in images.skipped[:MOST_SKIPPED_SHOWN]:
            say(f"Skipped {file.path}: {file.reason}")
        if (more := len(images.skipped) - MOST_SKIPPED_SHOWN) > 0:
            say(f"Skipped {more:,} more files, which summary.json will list.")
    say(f"Device: {hardware}" + (f", {processes.count()} processes" if processes.count() > 1 else ""))
    say(f"Preset: {settings.preset}")
