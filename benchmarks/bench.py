"""What the sections share: the device, its ceiling, and models and images made on first use."""

import json
import os
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import timm
import torch
from timm.models._hub import save_for_hf

from benchmarks import images
from benchmarks.measuring import seconds
from benchmarks.sizes import Backbone, Sizes
from tams.models.backbones import wrap
from tams.models.folder import CONFIG, SavedModel, model_folder, save_model
from tams.runtime.hardware import Hardware


def create_model(backbone: Backbone) -> torch.nn.Module:
    """Untrained: speed does not depend on the weights, and nothing has to be downloaded."""
    torch.manual_seed(0)
    model = timm.create_model(
        backbone.name, num_classes=len(images.CLASSES), img_size=backbone.size, **backbone.arguments
    )
    for name, parameter in model.named_parameters():
        if name.endswith("gamma"):  # DINOv2's layer scales start near zero, where every image looks the same
            parameter.data.fill_(1)
    # Like a trained head, this one leaves few close calls, which tams would repeat in float32.
    model.head.bias.data[0] = 3
    return model


@dataclass
class Bench:
    hardware: Hardware
    sizes: Sizes
    scratch: Path
    run: Path | None
    labelled: Path | None

    @property
    def device(self) -> torch.device:
        return self.hardware.device

    @property
    def precisions(self) -> list[Hardware]:
        """Float32, and then the device's own precision if it has another."""
        return list(dict.fromkeys([Hardware(self.device, bfloat16=False), self.hardware]))

    @cached_property
    def ceilings(self) -> dict[str, float]:
        """GFLOP/s of the fastest large matrix product, by precision."""

        def speed(side: int, precision: str) -> float:
            left, right, out = torch.randn(3, side, side, device=self.device, dtype=getattr(torch, precision))
            best = min(seconds(lambda: torch.mm(left, right, out=out), self.device) for _ in range(5))
            return 2 * side**3 / best / 1e9

        return {
            hardware.precision: max(speed(side, hardware.precision) for side in self.sizes.matrix_sides)
            for hardware in self.precisions
        }

    @cached_property
    def source(self) -> Path:
        return images.write_domain(self.scratch / "source", self.sizes.task_images, (400, 300), seed=0)

    @cached_property
    def target(self) -> Path:
        return images.write_domain(self.scratch / "target", self.sizes.task_images, (400, 300), seed=1)

    @cached_property
    def thumbnails(self) -> Path:
        return images.write_domain(self.scratch / "thumbnails", self.sizes.thumbnails, (128, 96), seed=2)

    @cached_property
    def model(self) -> Path:
        """A model folder, which stock timm loads too."""
        if self.run is not None:
            return model_folder(self.run)
        network = wrap(create_model(self.sizes.default), self.sizes.default.size)
        save_model(SavedModel(network, images.CLASSES), self.scratch / "model")
        return self.scratch / "model"

    @property
    def model_name(self) -> str:
        config = json.loads((self.model / CONFIG).read_bytes())
        return f"`{config['architecture']}` at {config['pretrained_cfg']['input_size'][-1]} px"

    def backbone_folder(self, backbone: Backbone) -> Path:
        folder = self.scratch / "backbones" / backbone.name
        save_for_hf(create_model(backbone), folder, safe_serialization=True)
        return folder

    def empty_cache(self) -> None:
        """Point tams at a new cache, so that neither the user's embeddings nor an earlier section's help."""
        os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=self.scratch)
