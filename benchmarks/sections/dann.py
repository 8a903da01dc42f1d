"""The `dann` step against skada's. pytorch-adapt pins a torchmetrics that needs the removed `pkg_resources`."""

import warnings
from collections.abc import Iterator
from importlib.metadata import version

import numpy as np
import torch

from benchmarks.bench import Bench, create_model
from benchmarks.measuring import seconds_each
from benchmarks.stepping import step_time, warm_ups
from benchmarks.table import Table, ratio
from tams import InputError


def tables(bench: Bench) -> Iterator[Table]:
    backbone, batch, steps = bench.sizes.default, bench.sizes.default_batch, bench.sizes.steps
    table = Table(
        "The `dann` step",
        f"{backbone}, {batch} + {batch} images, AdamW; steps timed: {steps}. "
        "skada is given ready arrays, while tams also augments its images.",
        ("Step", "Pairs/s", "Against skada"),
    )
    peer = _skada_seconds(bench)
    table.add(f"skada {version('skada')}, float32, every block trained", batch / peer, ratio(1))
    variants = {
        "float32, every block trained": (bench.precisions[0], {"frozen_share": 0.0}),
        f"{bench.hardware.precision}, default settings": (bench.hardware, {}),
    }
    for name, (hardware, given) in variants.items():
        step = step_time(bench, hardware, backbone, steps, method="dann", batch_size=batch, **given)
        table.add(f"tams, {name}", batch / step.seconds, ratio(peer / step.seconds))
    yield table


def _skada_seconds(bench: Bench) -> float:
    try:
        from skada.deep import DANN
    except ImportError:
        raise InputError("the dann section needs skada: pip install -e '.[benchmarks]'") from None

    backbone, batch = bench.sizes.default, bench.sizes.default_batch
    model = create_model(backbone)
    peer = DANN(
        model,
        layer_name="head_drop",  # its output is the features
        num_features=model.num_features,
        optimizer=torch.optim.AdamW,
        lr=1e-5,
        device=str(bench.device),
    ).initialize()
    inputs = {
        "X": np.random.default_rng(0).random((2 * batch, 3, backbone.size, backbone.size), np.float32),
        "sample_domain": np.array([1, -1] * batch),
    }
    labels = np.arange(2 * batch) % model.num_classes
    with warnings.catch_warnings(action="ignore"):  # skada's own use of torch
        return seconds_each(
            lambda: peer.train_step((inputs, labels)), bench.device, bench.sizes.steps, warm_ups(bench)
        )
