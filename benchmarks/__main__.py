"""Measure the speed of tams against this machine's ceiling and plain baselines, as Markdown tables."""

import argparse
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import tams
from benchmarks import gpu, machine, sizes
from benchmarks.bench import Bench
from tams.runtime.hardware import Hardware

SECTIONS = ("step", "dann", "embedding", "adapt", "predict", "commands", "exports", "startup", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    choices = f"{', '.join(SECTIONS)} [all]; or gpu alone, which checks a GPU machine within ten minutes"
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=choices)
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--run", type=Path, help="a run to predict with and export [an untrained ViT-S]")
    parser.add_argument("--labelled", type=Path, metavar="DATA", help="real images to score the exports of --run")
    parser.add_argument("--smoke", action="store_true", help="tiny models and counts, to check the suite itself")
    options = parser.parse_args()
    if "gpu" in options.sections and len(options.sections) > 1:
        parser.error("gpu runs alone")
    if unknown := set(options.sections) - {*SECTIONS, "gpu"}:
        parser.error(f"there is no section {min(unknown)!r}; choose from {', '.join(SECTIONS)}")
    if options.labelled and not options.run:
        parser.error("--labelled needs --run")
    try:
        measure(options)
    except tams.InputError as error:
        parser.error(str(error))


def measure(options: argparse.Namespace) -> None:
    hardware = Hardware.choose(options.device)
    chosen = sizes.SMOKE if options.smoke else sizes.CPU if hardware.device.type == "cpu" else sizes.GPU
    with tempfile.TemporaryDirectory(prefix="tams-benchmarks-") as scratch:
        bench = Bench(hardware, chosen, Path(scratch), options.run, options.labelled)
        if options.sections == ["gpu"]:
            if chosen is sizes.CPU:
                raise tams.InputError("there is no GPU to check; --smoke tries the checks themselves on the CPU")
            print(checks := gpu.table(bench))
            sys.exit(any(outcome != gpu.PASSED for _, outcome, *_ in checks.rows))
        print(machine.table(bench), flush=True)
        for name in options.sections or SECTIONS:
            bench.empty_cache()
            started = time.monotonic()
            for table in import_module(f"benchmarks.sections.{name}").tables(bench):
                print(table, flush=True)
            print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
