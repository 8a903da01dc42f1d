"""A timm classifier that tams did not save: a folder, a hub name, a bare state dict, or a module in memory."""

import copy
import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import timm
import torch
from timm.models import load_state_dict
from timm.models._hub import save_for_hf
from torch import Tensor, nn

from tams.models.backbones import first_line, pretrained_model, sized_network
from tams.models.folder import CARD, CONFIG, WEIGHTS, SavedModel
from tams.runtime.errors import InputError
from tams.runtime.files import cache_folder, user_path
from tams.runtime.intensity import Scale
from tams.runtime.tensor_files import save_tensors

WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt", ".tar")
_USE_PREDICTIONS = "Any other model comes in through its predictions, as --teacher FILE.csv."


def is_state_dict(name: str) -> bool:
    return name.lower().endswith(WEIGHT_SUFFIXES) and not user_path(name).is_dir()


def is_foreign(name: str) -> bool:
    path = user_path(name.removeprefix("local-dir:"))
    if path.is_dir():
        return (path / CONFIG).is_file() and not (path / CARD).is_file()
    return is_state_dict(name) or name.startswith("hf-hub:") or timm.is_model(name)


def load_foreign(
    name: str, architecture: str | None, size: int | None, classes: Sequence[str] | None
) -> SavedModel:
    """`classes` win over those that the model names. With neither, it has none."""
    model = _from_state_dict(name, architecture, size) if is_state_dict(name) else pretrained_model(name)
    if not isinstance(head := model.get_classifier(), nn.Linear):
        raise InputError(f"The model in {name} does not end in one linear layer. {_USE_PREDICTIONS}")
    if classes is None:
        classes = _own_classes(model, head.out_features)
    elif len(classes) != head.out_features:
        raise InputError(
            f"The model in {name} has {head.out_features} outputs, and --classes names {len(classes)}."
        )
    if len(set(classes)) < len(classes):
        raise InputError(f"Two outputs of {name} have the same class name. Name each one with --classes.")
    network = sized_network(model, name, size or model.pretrained_cfg["input_size"][-1])
    return SavedModel(network, list(classes), intensity=_intensity(name))


def stored(model: nn.Module | Mapping[str, Tensor]) -> Path:
    """A copy in the cache, named by its contents, so that a run can record it, resume from it and report on it."""
    (home := cache_folder() / "models").mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=home) as scratch:
        folder = Path(scratch, "model")
        if isinstance(model, Mapping):
            if not all(isinstance(value, Tensor) for value in model.values()):
                raise InputError("The dict holds more than weights. Give the model's state_dict() alone.")
            save_tensors(folder / WEIGHTS, model)
        else:
            _save_module(model, folder)
        place = home / hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.iterdir())))).hexdigest()[:32]
        with suppress(OSError):  # it is there already
            folder.rename(place)
    return place / WEIGHTS if isinstance(model, Mapping) else place


def _save_module(module: Any, folder: Path) -> None:
    if not hasattr(module, "pretrained_cfg"):
        raise InputError(f"A {type(module).__name__} is not a timm model. {_USE_PREDICTIONS}")
    model = copy.deepcopy(module).cpu().float().eval()
    # People replace the last layer by hand, and timm does not notice.
    model.num_classes = getattr(model.get_classifier(), "out_features", model.num_classes)
    names = {"label_names": _own_classes(model, model.num_classes)}
    try:
        save_for_hf(model, str(folder), model_config=names, safe_serialization=True)
        rebuilt: Any = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
        images = torch.rand(1, *rebuilt.pretrained_cfg["input_size"], generator=torch.Generator().manual_seed(0))
        with torch.no_grad():
            torch.testing.assert_close(rebuilt(images), model(images), rtol=1e-3, atol=1e-3)
    except (AssertionError, RuntimeError, TypeError, ValueError):
        raise InputError(
            f"This {type(module).__name__} has changes that timm cannot rebuild. {_USE_PREDICTIONS}"
        ) from None


def _from_state_dict(name: str, architecture: str | None, size: int | None) -> Any:
    if not (file := user_path(name)).is_file():
        raise InputError(f"{name} does not exist. Give a run, a timm folder or a file of weights.")
    if architecture is None or not timm.is_model(architecture):
        raise InputError(f"{name} holds only weights. Name their timm architecture, as in --backbone resnet18.")
    try:
        weights = load_state_dict(str(file), weights_only=True)
    except Exception:  # torch, pickle, zipfile and safetensors share no base class
        raise InputError(
            f"{name} is damaged, or holds more than weights, and so is not opened. "
            "Save it with torch.save(model.state_dict(), FILE)."
        ) from None
    model: Any = timm.create_model(architecture)
    try:
        model.reset_classifier(len(weights[f"{model.pretrained_cfg['classifier']}.weight"]))
        if size and hasattr(model, "set_input_size"):
            model.set_input_size(img_size=(size, size))
        model.load_state_dict(weights)
    except (KeyError, RuntimeError, TypeError) as error:
        cause = f"they lack {error}" if isinstance(error, KeyError) else first_line(str(error).partition("\n")[2])
        raise InputError(
            f"The weights in {name} do not fit {architecture}: {cause}\nCheck --backbone and --image-size. "
            + _USE_PREDICTIONS
        ) from None
    return model


def _own_classes(model: Any, outputs: int) -> list[str]:
    names = model.pretrained_cfg.get("label_names") or []
    if isinstance(names, Mapping):
        names = [names[key] for key in sorted(names, key=int)]
    return list(map(str, names)) if len(names) == outputs else []


def _intensity(name: str) -> Scale | None:
    """Our own export of a model for 16-bit images says how they are scaled."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        black, white = json.loads((user_path(name) / CONFIG).read_bytes())["intensity_range"]
        return Scale(float(black), float(white), is_float=white <= 1 or bool(black % 1 or white % 1))
    return None
