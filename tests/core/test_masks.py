"""Masks of every strategy and cell size, on even and odd grids."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from tams.models.masks import draw_masks, to_patches

STRATEGIES = ["random", "block", "square"]


def pictures(grid, ratio, strategy, cell, images=16):
    mask = draw_masks(np.random.default_rng(0), images, grid, ratio, strategy, cell)
    assert (torch.cat(list(mask), 1).sort().values == torch.arange(grid**2)).all()
    return mask.flags().view(images, grid, grid).numpy()


@pytest.mark.parametrize("cell", [1, 2])
@pytest.mark.parametrize("strategy", STRATEGIES)
class TestEveryMask:
    @pytest.mark.parametrize("grid", [7, 9, 14, 16])
    def test_hides_about_the_ratio_and_differs_between_images(self, grid, strategy, cell):
        masks = pictures(grid, 0.4, strategy, cell)
        assert len(set(masks.sum((1, 2)))) == 1
        assert masks.mean() == pytest.approx(0.4, abs=0.1 if strategy == "square" else 0.03)
        assert len(np.unique(masks, axis=0)) > 3

    def test_is_made_of_whole_cells(self, strategy, cell):
        masks = pictures(14, 0.4, strategy, cell)
        assert (masks == masks[:, ::cell, ::cell].repeat(cell, 1).repeat(cell, 2)).all()

    def test_leaves_a_patch_however_small_the_grid(self, strategy, cell):
        for grid in (1, 2, 3, 5):
            assert not pictures(grid, 0.999, strategy, cell).all((1, 2)).any()
            assert not pictures(grid, 0, strategy, cell).any()


@pytest.mark.parametrize("cell", [1, 2])
@pytest.mark.parametrize("grid", [7, 14])
def test_a_square_is_one_filled_square(grid, cell):
    for mask in pictures(grid, 0.4, "square", cell):
        (box,) = ndimage.find_objects(mask.astype(int))
        assert mask[box].all() and mask[box].shape[0] == mask[box].shape[1]


def test_blocks_are_fewer_pieces_than_random_patches():
    blocks, scattered = (sum(ndimage.label(m)[1] for m in pictures(16, 0.4, s, 1)) for s in ("block", "random"))
    assert blocks < scattered / 4


def test_random_masks_favour_no_place():
    assert pictures(8, 0.5, "random", 1, images=2000).mean(0) == pytest.approx(0.5, abs=0.05)


def test_patches_are_numbered_row_by_row():
    images = torch.rand(2, 3, 12, 12)
    assert torch.equal(to_patches(images, 3)[:, 5], images[:, :, 4:8, 8:12].flatten(1))
