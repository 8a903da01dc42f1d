"""How far each attention head looks."""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tams.models.inference import to_images
from tams.models.transformer import Transformer


@torch.no_grad()
def attention_distance(network: Transformer, pixels: np.ndarray) -> np.ndarray:
    """(layers, heads): the attention-weighted distance from patch to patch, in pixels.

    Class and register tokens have no place in the image, so attention is normalised over patches alone.
    """
    places = torch.arange(network.grid, device=network.mean.device) * network.image_size / network.grid
    centres = torch.cartesian_prod(places, places)
    distances = (centres[:, None] - centres).norm(dim=-1)
    layers = []

    def measure(attention: Any, inputs: tuple[Tensor, ...]) -> None:
        projected = attention.qkv(inputs[0][:, network.prefix :]).unflatten(-1, (3, attention.num_heads, -1))
        queries, keys, _ = projected.permute(2, 0, 3, 1, 4)
        scores = attention.q_norm(queries) @ attention.k_norm(keys).mT * attention.scale
        layers.append((scores.float().softmax(-1) * distances).sum(-1).mean((0, 2)))

    with ExitStack() as hooks:
        for block in network.eval().model.blocks:
            hooks.enter_context(block.attn.register_forward_pre_hook(measure))
        network.model.forward_features(network.normalise(to_images(pixels, network.mean.device)))
    return torch.stack(layers).cpu().numpy()
