"""From a backbone's name to a network with a fresh head."""

import logging
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError
from torch import nn

from tams.models.network import Network
from tams.models.transformer import Transformer
from tams.runtime.console import say
from tams.runtime.errors import InputError, TamsError
from tams.runtime.files import is_lock_failure, user_path

USUAL_SIZE, LARGEST_SIZE = 224, 1024
_NOT_TIMM = "A backbone has to be in timm's format; most have a copy under huggingface.co/timm."
_SIZE_ERRORS = (AssertionError, RuntimeError, ValueError)


def wrap(model: Any, image_size: int) -> Network:
    return (Transformer if Transformer.supports(model) else Network)(model, image_size)


def create_network(name: str, classes: int, image_size: int | None = None, or_own_size: bool = False) -> Network:
    """A pretrained backbone whose head is zero. The size is rounded to whole patches.

    Some families work at one size only. They take it if no size is given, or with `or_own_size`.
    """
    model = pretrained_model(name, classes)
    if not isinstance(head := model.get_classifier(), nn.Linear) or head.out_features != classes:
        raise InputError(f"The backbone {name} does not end in one linear layer. Choose a ViT, DINOv2 or ResNet.")
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    return sized_network(model, name, image_size, or_own_size)


def sized_network(model: Any, name: str, image_size: int | None, or_own_size: bool = False) -> Network:
    own_size = model.pretrained_cfg["input_size"][-1]
    size = image_size or min(own_size, USUAL_SIZE)
    try:
        try:
            return _at_size(model, size)
        except _SIZE_ERRORS:
            if size == own_size or (image_size and not or_own_size):
                raise
            return _at_size(model, size := own_size)
    except _SIZE_ERRORS as error:
        remedy = "" if size == own_size else f" It was made for {own_size}; drop --image-size."
        cause = first_line(error).rstrip(".")
        raise InputError(f"The backbone {name} cannot be used at {size} pixels: {cause}.{remedy}") from None


def library_of(folder: Path) -> str:
    """Which library wrote a folder's config.json."""
    config = (folder / "config.json").read_bytes()
    return "transformers" if b'"model_type"' in config and b'"architecture"' not in config else "timm"


def _at_size(model: Any, size: int) -> Network:
    if patch := getattr(getattr(model, "patch_embed", None), "patch_size", None):
        side = patch if isinstance(patch, int) else patch[0]
        size = max(min(round(size / side), LARGEST_SIZE // side), 2) * side
    if hasattr(model, "set_input_size"):
        model.set_input_size(img_size=(size, size))
    network = wrap(model.eval(), size)
    _check_same_as_timm(network)
    return network


def pretrained_model(name: str, classes: int | None = None) -> Any:
    """Without `classes` it is someone's classifier: it keeps its head, and may be in PyTorch's own format."""
    folder = user_path(name.removeprefix("local-dir:"))
    if (folder / "config.json").is_file():
        if library_of(folder) == "transformers":
            raise InputError(f"{folder} holds a transformers model. {_NOT_TIMM}")
        # timm would otherwise fall back on a pickle.
        if classes is not None and not (folder / "model.safetensors").is_file():
            raise InputError(f"The backbone folder {folder} has no model.safetensors.")
        source = f"local-dir:{folder}"
    elif name.startswith("hf-hub:") or timm.is_model(name):
        source = name
    else:
        raise InputError(
            f"{name!r} is neither a timm model nor a folder with a config.json. "
            "Try vit_small_patch16_224.augreg_in21k, hf-hub:OWNER/NAME or a folder that timm saved."
        )
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        if timm.is_model(source):
            _announce_download(source)
        return timm.create_model(source, pretrained=True, num_classes=classes)
    except Exception as error:  # The hub, HTTP clients, safetensors and timm share no base class.
        raise _explained(error, name) from None


def _announce_download(name: str) -> None:
    config = timm.get_pretrained_cfg(name)
    if config and config.hf_hub_id and not try_to_load_from_cache(config.hf_hub_id, "model.safetensors"):
        with torch.device("meta"):
            megabytes = sum(weight.nbytes for weight in timm.create_model(name).parameters()) / 1e6
        say(f"Downloading {name}, once: {megabytes:,.0f} MB")


def _explained(error: BaseException, name: str) -> TamsError:
    """The hub's client often wraps the cause in an error about the connection."""
    cause: BaseException | None = error
    while cause is not None:
        status = getattr(getattr(cause, "response", None), "status_code", 0)
        if isinstance(cause, GatedRepoError):
            return InputError(
                f"The backbone {name} is in a gated repository. Accept its terms on huggingface.co, then log in "
                "with `hf auth login` or set HF_TOKEN."
            )
        if isinstance(cause, RepositoryNotFoundError):
            return InputError(
                f"The hub has no backbone {name}, or it is private. Check the name, or set HF_TOKEN."
            )
        if status == 429 or status >= 500:
            return TamsError(
                f"The hub is busy (HTTP {status}) and did not send {name}. Try again in a few minutes; "
                "HF_TOKEN raises the rate limit."
            )
        if is_lock_failure(cause):
            return TamsError(
                f"Cannot download {name}: the cache cannot be locked, as happens on network file systems. "
                "Set HF_HOME to a folder on a local disk."
            )
        if isinstance(cause, KeyError) and cause.args == ("architecture",):
            return InputError(f"{name} is not a timm model; it may be one for transformers. {_NOT_TIMM}")
        cause = cause.__cause__
    return InputError(
        f"Cannot load the backbone {name}: {first_line(error)}\nWithout a network, copy its config.json "
        "and model.safetensors from huggingface.co/timm into a folder, and pass --backbone FOLDER."
    )


@torch.no_grad()
def _check_same_as_timm(network: Network) -> None:
    """What is saved is the timm model, so it has to compute what was trained."""
    size = network.image_size
    images = torch.linspace(0, 1, 3 * size * size).view(1, 3, size, size)
    seen: list[torch.Tensor] = []
    with network.head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        network.model(network.normalise(images))
        network(images)
    if (
        len(seen) != 2
        or seen[0].shape != seen[1].shape
        or not torch.allclose(seen[0], seen[1], rtol=1e-2, atol=1e-3)
    ):
        raise ValueError("its family is not supported")


def first_line(error: object) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]
