"""One ONNX file that goes from pixels to probabilities. Importing this needs the `onnx` extra."""

import io
import json
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxscript import ir
from PIL import Image
from torch import Tensor, nn

from tams.data.unknown import unknown_position
from tams.export.int8 import quantise
from tams.models.folder import SavedModel
from tams.models.network import Network
from tams.runtime.errors import InputError
from tams.runtime.intensity import Scale

INPUT, OUTPUTS = "images", ("probabilities", "features")
LARGEST_FILE = 2**31  # protobuf's limit
PREPROCESSING = (
    "Turn the image upright by its EXIF tag, put it on white if it is transparent, convert it to 8-bit RGB, "
    "resize it whole to image_size x image_size with Pillow's bicubic filter, and divide by 255. The input is "
    "float32 (batch, 3, image_size, image_size). Do not normalise: the model does."
)
SCALING = (
    "If the image is 16-bit or float, first map intensity_range linearly onto 0 to 255, clip and round; "
    "do not scale it by its own values. "
)
# Odd, and unlike the traced size, so that every check also shows the batch to be dynamic.
CHECK_BATCH = 5


class _Served(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        encoding = self.network(images)
        return encoding.logits.softmax(1), encoding.features


def write(saved: SavedModel, out: Path, int8: bool) -> None:
    if sum(parameter.nbytes for parameter in saved.network.parameters()) / (4 if int8 else 1) >= LARGEST_FILE:
        raise InputError("This model is over 2 GB, which one ONNX file cannot hold. Use --int8 or --format timm.")
    model = _trace(saved.network)
    if int8:
        quantise(model)
    # torch's notes hold stack traces, and so the paths of this machine.
    model.graph.metadata_props.clear()
    for node in model.graph.all_nodes():
        node.metadata_props.clear()
    model.metadata_props.update(
        classes=json.dumps(saved.classes), image_size=str(saved.network.image_size), preprocessing=PREPROCESSING
    )
    if (position := unknown_position(saved.classes)) is not None:
        model.metadata_props.update(unknown_index=str(position))
    if isinstance(scale := saved.intensity, Scale):
        model.metadata_props.update(intensity_range=json.dumps(scale[:2]), preprocessing=SCALING + PREPROCESSING)
    ir.save(model, out, format="protobuf")


def open_session(path: Path) -> onnxruntime.InferenceSession:
    """On the CPU, with as many threads as torch may use."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def probabilities(session: onnxruntime.InferenceSession, images: Sequence[Image.Image]) -> np.ndarray:
    """What a service gets by following the file's metadata."""
    size = int(session.get_modelmeta().custom_metadata_map["image_size"])
    pixels = np.stack([np.asarray(image.resize((size, size), Image.Resampling.BICUBIC)) for image in images])
    batches = np.split(pixels.transpose(0, 3, 1, 2), range(CHECK_BATCH, len(pixels), CHECK_BATCH))
    return np.concatenate([session.run(None, {INPUT: batch / np.float32(255)})[0] for batch in batches])


def _trace(network: Network) -> ir.Model:
    example = (torch.zeros(2, 3, network.image_size, network.image_size),)
    try:
        with _quietly():
            # Strict, because only that tracer keeps `len(batch)` symbolic; the other fixes the batch size.
            traced = torch.export.export(
                _Served(network).eval(), example, dynamic_shapes=({0: torch.export.Dim.DYNAMIC},), strict=True
            )
            program = torch.onnx.export(
                traced,
                dynamo=True,
                dynamic_shapes=({0: "batch"},),
                input_names=[INPUT],
                output_names=OUTPUTS,
                verbose=False,
            )
    except RuntimeError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise InputError(f"PyTorch cannot turn this backbone into ONNX ({cause}). Use --format timm.") from error
    assert program is not None
    return program.model


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns about its own internals, which a user can do nothing about."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):  # onnxscript 0.6 prints
            yield
    finally:
        logger.setLevel(level)
