"""How often `tams check` raises an alarm: `python -m benchmarks.drift OUT SOURCE:TARGET...`.

Each task is adapted to half of its target, so the other half is fresh. Other domains are the target's sibling
folders. Every image is embedded once, and batches are drawn from the embeddings.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

import tams
from benchmarks.table import Table
from tams.data import ImageSet, read_labelled, read_target
from tams.features.drift import Drift, DriftDetector, Placed
from tams.features.linear import Head
from tams.inference.checking import detector_for
from tams.models.folder import load_model
from tams.refinement.embedding import embed
from tams.runs.reference import reference_in_run
from tams.runtime.hardware import Hardware

BATCHES, DRAWS = (1, 10, 30, 100), 200
MOST_OF_OTHERS = 300
COLUMNS = ("Task", "Checked on", "Images", *map(str, BATCHES), "All", "Shift", "Accuracy", "Estimate", "Range")


class Pool(NamedTuple):
    name: str
    features: Tensor
    labels: Tensor  # -1 for an image of no class


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drift", description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the runs; finished ones are reused")
    parser.add_argument("tasks", nargs="+", metavar="SOURCE:TARGET", help="a folder, and the name of its sibling")
    parser.add_argument("--unrelated", type=Path, metavar="DATA", help="images of none of the classes")
    parser.add_argument("--regime", help="for new runs [as the survey decides]")
    parser.add_argument("--precision", default="auto")
    options = parser.parse_args()

    note = f"Percent of {DRAWS} random batches of each size that are called drifted. The rest is for all images."
    table = Table("Drift", note, COLUMNS)
    for task in options.tasks:
        folder, _, name = task.rpartition(":")
        source, target = Path(folder), Path(folder).with_name(name)
        out, whole = options.out / f"{source.name}-{name}", read_target(target)
        if not (out / "summary.json").exists():
            half, settings = whole.subset(range(0, len(whole), 2)), {"precision": options.precision}
            tams.adapt(source, half, out=out, resume=True, report=False, regime=options.regime, **settings)
        run = tams.Run(out)
        detector = detector_for(reference_in_run(run), Head.of(run.model.network.head))
        for pool in pools(run, target, options.unrelated):
            table.add(f"{source.name} → {name}, `{run.summary['regime']}`", pool.name, *measured(detector, pool))
    print(table)


def pools(run: tams.Run, target: Path, unrelated: Path | None) -> Iterator[Pool]:
    saved, hardware = load_model(run), Hardware.choose("auto", run.settings.precision)
    seen = set(run.evidence.target_digests)
    others = [path for path in sorted(target.parent.iterdir()) if path.is_dir() and path != target]

    def features(images: ImageSet) -> Tensor:
        return embed(saved, images, hardware)

    for folder in (target, *others):
        data = read_labelled(folder).matched_to(run.classes)
        rows = [row for row in np.argsort(data.images.digests) if data.images.digests[row] not in seen]
        if rows:
            data = data.subset(rows if folder == target else rows[:MOST_OF_OTHERS])
            name = f"fresh {folder.name}" if folder == target else folder.name
            yield Pool(name, features(data.images), torch.from_numpy(data.labels))
    if unrelated is not None:
        images = read_target(unrelated)
        images = images.subset(range(len(images))[: max(BATCHES) * 3 // 2])
        yield Pool(f"unrelated {unrelated.name}", features(images), torch.full([len(images)], -1))


def measured(detector: DriftDetector, pool: Pool) -> list[str]:
    placed, rng = detector.place(pool.features), np.random.default_rng(0)

    def judged(size: int) -> Drift:
        rows = rng.permutation(len(pool.labels))[:size]
        return detector.judge(detector.tally().add(Placed(*(column[rows] for column in placed))))

    alarms = [np.mean([judged(size).drifted for _ in range(DRAWS)]) for size in BATCHES]
    whole, accuracy = judged(len(pool.labels)), (placed.labels == pool.labels).float().mean()
    estimate, low, high = (f"{100 * value:.0f}" for value in whole.estimate)
    return [
        f"{len(pool.labels):,}",
        *(f"{100 * share:g}" for share in alarms),
        "drifted" if whole.drifted else "no drift",
        f"{whole.shift:.2f}",
        f"{100 * accuracy:.0f}",
        estimate,
        f"{low} to {high}",
    ]


if __name__ == "__main__":
    main()
