"""The exported models on the CPU: their speed and, on real images, their agreement and accuracy."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

import tams
from benchmarks.bench import Bench
from benchmarks.measuring import seconds_each
from benchmarks.plain import inference
from benchmarks.table import Table, ratio
from tams.data import PixelStore, read_labelled, read_target
from tams.export import onnx_file
from tams.models.inference import features_of, probabilities_of, to_images

CPU, BATCHES = torch.device("cpu"), (1, 16)
MOST_SCORED = 400
Runner = Callable[[np.ndarray], np.ndarray]  # from bytes (images, size, size, 3) to probabilities


def tables(bench: Bench) -> Iterator[Table]:
    model = tams.load(bench.model, "cpu")
    size, runners = model.network.image_size, _runners(bench, model)
    pixels = PixelStore(read_target(bench.target), size).batch(range(max(BATCHES)))
    table = Table(
        "Exported models on the CPU",
        f"{bench.model_name}, from decoded pixels.",
        ("Model", *(name for batch in BATCHES for name in (f"Batch {batch}, images/s", "Against timm"))),
    )
    speeds = {
        name: [n / seconds_each(partial(run, pixels[:n]), CPU, bench.sizes.export_images // n) for n in BATCHES]
        for name, run in runners.items()
    }
    for name, own in speeds.items():
        pairs = zip(own, next(iter(speeds.values())), strict=True)
        table.add(name, *(cell for speed, base in pairs for cell in (speed, ratio(speed / base))))
    yield table

    if bench.labelled is not None:
        yield _scores(bench, model, runners)


def _runners(bench: Bench, model: tams.Classifier) -> dict[str, Runner]:
    network, hardware, images = model.network, model.hardware, read_target(bench.labelled or bench.target)
    few = images.subset(range(min(bench.sizes.export_images, len(images))))
    export = partial(tams.export_model, bench.model, few)
    stock = inference.load(export(format="timm", out=bench.scratch / "timm").path, CPU)

    @torch.inference_mode()
    def with_timm(pixels: np.ndarray) -> np.ndarray:
        return stock(network.normalise(to_images(pixels, CPU))).softmax(1).numpy()

    def with_tams(pixels: np.ndarray) -> np.ndarray:
        features = features_of(network, pixels, hardware)
        return probabilities_of(network, features, pixels.__getitem__, hardware).numpy()

    def with_onnx(int8: bool) -> Runner:
        session = onnx_file.open_session(export(format="onnx", out=bench.scratch / f"{int8}.onnx", int8=int8).path)
        return lambda pixels: session.run(None, {onnx_file.INPUT: to_images(pixels, CPU).numpy()})[0]

    return {
        "timm, float32": with_timm,
        f"tams, {hardware.precision}": with_tams,
        "ONNX, float32": with_onnx(int8=False),
        "ONNX, int8": with_onnx(int8=True),
    }


def _scores(bench: Bench, model: tams.Classifier, runners: dict[str, Runner]) -> Table:
    data = read_labelled(bench.labelled).matched_to(model.classes)
    # The images are in the order of their hashes, so the first ones are a random sample.
    data = data.subset(range(min(len(data), MOST_SCORED)))
    pixels = PixelStore(data.images, model.network.image_size).batch(range(len(data)))
    batches = np.split(pixels, range(max(BATCHES), len(pixels), max(BATCHES)))
    labels = {name: np.concatenate([run(batch).argmax(1) for batch in batches]) for name, run in runners.items()}
    reference = labels[f"tams, {model.hardware.precision}"]
    return Table(
        "Exported models on real images",
        f"{len(data):,} images of `{bench.labelled.name}`, decoded by tams.",
        ("Model", "Agrees with tams", "Accuracy"),
        [
            (name, f"{(own == reference).mean():.2%}", f"{(own == data.labels).mean():.2%}")
            for name, own in labels.items()
        ],
    )
