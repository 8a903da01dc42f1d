"""The wrapper that every term reads a backbone through. The timm model inside stays stock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from tams.models.masks import Mask
from tams.runtime.fast_linear import fast_linear


class LastBlock(NamedTuple):
    """What a transformer's last attention reads. Heads are the second dimension of the last three."""

    class_token: Tensor
    class_query: Tensor
    keys: Tensor
    values: Tensor


@dataclass
class Encoding:
    """One view of a batch after the network. The optional parts need a transformer."""

    logits: Tensor
    features: Tensor
    last_block: LastBlock | None = None
    patch_domains: Tensor | None = None  # the patch discriminator's logits: (images, heads, patches)
    hidden_tokens: Tensor | None = None  # the outputs at masked patches: (images, hidden, width)


class Input(NamedTuple):
    """Images with values in 0..1, and the patches to hide from the network."""

    images: Tensor
    mask: Mask | None = None
    reconstruct: bool = False


class Network(nn.Module):
    """Any timm classifier with a linear head. It has no tokens, so a mask blanks pixels."""

    mean: Tensor
    std: Tensor
    smallest_piece = 2  # batch normalisation needs two images

    def __init__(self, model: Any, image_size: int) -> None:
        super().__init__()
        self.model = model
        self.image_size = image_size
        self.grid = max(image_size // 16, 1)
        self.splits = 1
        for name in ("mean", "std"):
            values = torch.tensor(model.pretrained_cfg[name]).view(1, -1, 1, 1)
            self.register_buffer(name, values, persistent=False)

    @property
    def head(self) -> nn.Linear:
        return self.model.get_classifier()

    @property
    def width(self) -> int:
        return self.head.in_features

    def set_head(self, weight: Tensor, bias: Tensor) -> None:
        """It may have more or fewer classes than before."""
        head = self.head
        head.weight, head.bias = (nn.Parameter(part.to(head.weight).clone()) for part in (weight, bias))
        self.model.num_classes = head.out_features = len(bias)

    def normalise(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std

    def classify(self, features: Tensor) -> Tensor:
        """The head never runs in half precision: its rounding would show in every confidence."""
        with torch.autocast(features.device.type, enabled=False):
            return self.head(features.to(self.head.weight.dtype))

    def forward(self, images: Tensor, mask: Mask | None = None) -> Encoding:
        return self.encode([Input(images, mask)])[0]

    def encode(self, inputs: Sequence[Input], reversal: Tensor | float = 1.0) -> list[Encoding]:
        """Several views in one batched pass."""
        pixels = [self._blank(self.normalise(images), mask) for images, mask, _ in inputs]
        features = self._in_pieces(self._features, torch.cat(pixels)).to(self.head.weight.dtype)
        return [Encoding(self.classify(part), part) for part in features.split([len(p) for p in pixels])]

    def freeze(self, share: float) -> None:
        """Stop training the lowest `share` of the backbone's parameter tensors."""
        parameters = list(self.model.parameters())
        for parameter in parameters[: int(share * (len(parameters) - 2))]:
            parameter.requires_grad_(False)

    def _features(self, pixels: Tensor) -> Tensor:
        return self.model.forward_head(self.model.forward_features(pixels), pre_logits=True)

    def _blank(self, pixels: Tensor, mask: Mask | None) -> Tensor:
        if mask is None:
            return pixels
        flags = mask.flags().view(-1, 1, self.grid, self.grid).float()
        return pixels * (1 - F.interpolate(flags, size=pixels.shape[-2:]))

    def _in_pieces(self, layers: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
        def run(piece: Tensor) -> Tensor:
            with fast_linear(piece, self.width):
                return layers(piece)

        # Recomputing each piece in the backward pass saves the memory of gradient accumulation, yet
        # terms that need the whole batch's statistics still get them.
        if self.splits == 1:
            return run(batch)
        pieces = batch.tensor_split(min(self.splits, max(len(batch) // self.smallest_piece, 1)))
        return torch.cat([checkpoint(run, piece, use_reentrant=False) for piece in pieces])
