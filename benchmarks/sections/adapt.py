"""A whole run against the plain baseline for the same steps, and the report."""

from collections.abc import Iterator

import tams
from benchmarks.bench import Bench
from benchmarks.images import files_in
from benchmarks.measuring import seconds
from benchmarks.plain import inference, training
from benchmarks.table import Table, ratio
from tams.report import write_report


def tables(bench: Bench) -> Iterator[Table]:
    sizes, device, out = bench.sizes, bench.device, bench.scratch / "run"
    backbone, source, target = bench.backbone_folder(sizes.default), bench.source, bench.target
    settings = {"image_size": sizes.default.size, "steps": sizes.adapt_steps, "batch_size": sizes.default_batch}

    def plain() -> None:
        model = inference.load(backbone, device)
        paths = files_in(source), files_in(target)
        list(training.train(model, *paths, sizes.default_batch, sizes.adapt_steps, device))
        inference.predict(model.eval(), paths[1])

    def adapt() -> None:
        tams.adapt(
            source,
            target,
            out=out,
            backbone=backbone,
            preset="quick",
            device=str(device),
            report=False,
            **settings,
        )

    theirs, ours = seconds(plain, device), seconds(adapt, device)
    table = Table(
        "`adapt`, end to end",
        f"{sizes.default}, {sizes.task_images:,} images a domain, {sizes.adapt_steps} steps, nothing cached. "
        "Both load the backbone, train and predict the target. tams also checks and embeds every image, "
        f"fits heads, and chooses a model (here, the {tams.Run(out).summary['kept']}).",
        ("Work", "Seconds", "Against plain"),
    )
    table.add("Plain, gated, float32", theirs, ratio(1))
    table.add(f"`tams.adapt`, {bench.hardware.precision}, without the report", ours, ratio(theirs / ours))
    table.add("The report", seconds(lambda: write_report(out, device=str(device)), device), "")
    yield table
