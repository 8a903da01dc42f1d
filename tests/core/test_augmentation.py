"""The batched augmentation against torchvision, one image at a time."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torchvision.transforms.v2 import functional as T

from tams.training.augment import draw_changes, strong_view, weak_view


def test_colour_changes_are_torchvisions():
    images = torch.rand(32, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    images[:, :, 0, :3] = torch.tensor([0, 0.5, 1])  # black, grey and white have no hue
    changes = draw_changes(np.random.default_rng(0), 32, flip=True, colour=True)
    for image, changed, row in zip(images, strong_view(images, changes), changes.tolist(), strict=True):
        brightness, contrast, saturation, hue, grey = row[3:]
        image = T.adjust_contrast(T.adjust_brightness(image, brightness), contrast)
        image = T.adjust_hue(T.adjust_saturation(image, saturation), hue)
        assert_close(changed, T.rgb_to_grayscale(image, 3) if grey else image, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("mirror", "left", "top"), [(1, 0, 0), (1, 4, 1), (-1, 3, 4)])
def test_the_weak_view_is_a_resize_a_crop_and_a_flip(mirror, left, top):
    image = torch.rand(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    expected = T.crop(T.resize(image, [36, 36], antialias=False), top, left, 32, 32)
    changes = torch.tensor([[mirror, (left - 2) / 18, (top - 2) / 18]])
    assert_close(weak_view(image, changes), T.hflip(expected) if mirror < 0 else expected, atol=1e-4, rtol=0)


def test_changes_are_drawn_for_each_image_at_the_papers_rates():
    mirror, across, _, brightness, _, _, hue, grey = draw_changes(np.random.default_rng(0), 4000, True, True).T
    rates = [chosen.float().mean().item() for chosen in (mirror < 0, brightness != 1, grey > 0)]
    assert rates == pytest.approx([0.5, 0.8, 0.2], abs=0.03)
    widest = [values.abs().max().item() for values in (across, brightness - 1, hue)]
    assert widest == pytest.approx([1 / 9, 0.4, 0.1], abs=0.005)


def test_flips_and_colours_can_be_switched_off():
    changes = draw_changes(np.random.default_rng(0), 50, flip=False, colour=False)
    images = torch.rand(50, 3, 4, 4)
    assert (changes[:, 0] == 1).all()
    assert_close(strong_view(images, changes), images)
