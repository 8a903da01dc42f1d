"""A trainer's whole state as one safetensors file, written atomically."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from tams.errors import InputError, TamsError
from tams.files import replacing
from tams.training.loop import Trainer


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    # Copies, because safetensors refuses tensors that share memory, as those of a shared module do.
    own = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    try:
        with replacing(path) as scratch:
            save_file(own, scratch)
    except SafetensorError as error:
        raise TamsError(
            f"Cannot write {path}: {error}. Make room, then repeat the command with --resume."
        ) from None


def load_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} is missing or damaged ({error}).") from None


def section(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def save_checkpoint(trainer: Trainer, path: Path) -> None:
    """Schedules, random draws and the place in the data all follow from the step."""
    tensors = {"step": torch.tensor(trainer.step), **trainer.modules().state_dict(prefix="modules.")}
    for index, state in trainer.optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": value for name, value in state.items()}
    save_tensors(path, tensors)


def restore_checkpoint(trainer: Trainer, path: Path) -> None:
    tensors = load_tensors(path)
    try:
        trainer.modules().load_state_dict(section(tensors, "modules."))
        states: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, value in section(tensors, "optimiser.").items():
            index, name = key.split(".")
            states[int(index)][name] = value.clone()
        trainer.optimiser.load_state_dict(trainer.optimiser.state_dict() | {"state": states})
        trainer.step = int(tensors["step"])
    except (KeyError, ValueError, RuntimeError):
        raise InputError(f"{path} does not fit this run. Delete it to train again from the start.") from None
