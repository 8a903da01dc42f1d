"""The `model/` folder: what stock timm reads, and beside it `tams.json`."""

import hashlib
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.models._hub import save_for_hf
from torch import Tensor

from tams.models.backbones import library_of, wrap
from tams.models.network import Network
from tams.models.transformer import Transformer
from tams.runtime.errors import InputError, TamsError
from tams.runtime.files import user_path, write_text
from tams.runtime.formats import MODEL_FORMAT, check_version
from tams.runtime.intensity import FORMAT_1, Intensity, Scale, intensity_as_json, intensity_from_json
from tams.runtime.tensor_files import save_tensors

CARD, CONFIG, WEIGHTS, GATE = "tams.json", "config.json", "model.safetensors", "gate.safetensors"
REFERENCE = "reference.safetensors"


class Reference(NamedTuple):
    """What `check` compares new images with."""

    features: Tensor  # of a random sample of the target
    accuracy: tuple[float, float, float]  # the run's estimate, and the ends of its range


@dataclass
class SavedModel:
    network: Network
    classes: list[str]
    labelled_digests: frozenset[str] = frozenset()  # target images whose labels it was trained on
    intensity: Intensity = None
    source_digests: frozenset[str] = frozenset()  # each a `short_digest`
    reference: Reference | None = None

    def keep_only(self, classes: list[str]) -> None:
        rows, head = [*map(self.classes.index, classes)], self.network.head
        self.network.set_head(head.weight.data[rows], head.bias.data[rows])
        self.classes = classes


def short_digest(digest: str) -> str:
    """Enough to recognise an image, at a quarter of the size."""
    return digest[:16]


def save_model(saved: SavedModel, folder: Path) -> None:
    network, size = saved.network, saved.network.image_size
    scale = {"intensity_range": saved.intensity[:2]} if isinstance(saved.intensity, Scale) else {}
    try:
        save_for_hf(
            network.model,
            str(folder),
            model_config={"label_names": saved.classes} | scale,
            model_args={"img_size": size} if hasattr(network.model, "set_input_size") else None,
            data_config={
                "input_size": (3, size, size),
                "interpolation": "bicubic",
                "crop_pct": 1.0,
                "crop_mode": "squash",
            },
            safe_serialization=True,
        )
    except SafetensorError as error:
        raise TamsError(f"Cannot write {folder / WEIGHTS}: {error}. Make room, then add --resume.") from None
    shutil.copymode(folder / CONFIG, folder / WEIGHTS)  # safetensors lets only the owner read
    files = [CONFIG, WEIGHTS]
    if isinstance(network, Transformer) and network.gated and network.patch_discriminator is not None:
        save_tensors(folder / GATE, network.patch_discriminator.state_dict())
        files.append(GATE)
    if saved.reference is not None:
        features, accuracy = saved.reference
        save_tensors(folder / REFERENCE, {"features": features.half(), "accuracy": torch.tensor(accuracy)})
        files.append(REFERENCE)
    card = {
        "format_version": MODEL_FORMAT,
        "classes": saved.classes,
        "image_size": size,
        "labelled_digests": sorted(saved.labelled_digests),
        "intensity": intensity_as_json(saved.intensity),
        "source_digests": sorted(saved.source_digests),
        "sha256": {name: _digest(folder / name) for name in files},
    }
    write_text(folder / CARD, json.dumps(card, indent=1))


def model_folder(run_or_model: str | os.PathLike[str]) -> Path:
    given = user_path(run_or_model)
    for folder in (given / "model", given):
        if (folder / CARD).is_file():
            return folder
    if (given / CONFIG).is_file():
        raise InputError(
            f"{run_or_model} is not a run or model folder: it holds a {library_of(given)} model, with no {CARD}. "
            "Give the folder that `tams adapt` wrote."
        )
    unfinished = (given / "run.json").is_file()
    raise InputError(
        f"The run {run_or_model} has no model yet. Repeat its command with --resume."
        if unfinished
        else f"{run_or_model} is not a run or model folder: there is no {CARD} in it."
    )


def load_model(run_or_model: str | os.PathLike[str]) -> SavedModel:
    """Reads JSON and safetensors only, and needs no network."""
    folder = model_folder(run_or_model)
    try:
        card = json.loads((folder / CARD).read_bytes())
        check_version(card["format_version"], MODEL_FORMAT, folder)
        # Only `check` needs the reference, so it may have been left behind.
        has_reference = REFERENCE in card["sha256"] and (folder / REFERENCE).exists()
        for name in [CONFIG, WEIGHTS] + [GATE] * (GATE in card["sha256"]) + [REFERENCE] * has_reference:
            if _digest(folder / name) != card["sha256"][name]:
                raise ValueError(f"{name} has changed since it was saved")
        model: Any = timm.create_model(f"local-dir:{folder}", pretrained=False)
        model.load_state_dict(load_file(folder / WEIGHTS))
        if card["image_size"] != model.pretrained_cfg["input_size"][-1]:
            raise ValueError(f"{CARD} and {CONFIG} give different image sizes")
        network = wrap(model, int(card["image_size"]))
        if card["classes"] != network.model.pretrained_cfg["label_names"]:
            raise ValueError(f"{CARD} and {CONFIG} name different classes")
        if GATE in card["sha256"] and isinstance(network, Transformer):
            network.add_patch_discriminator(gated=True).load_state_dict(load_file(folder / GATE))
        if card["format_version"] == 1:
            card |= {"intensity": FORMAT_1, "source_digests": []}
        labelled, source = frozenset(card["labelled_digests"]), frozenset(card["source_digests"])
        intensity = intensity_from_json(card["intensity"])
        reference = _load_reference(folder / REFERENCE) if has_reference else None
        return SavedModel(network.eval(), card["classes"], labelled, intensity, source, reference)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"The model in {folder} is damaged ({error}). Copy it again.") from None


def _load_reference(path: Path) -> Reference:
    saved = load_file(path)
    return Reference(saved["features"].float(), tuple(saved["accuracy"].tolist()))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
