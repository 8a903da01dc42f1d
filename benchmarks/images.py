"""Generated JPEG files that cost as much to decode as real ones."""

from pathlib import Path

import numpy as np
from PIL import Image

CLASSES = ["a", "b", "c", "d"]
DISTINCT_PHOTOGRAPHS = 4


def write_domain(folder: Path, count: int, size: tuple[int, int], seed: int) -> Path:
    """Class folders of distinct images. A class is a tint."""
    rng = np.random.default_rng(seed)
    for name in CLASSES:
        (folder / name).mkdir(parents=True)
    for index in range(count):
        label = index % len(CLASSES)
        blotches = rng.integers(0, 160, (6, 8, 3), np.uint8)
        blotches[..., label:][..., :1] += 90
        _with_grain(blotches, size, rng).save(folder / CLASSES[label] / f"{index}.jpg", quality=90)
    return folder


def write_photographs(folder: Path, count: int, size: tuple[int, int]) -> Path:
    """A few files with a camera's detail and noise, and links to them."""
    rng = np.random.default_rng(0)
    folder.mkdir()
    for index in range(count):
        path = folder / f"{index}.jpg"
        if index < DISTINCT_PHOTOGRAPHS:
            detail = rng.integers(0, 240, (size[1] // 32, size[0] // 32, 3), np.uint8)
            _with_grain(detail, size, rng).save(path, quality=90)
        else:
            path.hardlink_to(folder / f"{index % DISTINCT_PHOTOGRAPHS}.jpg")
    return folder


def files_in(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.jpg"))


def _with_grain(pixels: np.ndarray, size: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    smooth = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))
    return Image.fromarray(smooth.clip(max=240) + rng.integers(0, 16, (*smooth.shape[:2], 1), np.uint8))
