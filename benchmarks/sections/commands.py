"""`predict`, `check` and `refine`, by command and from Python, on one image and on thousands."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import tams
from benchmarks.bench import Bench
from benchmarks.images import files_in, write_domain
from benchmarks.measuring import python, seconds, seconds_each
from benchmarks.table import Table
from tams.cli.check import DRIFTED


def tables(bench: Bench) -> Iterator[Table]:
    backbone, count, device = bench.sizes.small, bench.sizes.thumbnails, str(bench.device)
    source = write_domain(bench.scratch / "few", bench.sizes.task_images, (128, 96), seed=3)
    settings = {"backbone": str(bench.backbone_folder(backbone)), "image_size": backbone.size, "device": device}
    run = tams.adapt(source, bench.thumbnails, out=bench.scratch / "served", steps=0, report=False, **settings)
    model = tams.load(run, device)

    def by_command(name: str, *words: object) -> float:
        return python("-m", "tams", name, run.path, *words, "--device", device, also_fine=DRIFTED)[0]

    def new_folder() -> Path:
        return Path(mkdtemp(dir=bench.scratch))

    table = Table(
        "Commands",
        f"{backbone} in {bench.hardware.precision}, which is small so that other costs show. Images are JPEG "
        f"files of 128 × 96. `refine` is given as many labels, for a target of {count:,}, and writes no report. "
        "From Python, imports are done, and for `predict` and `check` the model is loaded.",
        ("Command", "Images", "By command, seconds", "From Python, seconds"),
    )
    amounts = ((files_in(bench.thumbnails)[0], 1), (bench.thumbnails, count))
    for name in ("predict", "check"):
        for images, number in amounts:
            repeats = (bench.sizes.repeats, 1) if number == 1 else (1, 0)
            from_python = seconds_each(partial(getattr(model, name), images), bench.device, *repeats)
            table.add(f"`{name}`", f"{number:,}", by_command(name, images), from_python)
    for labels, number in amounts:
        whole = by_command("refine", labels, "--out", new_folder(), "--no-report")
        refine = partial(tams.refine, run, labels, out=new_folder(), report=False, device=device)
        table.add("`refine`", f"{number:,}", whole, seconds(refine, bench.device))
    yield table
