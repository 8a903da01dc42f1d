"""What a run has decided."""

from typing import Any

from tams.config.presets import REGIMES
from tams.config.settings import Regime, Settings


class Plan(Settings):
    """The settings with nothing left open: names and numbers, as `config.yaml` records them."""

    backbone: str
    image_size: int
    advisers: tuple[str, ...]
    regime: Regime
    steps: int
    lr: float
    source_share: float
    flip: bool
    colour: bool
    align: bool
    information_weight: float
    neighbours: int
    mask_ratio: float
    frozen_share: float

    @classmethod
    def of(cls, settings: Settings, regime: Regime, backbone: str, image_size: int, **decisions: Any) -> "Plan":
        """What was asked wins over `decisions`, and those over the regime. An open rate gets a stand-in."""
        usual = {"advisers": (), "colour": True, "align": False, "lr": 1.0}
        asked = {name: value for name, value in settings if value is not None}
        fixed = {"regime": regime, "backbone": backbone, "image_size": image_size}
        return cls.model_validate(usual | REGIMES[regime] | decisions | asked | fixed)

    @property
    def student(self) -> str:
        return f"{self.backbone}@{self.image_size}"
