"""Running a network over many images: decoding overlaps compute, and processes share the work."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tams.models.network import Network
from tams.runtime import processes
from tams.runtime.console import track
from tams.runtime.hardware import Hardware, to_device
from tams.runtime.prefetch import prefetched

# Half precision can swap two classes whose probabilities are closer than this.
CLOSE_CALL = 0.1

ReadPixels = Callable[[Any], np.ndarray]


def to_images(pixels: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Bytes (images, size, size, 3) as floats (images, 3, size, size) in 0..1 on the device."""
    return to_device(torch.as_tensor(pixels), device).permute(0, 3, 1, 2).contiguous() / 255


@torch.no_grad()
def features_of(network: Network, pixels: np.ndarray, hardware: Hardware) -> Tensor:
    with hardware.autocast():
        return network.eval()(to_images(pixels, hardware.device)).features.cpu()


def feature_batches(
    network: Network, read: ReadPixels, indices: Sequence[int], hardware: Hardware, description: str
) -> Iterator[tuple[Sequence[int], Tensor]]:
    """This process's share of `indices`, a batch at a time."""
    size = batch_size(network, hardware)
    batches = [indices[start : start + size] for start in range(0, len(indices), size)]
    ours = batches[processes.rank() :: processes.count()]
    for batch, pixels in track(zip(ours, prefetched(read, ours), strict=True), description, len(ours)):
        yield batch, features_of(network, pixels, hardware)


def all_features(
    network: Network, read: ReadPixels, indices: Sequence[int], hardware: Hardware, description: str
) -> Tensor:
    """A row for each of `indices`, in every process."""
    features = torch.zeros(len(indices), network.width)
    for rows, batch in feature_batches(
        network, lambda rows: read([indices[row] for row in rows]), range(len(indices)), hardware, description
    ):
        features[list(rows)] = batch
    return processes.add_up(features)


@torch.no_grad()
def probabilities_of(network: Network, features: Tensor, read: ReadPixels, hardware: Hardware) -> Tensor:
    """Close calls are repeated in float32, so a label does not depend on the device's precision."""
    probabilities = network.classify(features.to(hardware.device)).softmax(1).cpu()
    if hardware.bfloat16:
        first, second = probabilities.topk(2).values.T
        if close := (first - second < CLOSE_CALL * first).nonzero()[:, 0].tolist():
            exact = Hardware(hardware.device, bfloat16=False)
            size = batch_size(network, hardware)
            for start in range(0, len(close), size):
                rows = close[start : start + size]
                probabilities[rows] = probabilities_of(
                    network, features_of(network, read(rows), exact), read, exact
                )
    return probabilities


def batch_size(network: Network, hardware: Hardware) -> int:
    """On a CPU, small batches stay in the cache; a GPU wants large ones."""
    tokens = 1600 if hardware.device.type == "cpu" else 25_000
    return min(max(tokens // network.grid**2, 1), 256)
