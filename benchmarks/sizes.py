"""How much each section measures."""

from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Backbone:
    name: str
    size: int
    arguments: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"`{self.name}`{' (shrunk)' if self.arguments else ''} at {self.size} px"


TINY = Backbone("vit_tiny_patch16_224", 32, {"patch_size": 8, "embed_dim": 32, "depth": 2, "num_heads": 2})


@dataclass(frozen=True)
class Sizes:
    """The defaults suit two CPU cores."""

    paper: Backbone = Backbone("vit_base_patch16_224.augreg_in21k", 224)
    default: Backbone = Backbone("vit_small_patch14_reg4_dinov2.lvd142m", 168)
    small: Backbone = Backbone(default.name, 70)
    paper_batch: int = 8
    default_batch: int = 16
    paper_steps: int = 1
    steps: int = 3
    compiled: bool = False
    matrix_sides: tuple[int, ...] = (1024, 2048, 3072)
    task_images: int = 192  # in each domain
    adapt_steps: int = 10
    check_steps: int = 60
    thumbnails: int = 2000
    photographs: int = 200
    photograph_size: tuple[int, int] = (4000, 3000)
    export_images: int = 48
    scale_images: tuple[int, int] = (20_000, 200_000)
    repeats: int = 3  # of whatever takes a second or so


CPU = Sizes()
GPU = Sizes(
    paper=replace(CPU.paper, size=256),
    paper_batch=32,
    paper_steps=20,
    steps=20,
    compiled=True,
    matrix_sides=(8192,),
    task_images=2000,
    adapt_steps=120,
    thumbnails=10_000,
    photographs=400,
)
SMOKE = Sizes(
    paper=TINY,
    default=TINY,
    small=TINY,
    paper_batch=4,
    default_batch=4,
    steps=2,
    matrix_sides=(256,),
    task_images=32,
    adapt_steps=2,
    check_steps=20,
    thumbnails=20,
    photographs=4,
    photograph_size=(400, 300),
    export_images=16,
    scale_images=(40, 80),
    repeats=1,
)
