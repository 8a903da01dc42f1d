"""Images of no class: `python -m benchmarks.unknown fit|closed|labels ...`.

fit SOURCE TARGET...      fits `tams.features.unknown.FITTED`, on splits of each pair's classes drawn at random
closed SOURCE TARGET...   how much of a target that holds nothing unknown would be set aside
labels RUN...             what the first rows of review.csv add to runs whose target is in class folders
"""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

import tams
from tams.config.presets import with_preset
from tams.data import read_labelled, write_csv
from tams.data.unknown import UNKNOWN, with_unknown
from tams.experiments.shifts import Shift
from tams.features.common_space import side_by_side
from tams.features.open_set import is_unknown
from tams.features.unknown import compare
from tams.inference.scores import score
from tams.methods import find_method
from tams.pipeline.advice import embed_views
from tams.pipeline.backbones import Backbones
from tams.pipeline.budget import Budget
from tams.pipeline.planning import make_plan
from tams.pipeline.screening import screened
from tams.pipeline.splits import Inputs, Splits, make_splits
from tams.pipeline.tiers import affordable_tier
from tams.runtime.hardware import Hardware

SEEDS = (1, 2, 3, 4)
LABELS = 30
SETTINGS, HARDWARE = with_preset({"unknown": True}), Hardware.choose("auto", "float32")


def tasks(folders: list[str]) -> Iterator[tuple[str, Shift]]:
    sets = {folder: read_labelled(folder) for folder in dict.fromkeys(folders)}
    for source, target in zip(folders[::2], folders[1::2], strict=True):
        name = "→".join(Path(folder.removesuffix("/images")).name for folder in (source, target))
        yield name, Shift(sets[source], sets[target].matched_to(sets[source].classes))


def splits_of(shift: Shift) -> Splits:
    return make_splits(Inputs(shift.source.classes, shift.source, shift.target.images), SETTINGS)


def fit(folders: list[str]) -> None:
    """On the surveyed backbone's embeddings. Every split weighs the same."""
    signs, truths, backbones = [], [], Backbones(2, HARDWARE)
    for _, whole in tasks(folders):
        student = affordable_tier(SETTINGS, splits_of(whole), backbones, Budget.of(SETTINGS, HARDWARE, 0)).student
        for shift in (whole.variant("open-drawn", seed) for seed in SEEDS):
            frozen = backbones.embed_splits(student.spec, splits := splits_of(shift))
            source, target = side_by_side([(frozen.source, frozen.target)])
            if (found := compare(splits.examples(source), target)).has_cores:
                signs.append(torch.stack(found.signs, 1).numpy())
                truths.append(shift.target.labels[: len(target)] == len(splits.classes))
    weights = np.concatenate([np.full(len(truth), 1 / len(truth)) for truth in truths])
    model = LogisticRegression(C=1000, solver="newton-cholesky").fit(
        np.concatenate(signs), np.concatenate(truths), weights
    )
    fitted = tuple(round(float(weight), 2) for weight in (*model.intercept_, *model.coef_[0]))
    print(f"From {len(signs)} splits: FITTED = {fitted}")


def closed(folders: list[str]) -> None:
    """With the backbones that a run would use."""
    print("| Task | Regime | Set aside |\n|---|---|---:|")
    for name, shift in tasks(folders):
        splits, backbones = splits_of(shift), Backbones(len(shift.source.classes), HARDWARE)
        plan = make_plan(SETTINGS, find_method("tams"), splits, backbones, Budget.of(SETTINGS, HARDWARE, 0))
        found = screened(splits, embed_views(plan, splits, backbones))
        assert found.unknown is not None
        print(f"| {name} | {plan.regime} | {is_unknown(found.unknown).float().mean():.1%} |", flush=True)


def labels(runs: list[str]) -> None:
    """Scored on the images that were not labelled. An image's folder is its class."""
    print(f"| Run | Harmonic mean | With {LABELS} labels |\n|---|---:|---:|")
    for run in map(tams.Run, runs):
        classes, row = with_unknown(run.classes)
        folders = [Path(name).parent.name for name in run.evidence.target_names]
        truth = np.array([classes.index(name) if name in classes else row for name in folders])
        by_digest = dict(zip(run.evidence.target_digests, truth, strict=True))
        with TemporaryDirectory() as scratch, (run.path / "review.csv").open(encoding="utf-8-sig") as sheet:
            asked = {line["sha256"]: line["path"] for line in list(csv.DictReader(sheet))[:LABELS]}
            answers = [(path, classes[by_digest[digest]], digest) for digest, path in asked.items()]
            write_csv(file := Path(scratch, "labels.csv"), ("path", "label", "sha256"), answers)
            refined = tams.refine(run, file, out=Path(scratch, UNKNOWN), report=False)
            rest = np.array([digest not in asked for digest in run.evidence.target_digests])
            scores = [
                score(found.labels.numpy()[rest], found.confidences.numpy()[rest], truth[rest], classes).open_set
                for found in (run.evidence, refined.evidence)
            ]
        print(
            f"| {run.path} | " + " | ".join(f"{100 * s.harmonic_mean:.1f}" for s in scores if s) + " |", flush=True
        )


if __name__ == "__main__":
    {"fit": fit, "closed": closed, "labels": labels}[sys.argv[1]](sys.argv[2:])
