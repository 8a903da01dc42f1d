"""Augmentation of whole batches on the device, with one draw for each image."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

# The paper crops 256 pixels out of 288.
CROP = 256 / 288


def draw_changes(rng: np.random.Generator, images: int, flip: bool, colour: bool) -> Tensor:
    """For each image: mirror, shift across, shift down, brightness, contrast, saturation, hue, grey."""
    mirror = np.where((rng.random(images) < 0.5) & flip, -1, 1)
    shifts = rng.uniform(CROP - 1, 1 - CROP, (2, images))
    jitter = (rng.random(images) < 0.8) & colour
    factors = 1 + jitter * rng.uniform(-0.4, 0.4, (3, images))
    hue = jitter * rng.uniform(-0.1, 0.1, images)
    grey = (rng.random(images) < 0.2) & colour
    return torch.tensor(np.stack([mirror, *shifts, *factors, hue, grey], 1), dtype=torch.float32)


def weak_view(images: Tensor, changes: Tensor) -> Tensor:
    """Crop and mirror."""
    mirror, across, down = changes[:, :3].T
    zero = torch.zeros_like(mirror)
    affine = torch.stack([CROP * mirror, zero, across, zero, zero + CROP, down], 1).view(-1, 2, 3)
    grid = F.affine_grid(affine, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def strong_view(weak: Tensor, changes: Tensor) -> Tensor:
    """Colour jitter and greyscale."""
    brightness, contrast, saturation, hue, grey = changes[:, 3:].T[..., None, None, None]
    images = (weak * brightness).clamp(0, 1)
    images = torch.lerp(_luma(images).mean((1, 2, 3), keepdim=True), images, contrast).clamp(0, 1)
    images = torch.lerp(_luma(images), images, saturation).clamp(0, 1)
    images = _turn_hue(images, hue)
    return torch.lerp(images, _luma(images), grey)


def _luma(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, 1)
    return 0.2989 * red + 0.587 * green + 0.114 * blue


def _turn_hue(images: Tensor, turns: Tensor) -> Tensor:
    red, green, blue = images.split(1, 1)
    value = torch.maximum(torch.maximum(red, green), blue)
    chroma = value - torch.minimum(torch.minimum(red, green), blue)
    sixths = torch.where(
        value == red,
        green - blue,
        torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma),
    ) / chroma.clamp_min(1e-8)
    k = sixths + 6 * turns + torch.arange(5, 0, -2, device=images.device).view(1, 3, 1, 1)
    k = k - 6 * (k / 6).floor()
    return value - chroma * torch.minimum(k, 4 - k).clamp(0, 1)
