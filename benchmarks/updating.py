"""What adding a third domain costs the second: `python -m benchmarks.updating OUT SOURCE:SECOND:THIRD...`.

Each is a labelled folder. Every fourth image of the second is kept from both runs, to be scored as a new one.
"""

import argparse
from pathlib import Path

import tams
from tams.data import read_labelled

SETTINGS = {"precision": "float32", "report": False, "resume": True}


def row(out: Path, source: str, second: str, third: str) -> str:
    data = read_labelled(second)
    seen, new = (data.subset(i for i in range(len(data)) if (i % 4 == 0) == fresh) for fresh in (False, True))
    first = tams.adapt(source, seen.images, out=out / "first", **SETTINGS)
    updates = [
        tams.adapt(source, third, init=first, replay=replay, out=out / f"replay-{replay}", **SETTINGS)
        for replay in (False, True)
    ]
    scores = [[run.model.evaluate(part).accuracy for run in (first, *updates)] for part in (seen, new, third)]
    return " | ".join(" / ".join(f"{100 * accuracy:.1f}" for accuracy in part) for part in scores)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.updating", description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the runs; finished ones are kept")
    parser.add_argument("tasks", nargs="+", metavar="SOURCE:SECOND:THIRD")
    options = parser.parse_args()
    print("Percent right before / after with --no-replay / after.\n")
    print("| Task | Second | New images of the second | Third |\n|---|---|---|---|")
    for folders in (task.split(":") for task in options.tasks):
        names = [Path(folder).name for folder in folders]
        print(f"| {' → '.join(names)} | {row(options.out / '-'.join(names), *folders)} |", flush=True)


if __name__ == "__main__":
    main()
