"""`report.html`: one page that needs no other file, no network and no script."""

import os
from pathlib import Path
from typing import Any, Literal

import matplotlib.style
from jinja2 import Environment, PackageLoader, StrictUndefined

from tams.data import Domain, ImageSet
from tams.data.names import counted
from tams.data.unknown import unknown_position
from tams.features.verdict import verdict
from tams.inference.classifier import Classifier
from tams.report import figures
from tams.report.album import Album
from tams.report.before import backbone_changed
from tams.report.close_ups import close_ups
from tams.report.gallery import galleries
from tams.report.pictures import as_jpeg, data_url
from tams.report.projection import project
from tams.report.truth import compare_with_labels, measured_accuracy
from tams.review.wording import in_words
from tams.runs.headline import headline, next_step
from tams.runs.run import Run
from tams.runs.targets import targets_in_words
from tams.runs.worries import worries
from tams.runtime.files import write_text

PAGE = "report.html"


def write_report(run: str | os.PathLike[str], labels: Domain | None = None, device: str = "auto") -> Path:
    """Write a finished run's `report.html`. With `labels`, true scores are added."""
    run = Run(run)
    return _write(run, Album(run), labels, device)


def write_first_report(run: Run, source: ImageSet | None, target: ImageSet, device: str) -> None:
    """Straight after a run, while images that were given in memory are still at hand."""
    if not (run.path / PAGE).exists():
        _write(run, Album(run, source, target), None, device)


def _write(run: Run, album: Album, labels: Domain | None, device: str) -> Path:
    run.model = Classifier.load(run, device)
    truth = None if labels is None else compare_with_labels(run, labels)
    measured = measured_accuracy(run, truth)
    word = verdict(*measured.interval) if measured else run.verdict
    stages: list[Literal["before", "after"]] = ["before", "after"] if backbone_changed(run) else ["after"]
    findings = {
        "run": run,
        "name": run.path.resolve().name,
        "truth": truth,
        "measured": measured,
        "refined": in_words(run.summary) if "measured" in run.summary else [],
        "verdict": word,
        "headline": headline(word, measured=bool(measured)),
        "next_step": next_step(word).replace("`", ""),
        "targets": targets_in_words(run.summary),
        "worries": worries(run),
        "unknown": None if (row := unknown_position(run.classes)) is None else run.classes[row],
        "mix": _class_mix(run),
        "galleries": galleries(run, album),
        "projections": {when: project(run, when) for when in stages},
        "close": close_ups(run, album),
    }
    album.save()
    # The template draws the figures, and a notebook's own style must not reach them.
    with matplotlib.style.context("default"):
        write_text(run.path / PAGE, _environment().get_template("page.html").render(findings))
    return run.path / PAGE


def _class_mix(run: Run) -> list[dict[str, Any]]:
    """Each class's images and share in both domains, commonest in the target first."""
    source, target = run.evidence.source_counts, run.summary["predicted_counts"]
    in_source, in_target = max(sum(source), 1), sum(target.values())
    rows = [
        {"name": name, "source": count / in_source, "target": target[name] / in_target, "images": target[name]}
        for name, count in zip(run.classes, source, strict=True)
    ]
    return sorted(rows, key=lambda row: -row["images"])


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("tams.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"figures": figures, "counted": counted}
    environment.filters |= {
        "percent": lambda share, digits=0: f"{share:.{digits}%}",
        "url": data_url,
        "jpeg": as_jpeg,
        "svg": lambda figure: data_url(figures.as_svg(figure), "svg+xml"),
    }
    return environment
