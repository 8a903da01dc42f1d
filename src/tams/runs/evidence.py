"""What a run keeps so that it can be explained later, without training again."""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from torch import Tensor

from tams.runtime.errors import InputError
from tams.runtime.files import write_text
from tams.runtime.intensity import Intensity, intensity_from_json
from tams.runtime.tensor_files import load_tensors, save_tensors, section

# Features and both sets of probabilities are kept for this many images of each domain.
MOST_IMAGES = 2000


@dataclass
class Evidence:
    """`before` is the source-only model (with --init, the initial one), and `after` the model that was kept.

    Target rows follow `target_names`; tensors with fewer rows hold the first ones, a random sample.
    """

    target_names: list[str]
    target_paths: list[str | None]  # absolute; None for images that were given in memory
    target_digests: list[str]
    source_paths: list[str | None]
    source_counts: list[int]  # images of each class in the whole source

    labels: Tensor  # the kept model's class for every target image
    confidences: Tensor
    probabilities_before: Tensor
    probabilities_after: Tensor
    target_before: Tensor  # features
    target_after: Tensor
    source_before: Tensor
    source_after: Tensor
    source_labels: Tensor
    head_before: dict[str, Tensor]  # `weight` and `bias` on the pretrained backbone
    candidates: dict[str, Tensor]  # every candidate's class for the first target images
    aids: dict[str, Tensor]  # whichever of `mask_token`, `patch_discriminator.*`, `decoder.*` were trained
    source_scales: list[Any] = field(default_factory=list)  # each row's intensity, as JSON; older runs have none

    def source_scale(self, row: int, otherwise: Intensity) -> Intensity:
        """The scale that the run read a source image on. `otherwise` serves a run that recorded none."""
        return intensity_from_json(self.source_scales[row]) if self.source_scales else otherwise

    def save(self, folder: Path) -> None:
        lists: dict[str, Any] = {}
        tensors: dict[str, Tensor] = {}
        for name, value in vars(self).items():
            if isinstance(value, Tensor):
                tensors[name] = value
            elif isinstance(value, dict):
                tensors |= {f"{name}.{key}": tensor for key, tensor in value.items()}
            else:
                lists[name] = value
        save_tensors(folder / "tensors.safetensors", tensors)
        write_text(folder / "images.json", json.dumps(lists))

    @classmethod
    def load(cls, folder: Path) -> "Evidence":
        tensors = load_tensors(folder / "tensors.safetensors")
        try:
            saved = json.loads((folder / "images.json").read_bytes()) | tensors
            saved |= {name: section(tensors, f"{name}.") for name in ("head_before", "candidates", "aids")}
            return cls(**{part.name: saved[part.name] for part in fields(cls) if part.name in saved})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder} is missing or damaged ({error}).") from None
