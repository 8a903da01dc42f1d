"""Grad-CAM (Selvaraju et al., 2017): where in an image the evidence for a class lies."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tams.models.inference import to_images
from tams.models.network import Network


class Heat(NamedTuple):
    maps: np.ndarray  # (images, rows, columns), each scaled so that its peak is 1
    probabilities: np.ndarray  # (images, classes)


@torch.enable_grad()
def grad_cam(network: Network, pixels: np.ndarray, labels: np.ndarray | None = None) -> Heat:
    """Explain `labels`, one class index an image; by default, the network's own predictions."""
    images = to_images(pixels, network.mean.device)
    has_tokens = hasattr(network.model, "num_prefix_tokens") and hasattr(network.model, "blocks")
    activations, logits = (_at_last_block if has_tokens else _at_last_map)(network.eval(), images)

    chosen = logits.argmax(1) if labels is None else torch.as_tensor(labels, device=logits.device)
    # What raises every logit alike is evidence for no class.
    margins = logits.gather(1, chosen[:, None]).sum() - logits.mean(1).sum()
    (gradients,) = torch.autograd.grad(margins, activations)

    weights = _as_grid(gradients, network).mean((1, 2), keepdim=True)
    maps = (weights * _as_grid(activations.detach(), network)).sum(-1).relu()
    maps = maps / maps.amax((1, 2), keepdim=True).clamp_min(1e-20)
    return Heat(maps.cpu().numpy(), logits.detach().softmax(1).cpu().numpy())


def _at_last_block(network: Network, images: Tensor) -> tuple[Tensor, Tensor]:
    """The last block's normalised input: the patches that it puts out never reach the class token."""
    seen: list[Tensor] = []

    def keep(_module: object, _inputs: object, tokens: Tensor) -> Tensor:
        seen.append(tokens.detach().requires_grad_())
        return seen[-1]

    with network.model.blocks[-1].norm1.register_forward_hook(keep):
        logits = network(images).logits
    return seen[0], logits


def _at_last_map(network: Network, images: Tensor) -> tuple[Tensor, Tensor]:
    with torch.no_grad():
        features = network.model.forward_features(network.normalise(images))
    return features.requires_grad_(), network.model.forward_head(features).float()


def _as_grid(values: Tensor, network: Network) -> Tensor:
    """Tokens or a feature map as (images, rows, columns, channels)."""
    if values.ndim == 3:
        side = math.isqrt(values.shape[1] - getattr(network.model, "num_prefix_tokens", 0))
        return values[:, -(side**2) :].unflatten(1, (side, side)).float()
    channels_last = getattr(network.model, "output_fmt", None) == "NHWC"
    return (values if channels_last else values.movedim(1, -1)).float()
