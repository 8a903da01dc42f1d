"""The presets, what each may spend, and the settings of each training regime."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tams.config.settings import Settings

PRESETS: dict[str, dict[str, Any]] = {
    "quick": {},
    "best": {"max_images": 60_000},
    "paper": {
        "backbone": "vit_base_patch16_224.augreg_in21k",
        "image_size": 256,
        "steps": 5000,
        "batch_size": 32,
        "lr": 0.03,
        "regime": "light",
        "source_share": 0.0,
        "flip": True,
        "colour": True,
        "align": False,
        "head": "zero",
        "advisers": (),
        "class_mix": "uniform",
        "choose": False,
        "max_images": None,
        "attention": "cross",
        "target_view": "whole",
        "adversarial_weight": 0.1,
        "distillation_weight": 0.1,
        "reconstruction_weight": 0.1,
        "patch_weight": 0.01,
        "information_weight": 0.1,
        "ema": 0.99,
        "neighbours": 0,
        "mask_ratio": 0.4,
        "mask_tokens": "first",
        "mask_source": False,
        "optimiser": "sgd",
        "backbone_rate": 0.1,
        "term_rate": 0.1,
        "frozen_share": 0.0,
    },
}

# What a regime gives the settings that are still open. `steps` is the most that `quick` takes.
_LIGHT = {
    "steps": 45,
    "source_share": 0.0,
    "flip": True,
    "frozen_share": 0.5,
    "mask_ratio": 0.4,
    "neighbours": 8,
    "information_weight": 0.5,
}
REGIMES: dict[str, dict[str, Any]] = {
    "frozen": _LIGHT | {"steps": 0},
    "light": _LIGHT,
    # Frozen neighbours and the class prior that they suggest are just what cannot be trusted here.
    "full": {
        "steps": 210,
        "source_share": 1 / 3,
        "flip": False,  # in a few passes mirroring adds little, and it ruins text and other handed things
        "frozen_share": 0.0,
        "mask_ratio": 0.3,
        "neighbours": 0,
        "information_weight": 0.0,
    },
}


class Backbone(NamedTuple):
    name: str
    gflop_at_224: float
    size: int = 224

    def at(self, size: int) -> "Backbone":
        return self._replace(size=size)

    @property
    def spec(self) -> str:
        return f"{self.name}@{self.size}"

    @property
    def gflop(self) -> float:
        return self.gflop_at_224 * (self.size / 224) ** 2


class Tier(NamedTuple):
    """The backbone to train, and a frozen one of another family, whose mistakes differ."""

    student: Backbone
    adviser: Backbone | None = None


class Allowance(NamedTuple):
    gflop: float  # on a CPU in float32
    tiers: list[Tier]  # a run takes the first that it can afford
    steps_factor: int
    advised_images: int | None = None  # of the target; None for every image of both domains


DINO_S = Backbone("vit_small_patch14_reg4_dinov2.lvd142m", 11.6, 168)
DINO_B = Backbone("vit_base_patch14_reg4_dinov2.lvd142m", 44.0, 168)
VIT_B = Backbone("vit_base_patch16_224.augreg_in21k", 33.0)
VIT_S = Backbone("vit_small_patch16_224.augreg_in21k", 8.4)
_TIERS = [
    Tier(DINO_S, VIT_B.at(160)),
    Tier(DINO_S, VIT_S.at(160)),
    Tier(DINO_S),
    Tier(DINO_S.at(112)),
    Tier(DINO_S.at(70)),
]
ALLOWANCES = {
    "quick": Allowance(100_000, _TIERS, 1, advised_images=1000),
    "best": Allowance(600_000, [Tier(DINO_B, VIT_B), *_TIERS], 2),
    "paper": Allowance(float("inf"), _TIERS, 1),
}


def usual_preset(device_type: str) -> str:
    return "quick" if device_type == "cpu" else "best"


def with_preset(given: Mapping[str, Any], default_preset: str = "quick") -> Settings:
    preset = given.get("preset") or default_preset
    return Settings(**{**PRESETS[preset], **given, "preset": preset})
