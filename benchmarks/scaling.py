"""Time and memory after embedding, as images or classes grow tenfold: `python -m benchmarks.scaling`.

The embeddings are generated: Gaussian classes as wide as DINOv2-S's features, and a shifted target.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import torch

import tams
from benchmarks.table import Table, ratio

WIDTH = 384
CASES = ((4000, 100), (40_000, 100), (4000, 1000))  # embeddings a domain, classes


def measure(images: int, classes: int) -> tuple[float, float, float]:
    """Seconds, peak bytes and accuracy."""
    torch.manual_seed(0)
    centres, labels = torch.randn(classes, WIDTH), torch.arange(images) % classes
    source, target = (centres[labels] + 2.5 * torch.randn(images, WIDTH) for _ in range(2))
    target += 1.5 * torch.randn(WIDTH)
    tams.adapt_features(source[:2], labels[:2], target[:2])  # pays for the imports
    started = time.perf_counter()
    adapted = tams.adapt_features(source, labels, target)
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024), (adapted.labels == labels.numpy()).mean()


def main() -> None:
    columns = ("Embeddings a domain", "Classes", "Seconds", "Against the first", "Peak memory, GB", "Accuracy")
    table = Table("After embedding", f"`tams.adapt_features` on {WIDTH} features.", columns)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh_processes:
        results = list(fresh_processes.map(measure, *zip(*CASES, strict=True)))
    for case, (seconds, peak, accuracy) in zip(CASES, results, strict=True):
        table.add(*case, seconds, ratio(seconds / results[0][0]), peak / 1e9, f"{accuracy:.1%}")
    print(table)


if __name__ == "__main__":
    main()
