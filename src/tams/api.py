"""The Python interface. Each function imports what it needs, so `import tams` does not load torch."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tams.runtime.errors import InputError
from tams.runtime.outputs import unused_folder

if TYPE_CHECKING:
    from tams.data import Domain
    from tams.data.streams import Images
    from tams.export.job import Export
    from tams.inference.checking import Check
    from tams.inference.classifier import Classifier
    from tams.inference.scores import Scores
    from tams.pipeline.splits import Inputs
    from tams.runs.run import Run

StrPath = str | os.PathLike[str]


def adapt(
    *domains: "Domain",
    out: StrPath | None = None,
    config: StrPath | None = None,
    resume: bool = False,
    labelled_target: "Domain | None" = None,
    also_target: "StrPath | Sequence[Domain]" = (),
    **settings: Any,
) -> "Run":
    """Adapt a classifier from one or more labelled sources to the last domain, the unlabelled target.

    A domain is a folder, a list file, a sequence of paths or images, or a map-style data set. `settings`
    are the command's flags, as declared in `tams.Settings`; they win over the YAML file `config`. `init` may
    also be a timm module or a state dict. `also_target` lists further targets. Without `out`, the run gets a new
    folder in `runs/`.
    """
    from tams.config.given import RepeatedFlag, given_settings

    if not domains:
        raise InputError("Give a labelled source and an unlabelled target.")
    if isinstance(labelled_target, str | os.PathLike | RepeatedFlag):
        settings["labelled_target"], labelled_target = labelled_target, None
    if out is None and (resume or "RANK" in os.environ):
        raise InputError("Give `out`, so that the run can be resumed, or shared by several processes.")
    for name in ("init", "teacher"):
        if isinstance(model := settings.get(name), Mapping) or hasattr(model, "state_dict"):
            from tams.models.foreign import stored

            settings[name] = stored(settings[name])
    given = given_settings(settings, config)

    from tams.pipeline.job import run_job
    from tams.pipeline.several_targets import as_domains

    sources, target, others = domains[:-1], domains[-1], as_domains(also_target)
    out = unused_folder("adapt") if out is None else out
    return run_job(sources, target, labelled_target, out, given, resume, _report, other_targets=others)


def _report(run: "Run", inputs: "Inputs", device: str) -> None:
    from tams.report.page import write_first_report

    write_first_report(run, None if inputs.source is None else inputs.source.images, inputs.target, device)


def refine(
    run: StrPath,
    *labels: "Domain",
    out: StrPath | None = None,
    steps: int = 0,
    random: bool = False,
    target: "Domain | None" = None,
    report: bool = True,
    device: str = "auto",
) -> "Run":
    """Improve a run's model with a few target labels, and measure its accuracy. The result is a new run.

    `steps` also fine-tunes the backbone further. `random` says that `labels` are your own random sample of the
    target. `target` is where the run's target is now, if it has moved or was given in memory.
    """
    from tams.refinement.job import refine_run
    from tams.runs.run import Run

    out = unused_folder("refine") if out is None else out
    refined = refine_run(Run(run), labels, out, steps, random, target, device)
    if report:
        from tams.report.page import write_report

        write_report(refined, device=device)
    return refined


def load(run: StrPath, device: str = "auto", precision: str = "auto") -> "Classifier":
    """The model of a run folder, or of a model folder that was copied out of one."""
    from tams.inference.classifier import Classifier

    return Classifier.load(run, device, precision)


def check(run: StrPath, *images: "Images", device: str = "auto", precision: str = "auto") -> "Check":
    """Whether new images have drifted from the run's target, and the estimated accuracy on them."""
    from tams.runs.reference import reference_in_run

    model = load(run, device, precision)
    model.reference = model.reference or reference_in_run(run)
    return model.check(*images)


def evaluate(run: StrPath, labelled: "Domain", device: str = "auto") -> "Scores":
    """Score a run's model against true labels."""
    return load(run, device).evaluate(labelled)


def export_model(
    run: StrPath, *images: "Domain", format: str, out: StrPath, int8: bool = False, overwrite: bool = False
) -> "Export":
    """Write a run's model as an `onnx` file or a `timm` folder, unless it would predict differently.

    It is checked against the original on `images`, by default the run's target.
    """
    from tams.export import job

    return job.export_model(run, format, out, int8, images, overwrite)
