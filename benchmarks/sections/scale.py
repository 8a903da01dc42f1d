"""Time and memory as the data grows tenfold."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.images import write_domain
from benchmarks.measuring import python
from benchmarks.sizes import TINY
from benchmarks.table import Table, ratio

# A child's peak starts at its parent's, so a small process in between starts the command and asks.
PEAK_BYTES_OF_TAMS = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "tams", *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def tables(bench: Bench) -> Iterator[Table]:
    table = Table(
        "Scale",
        f"`tams adapt --preset quick --no-report`, whole process, with {TINY}. The images are JPEG files of "
        "32 × 32, half of them in each domain.",
        ("Images", "Seconds", "Against the first", "Milliseconds an image", "Peak memory, GB"),
    )
    settings = ["--backbone", bench.backbone_folder(TINY), "--image-size", TINY.size, "--device", bench.device]
    times = []
    for count in bench.sizes.scale_images:
        folder = bench.scratch / f"scale-{count}"
        domains = [write_domain(folder / str(seed), count // 2, (32, 32), seed) for seed in (0, 1)]
        bench.empty_cache()
        command = ["adapt", *domains, "--out", folder / "run", "--preset", "quick", "--no-report", *settings]
        taken, peak = python("-c", PEAK_BYTES_OF_TAMS, *command)
        times.append(taken)
        table.add(f"{count:,}", taken, ratio(taken / times[0]), 1000 * taken / count, int(peak) / 1e9)
    yield table
