"""Prediction by command and from Python, against a plain timm loop."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tams
from benchmarks.bench import Bench
from benchmarks.images import files_in, write_domain, write_photographs
from benchmarks.measuring import python, seconds_each
from benchmarks.plain import inference
from benchmarks.table import Table, ratio

COLUMNS = ("Images", "Plain, seconds", "tams, seconds", "tams, images/s", "Against plain")


def tables(bench: Bench) -> Iterator[Table]:
    sizes = bench.sizes
    thumbnails = write_domain(bench.scratch / "thumbnails", sizes.thumbnails, (128, 96), seed=2)
    photographs = write_photographs(bench.scratch / "photographs", sizes.photographs, sizes.photograph_size)
    width, height = sizes.photograph_size
    note = (
        f"{bench.model_name}; tams in {bench.hardware.precision}, and a plain timm loop in float32 with two "
        f"loader workers. Thumbnails are JPEG files of 128 × 96, and photographs of {width} × {height} "
        f"({files_in(photographs)[0].stat().st_size / 1e6:.1f} MB)."
    )

    table = Table("`tams predict`, whole process", note, COLUMNS)
    for name, images in (
        ("thumbnail", files_in(thumbnails)[0]),
        ("thumbnail", thumbnails),
        ("photograph", photographs),
    ):
        _add(table, name, len(files_in(images)) if images.is_dir() else 1, *_by_command(bench, images))
    yield table

    # With the model loaded there is no start-up to spread, so a part of the images gives the rate.
    table = Table("`predict` from Python, model loaded", note, COLUMNS)
    plain, ours = (
        partial(inference.predict, inference.load(bench.model, bench.device)),
        tams.load(bench.model, str(bench.device)).predict,
    )
    for name, folder in (("thumbnail", thumbnails), ("photograph", photographs)):
        paths = files_in(folder)
        times = (seconds_each(partial(f, paths[:1]), bench.device, sizes.repeats) for f in (plain, ours))
        _add(table, name, 1, *times)
        some = paths[: max(len(paths) // 10, min(len(paths), 2 * inference.BATCH))]
        _add(table, name, len(some), *(seconds_each(partial(f, some), bench.device, 1, 0) for f in (plain, ours)))
    yield table


def _by_command(bench: Bench, images: Path) -> tuple[float, float]:
    model, out = bench.model.resolve(), bench.scratch / "predictions.csv"
    plain, _ = python("-m", inference.__name__, model, bench.device, out, images)
    ours, _ = python("-m", "tams", "predict", model, images, "--out", out, "--device", bench.device)
    return plain, ours


def _add(table: Table, kind: str, count: int, plain: float, ours: float) -> None:
    table.add(f"{count:,} {kind}{'s' * (count > 1)}", plain, ours, count / ours, ratio(plain / ours))
