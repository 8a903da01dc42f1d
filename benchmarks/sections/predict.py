"""Prediction by command and from Python, against a plain timm loop."""

from collections.abc import Iterator
from functools import partial

import tams
from benchmarks.bench import Bench
from benchmarks.images import files_in, write_photographs
from benchmarks.measuring import python, seconds_each
from benchmarks.plain import inference
from benchmarks.table import Table, ratio


def tables(bench: Bench) -> Iterator[Table]:
    sizes, precisions = bench.sizes, [hardware.precision for hardware in bench.precisions]
    photographs = write_photographs(bench.scratch / "photographs", sizes.photographs, sizes.photograph_size)
    width, height = sizes.photograph_size
    note = (
        f"Seconds, with {bench.model_name}. Plain is a timm loop in float32 with two loader workers. "
        f"Thumbnails are JPEG files of 128 × 96, and photographs of {width} × {height} "
        f"({files_in(photographs)[0].stat().st_size / 1e6:.1f} MB)."
    )
    columns = ("Images", "Plain", *(cell for name in precisions for cell in (f"tams, {name}", "Against plain")))

    table = Table("`tams predict`, whole process", note, columns)
    model, out = bench.model.resolve(), bench.scratch / "predictions.csv"
    one = files_in(bench.thumbnails)[0]
    for kind, count, images in (("thumbnail", 1, one), ("photograph", sizes.photographs, photographs)):
        plain = ("-m", inference.__name__, model, bench.device, out, images)
        ours = ("-m", "tams", "predict", model, images, "--out", out, "--overwrite", "--device", bench.device)
        commands = [plain, *((*ours, "--precision", name) for name in precisions)]
        _add(table, kind, count, *(python(*command)[0] for command in commands))
    yield table

    # With the model loaded there is no start-up to spread, so a part of the images gives the rate.
    table = Table("`predict` from Python, model loaded", note, columns)
    functions = [partial(inference.predict, inference.load(model, bench.device))]
    functions += [tams.load(model, str(bench.device), name).predict for name in precisions]
    for kind, folder in (("thumbnail", bench.thumbnails), ("photograph", photographs)):
        paths = files_in(folder)
        _add(
            table, kind, 1, *(seconds_each(partial(f, paths[:1]), bench.device, sizes.repeats) for f in functions)
        )
        some = paths[: max(len(paths) // 10, 2 * inference.BATCH)]
        _add(table, kind, len(some), *(seconds_each(partial(f, some), bench.device, 1, 0) for f in functions))
    yield table


def _add(table: Table, kind: str, count: int, plain: float, *ours: float) -> None:
    cells = (cell for taken in ours for cell in (taken, ratio(plain / taken)))
    table.add(f"{count:,} {kind}{'s' * (count > 1)}", plain, *cells)
