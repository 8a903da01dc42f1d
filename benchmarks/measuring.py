"""Clocks, child processes and arithmetic."""

import math
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

ROOT = Path(__file__).parents[1]


def seconds(work: Callable[[], object], device: torch.device) -> float:
    """Wall-clock time, including whatever `work` left queued on the device."""
    synchronise = torch.cpu.synchronize if device.type == "cpu" else torch.accelerator.synchronize
    synchronise(device)
    started = time.perf_counter()
    work()
    synchronise(device)
    return time.perf_counter() - started


def seconds_each(work: Callable[[], object], device: torch.device, times: int, warm_ups: int = 1) -> float:
    for _ in range(warm_ups):
        work()

    def repeat() -> None:
        for _ in range(times):
            work()

    return seconds(repeat, device) / times


def python(*arguments: object, also_fine: int = 0) -> tuple[float, str]:
    """The time and the output of a whole Python process, which has to end with status 0 or `also_fine`."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True)
    if done.returncode not in (0, also_fine):
        raise RuntimeError(f"{' '.join(done.args)} failed:\n{done.stderr}")
    return time.perf_counter() - started, done.stdout


def gflop(work: Callable[[], object]) -> float:
    """Matrix products, convolutions and attention. torch knows the GPU's attention kernels, but not the CPU's."""
    aten = torch.ops.aten
    cpu_attention = {
        aten._scaled_dot_product_flash_attention_for_cpu: lambda q, k, *_, **__: 2 * _product(q, k),
        aten._scaled_dot_product_flash_attention_for_cpu_backward: lambda _, q, k, *__, **___: 5 * _product(q, k),
    }
    with FlopCounterMode(display=False, custom_mapping=cpu_attention) as counter:
        work()
    return counter.get_total_flops() / 1e9


def _product(queries: Any, keys: Any) -> int:
    """One of attention's products, from the shapes. Going back takes four, and one to recompute the weights."""
    return 2 * math.prod(queries) * keys[-2]
