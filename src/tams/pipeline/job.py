"""One call of `adapt`, from the user's arguments to a finished run folder."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from tams.config.presets import usual_preset, with_preset
from tams.config.settings import Settings
from tams.data import Domain
from tams.methods import find_method
from tams.models.folder import SavedModel, load_model
from tams.pipeline.adapt import adapt
from tams.pipeline.reading import announce, read_inputs
from tams.pipeline.splits import Inputs, make_splits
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
) -> Run:
    folder = RunFolder(user_path(out))
    device = Hardware.choose(given.get("device", "auto")).device
    # Training seeds torch's global generator, which is the caller's too.
    generators = torch.random.fork_rng(devices=[device] if device.type == "cuda" else [])
    with processes.joined(device), folder.held(resume), generators, torch.enable_grad():
        if processes.on_main(lambda: folder.started):
            settings = folder.resumed_settings(given)
        else:
            settings = with_preset(given, usual_preset(device.type))
        hardware = Hardware.choose(settings.device, settings.precision)
        settings = settings.model_copy(update={"precision": hardware.precision})
        method = find_method(settings.method)
        initial = None if settings.init is None else load_model(settings.init)
        _check(settings, initial, sources)

        labelled = settings.labelled_target if labelled_target is None else labelled_target
        inputs = read_inputs(
            sources, target, labelled, initial, processes.on_main(lambda: folder.began_in_format_1), keep_scales
        )
        processes.on_main(lambda: folder.begin(settings, inputs.fingerprint()))
        if not processes.on_main(lambda: folder.finished):
            splits = make_splits(inputs, settings)
            announce(inputs, splits, settings, hardware)
            outcome = adapt(splits, settings, method, initial.network if initial else None, hardware, folder)
            given_labels = frozenset(inputs.labelled_target.images.digests if inputs.labelled_target else ())
            given_labels |= initial.labelled_digests if initial else frozenset()
            processes.on_main(lambda: write_run(folder, outcome, inputs, splits, given_labels))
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
