"""The training step of the paper and of the default recipe, against the ceiling and the plain baseline."""

from collections.abc import Iterator

from benchmarks.bench import Bench, create_model
from benchmarks.images import files_in
from benchmarks.measuring import gflop, seconds_each
from benchmarks.plain import training
from benchmarks.sizes import Backbone
from benchmarks.stepping import step_gflop, step_time, warm_ups
from benchmarks.table import Table, ratio

COLUMNS = (
    "Step",
    "Pairs/s",
    "Against plain",
    "GFLOP a pair",
    "GFLOP/s",
    "Of the ceiling",
    "Waiting for data",
    "Augmenting",
)


def tables(bench: Bench) -> Iterator[Table]:
    sizes = bench.sizes
    yield _table(bench, "paper", sizes.paper, sizes.paper_batch, sizes.paper_steps)
    yield _table(bench, "quick", sizes.default, sizes.default_batch, sizes.steps)


def _table(bench: Bench, preset: str, backbone: Backbone, batch: int, steps: int) -> Table:
    table = Table(
        f"The `{preset}` step",
        f"{backbone}, {batch} + {batch} images{', compiled' if bench.sizes.compiled else ''}; "
        f"steps timed: {steps}. "
        "Each row counts its own arithmetic, attention included, against the ceiling of its own precision.",
        COLUMNS,
    )
    plain_seconds, plain_work = _plain(bench, backbone, batch, steps)

    def add(name: str, precision: str, seconds: float, work: float, *shares: str) -> None:
        share = work / seconds / bench.ceilings[precision]
        speeds = (batch / seconds, ratio(plain_seconds / seconds), work / batch, work / seconds)
        table.add(f"{name}, {precision}", *speeds, f"{share:.0%}", *shares)

    add("Plain, gated", "float32", plain_seconds, plain_work, "", "")
    work = step_gflop(bench, backbone, batch, preset=preset)
    # Compiling a second time, for float32, would take minutes.
    for hardware in [bench.hardware] if bench.sizes.compiled else bench.precisions:
        step = step_time(bench, hardware, backbone, steps, preset=preset, batch_size=batch)
        add("tams", hardware.precision, step.seconds, work, f"{step.waiting:.1%}", f"{step.augmenting:.1%}")
    return table


def _plain(bench: Bench, backbone: Backbone, batch: int, steps: int) -> tuple[float, float]:
    """Seconds and GFLOP a step. The first warm-up does the counting."""
    source, target = files_in(bench.source), files_in(bench.target)
    running = training.train(create_model(backbone), source, target, batch, 1000, bench.device)
    work = gflop(lambda: next(running))
    return seconds_each(lambda: next(running), bench.device, steps, warm_ups(bench) - 1), work
