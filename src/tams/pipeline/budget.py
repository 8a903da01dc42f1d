"""How much arithmetic a run may spend.

Without `--time` the budget depends on the kind of device alone, never on a clock, so runs repeat exactly.
"""

import time
import timeit
from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F

from tams.config.presets import ALLOWANCES
from tams.config.settings import Settings
from tams.runtime import processes
from tams.runtime.fast_linear import fast_linear
from tams.runtime.hardware import Hardware

# Against a CPU in float32. A CPU is about twice as fast in bfloat16; Apple's GPU counts as that.
BFLOAT16_FACTOR, CUDA_FACTOR = 2, 30
# The share of a large matrix product's speed that a network reaches.
EFFICIENCY = {"cpu": 0.6, "cuda": 0.15, "mps": 0.3}
# The share of --time that is kept for loading backbones, fitting heads and writing the report.
SLACK = 0.25


@dataclass
class Budget:
    gflop: float
    deadline: float | None = None  # on time.monotonic's clock
    speed: float = float("inf")  # GFLOP/s

    @classmethod
    def of(cls, settings: Settings, hardware: Hardware, started: float) -> "Budget":
        if settings.time is None:
            quicker = hardware.bfloat16 or hardware.device.type == "mps"
            factor = CUDA_FACTOR if hardware.device.type == "cuda" else BFLOAT16_FACTOR if quicker else 1
            return cls(ALLOWANCES[str(settings.preset)].gflop * factor)
        # Every image will be decoded about twice more, which the time spent checking them foretells.
        spent = time.monotonic() - started
        deadline = started + settings.time * (1 - SLACK) - spent
        speed = network_speed(hardware)
        return cls(processes.on_main(lambda: (deadline - time.monotonic()) * speed), deadline, speed)

    def left(self, planned: float) -> float:
        """What remains once `planned` GFLOP are done. Under a time limit the clock knows better."""
        if (deadline := self.deadline) is None:
            return self.gflop - planned
        return processes.on_main(lambda: (deadline - time.monotonic()) * self.speed)

    def deadline_leaving(self, gflop: float) -> float | None:
        return None if self.deadline is None else self.deadline - gflop / self.speed


def network_speed(hardware: Hardware) -> float:
    """GFLOP/s of all processes together."""
    return EFFICIENCY[hardware.device.type] * matmul_speed(hardware) * processes.count()


@cache
def matmul_speed(hardware: Hardware) -> float:
    """GFLOP/s of a large linear layer."""
    side = 1024 if hardware.device.type == "cpu" else 8192
    matrix = torch.ones(side, side, device=hardware.device, dtype=getattr(torch, hardware.precision))
    with fast_linear(matrix, side):
        seconds = timeit.repeat(lambda: F.linear(matrix, matrix, matrix[0])[0, 0].item(), number=1)
    return 2 * side**3 / min(seconds) / 1e9
