"""Which patches the student may not see."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Mask(NamedTuple):
    """Patch indices, row by row. Every image hides the same number, which keeps shapes static."""

    hidden: Tensor
    visible: Tensor

    def flags(self) -> Tensor:
        """(images, patches), true where hidden."""
        shape = (len(self.hidden), self.hidden.shape[1] + self.visible.shape[1])
        return torch.zeros(shape, dtype=torch.bool, device=self.hidden.device).scatter(1, self.hidden, True)


def draw_masks(
    rng: np.random.Generator, images: int, grid: int, ratio: float, strategy: str = "random", cell: int = 1
) -> Mask:
    """Hide about `ratio` of a grid of patches, in cells of `cell` patches a side."""
    cell = min(cell, grid)
    cells = math.ceil(grid / cell)
    side = min(round(math.sqrt(ratio) * grid / cell), grid // cell)
    hidden_cells = side**2 if strategy == "square" else round(ratio * (grid / cell) ** 2)

    # Each strategy ranks the cells, and the lowest ranks are hidden.
    if strategy == "random":
        ranks = rng.random((images, cells, cells))
    elif strategy == "block":
        ranks = np.stack([_blocks(rng, cells, hidden_cells) for _ in range(images)])
    else:
        ranks = np.ones((images, cells, cells))
        for image, (top, left) in enumerate(rng.integers(0, grid // cell - side + 1, (images, 2))):
            ranks[image, top : top + side, left : left + side] = 0

    by_patch = ranks.repeat(cell, 1).repeat(cell, 2)[:, :grid, :grid].reshape(images, -1)
    order = torch.from_numpy(by_patch.argsort(1, kind="stable"))
    hidden = min(hidden_cells * cell**2, grid**2 - 1)
    return Mask(order[:, :hidden], order[:, hidden:])


def _blocks(rng: np.random.Generator, cells: int, wanted: int) -> np.ndarray:
    """Rank cells in the order that rectangles of random size and aspect cover them."""
    ranks = np.full((cells, cells), np.inf)
    covered = 0
    while covered < wanted:
        area = rng.uniform(min(4, wanted), max(wanted - covered, min(4, wanted)))
        aspect = math.exp(rng.uniform(math.log(0.3), -math.log(0.3)))
        height, width = (min(max(round(math.sqrt(area * a)), 1), cells) for a in (aspect, 1 / aspect))
        top, left = rng.integers(cells - height + 1), rng.integers(cells - width + 1)
        block = ranks[top : top + height, left : left + width]
        fresh = np.isinf(block)
        block[fresh] = covered + np.arange(fresh.sum())
        covered += int(fresh.sum())
    return ranks


def take(tokens: Tensor, indices: Tensor) -> Tensor:
    """From (images, tokens, width), each image's own `indices`."""
    return tokens.gather(1, indices[..., None].expand(-1, -1, tokens.shape[-1]))


def to_patches(images: Tensor, grid: int) -> Tensor:
    """(images, 3, size, size) as (images, patches, pixel values)."""
    side = images.shape[-1] // grid
    return (
        images.reshape(len(images), 3, grid, side, grid, side).permute(0, 2, 4, 1, 3, 5).flatten(3).flatten(1, 2)
    )
