"""The hardware, and the most that it can do."""

import platform
from importlib.metadata import version

import torch

from benchmarks.bench import Bench
from benchmarks.table import Table


def table(bench: Bench) -> Table:
    hardware = f"{torch.cpu.get_capabilities()['cpu_name']}, torch threads: {torch.get_num_threads()}"
    if bench.device.type == "cuda":
        hardware = f"{torch.cuda.get_device_name(bench.device)}; {hardware}"
    software = ", ".join(f"{name} {version(name)}" for name in ("tams-uda", "torch", "timm"))
    return Table(
        "Machine",
        f"{hardware}. {platform.system()}, Python {platform.python_version()}, {software}.",
        ("Large matrix product", "GFLOP/s"),
        list(bench.ceilings.items()),
    )
