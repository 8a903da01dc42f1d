"""Time to a model beside an earlier commit: `python -m benchmarks.earlier CHECKOUT OUT SOURCE:TARGET...`.

Both run `tams adapt` on the defaults in float32, with an empty cache of embeddings. Fetch the backbones first.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from huggingface_hub.constants import HF_HOME

import tams
from benchmarks.measuring import ROOT
from benchmarks.table import Table, ratio


def processor_seconds() -> float:
    """Of finished child processes. Unlike the wall clock, it does not count the machine's other work."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(checkout: Path, source: Path, target: Path, folder: Path) -> tuple[float, float]:
    """Seconds and percent right. A run that was cut short starts again."""
    timing, run = folder / "seconds.json", folder / "run"
    if not timing.exists():
        shutil.rmtree(run, ignore_errors=True)
        shutil.rmtree(cache := folder / "cache", ignore_errors=True)
        places = {"PYTHONPATH": str(checkout / "src"), "XDG_CACHE_HOME": str(cache.resolve()), "HF_HOME": HF_HOME}
        command = [sys.executable, "-m", "tams", "adapt", source, target, "--out", run, "--precision", "float32"]
        before = processor_seconds()
        subprocess.run(list(map(str, command)), env=os.environ | places, stdout=sys.stderr, check=True)
        timing.write_text(json.dumps(processor_seconds() - before))
    return json.loads(timing.read_text()), percent_right(tams.Run(run))


def percent_right(run: tams.Run) -> float:
    answers = zip(run.evidence.labels.tolist(), run.evidence.target_paths, strict=True)
    return 100 * float(np.mean([run.classes[label] == Path(str(path)).parent.name for label, path in answers]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.earlier", description=__doc__)
    parser.add_argument("checkout", type=Path, help="the earlier commit's files, as from `git worktree add`")
    parser.add_argument("out", type=Path, help="a folder for the runs; finished ones are kept")
    parser.add_argument("tasks", nargs="+", metavar="SOURCE:TARGET", help="folders of class folders")
    options = parser.parse_args()
    columns = ("Task", "Earlier, seconds", "Now", "Share", "Earlier, percent right", "Now")
    table = Table("Beside an earlier commit", "Processor time of the whole command, with its report.", columns)
    for source, target in (map(Path, task.split(":")) for task in options.tasks):
        folder = options.out / f"{source.name}-{target.name}"
        now, right_now = measure(ROOT, source, target, folder / "now")
        then, right_then = measure(options.checkout, source, target, folder / "earlier")
        table.add(f"{source.name} → {target.name}", then, now, ratio(now / then), right_then, right_now)
    print(table)


if __name__ == "__main__":
    main()
