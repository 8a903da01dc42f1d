"""What adding a third domain costs the second: `python -m benchmarks.updating OUT SOURCE:SECOND:THIRD...`.

Each is a labelled folder. Every fourth image of the second is kept from all runs, to be scored as a new one.
"""

import argparse
from pathlib import Path

import torch

import tams
from tams.data import LabelledSet, read_labelled
from tams.features.linear import accuracy
from tams.models.folder import load_model
from tams.pipeline.backbones import predicted_probabilities
from tams.runtime.hardware import Hardware

SETTINGS = {"precision": "float32", "report": False, "resume": True}


def percent_right(run: tams.Run, data: LabelledSet) -> str:
    found = predicted_probabilities(load_model(run), data.images, Hardware.choose("auto", "float32"), "a domain")
    return f"{100 * accuracy(found, torch.from_numpy(data.matched_to(run.classes).labels)):.1f}"


def row(out: Path, steps: int | None, source: LabelledSet, second: LabelledSet, third: LabelledSet) -> str:
    seen, new = (second.subset(i for i in range(len(second)) if (i % 4 == 0) == fresh) for fresh in (False, True))
    runs = [tams.adapt(source, seen.images, out=out / "first", **SETTINGS)]
    for replay in (False, True):
        update = {"init": runs[0], "replay": replay, "steps": steps, "out": out / f"replay-{replay}"}
        runs.append(tams.adapt(source, third.images, **update, **SETTINGS))
    return " | ".join(" / ".join(percent_right(run, part) for run in runs) for part in (seen, new, third))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.updating", description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the runs; finished ones are kept")
    parser.add_argument("tasks", nargs="+", metavar="SOURCE:SECOND:THIRD")
    parser.add_argument("--steps", type=int, help="of each update")
    options = parser.parse_args()
    print("Percent right before / after with --no-replay / after.\n")
    print("| Task | Second | New images of the second | Third |\n|---|---|---|---|")
    for folders in (task.split(":") for task in options.tasks):
        names = [Path(folder).name for folder in folders]
        found = row(options.out / "-".join(names), options.steps, *map(read_labelled, folders))
        print(f"| {' → '.join(names)} | {found} |", flush=True)


if __name__ == "__main__":
    main()
