"""How long help takes."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.measuring import python
from benchmarks.table import Table


def tables(bench: Bench) -> Iterator[Table]:
    repeats = bench.sizes.repeats
    torch_seconds, help_seconds = (
        min(python(*arguments)[0] for _ in range(repeats))
        for arguments in (("-c", "import torch"), ("-m", "tams", "adapt", "--help"))
    )
    table = Table("Start-up", f"Whole process, best of {repeats}.", ("Command", "Seconds", "Of importing torch"))
    table.add('`python -c "import torch"`', torch_seconds, "100%")
    table.add("`tams adapt --help`", help_seconds, f"{help_seconds / torch_seconds:.0%}")
    yield table
