"""A run's pretrained networks, each loaded once, and the embeddings that they give."""

import re
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from tams.data import ImageSet
from tams.features.linear import Head
from tams.models.backbones import create_network
from tams.models.folder import SavedModel
from tams.models.network import Network
from tams.pipeline.embedding_cache import EmbeddingCache
from tams.pipeline.splits import Splits
from tams.runtime.hardware import Hardware


@dataclass(frozen=True)
class Embeddings:
    source: Tensor  # of the first `Splits.head_rows`
    validation: Tensor
    target: Tensor
    imputed: bool = False  # some rows are predicted from the student's embeddings

    def only(self, rows: Tensor) -> "Embeddings":
        """With these rows of the target."""
        return replace(self, target=self.target[rows])


class Backbones:
    """Networks are named `NAME` or `NAME@SIZE`. They are never trained; a copy is."""

    def __init__(self, classes: int, hardware: Hardware, initial: Network | None = None) -> None:
        self.classes, self.hardware = classes, hardware
        self._caches: dict[str, EmbeddingCache] = {}
        self.initial = None
        if initial is not None:
            self.initial = self._add(initial.model.pretrained_cfg["architecture"], initial)

    def load(self, spec: str, or_own_size: bool = False) -> str:
        """Returns `NAME@SIZE`, with the size as the backbone rounded it."""
        if spec in self._caches:
            return spec
        name, size = name_and_size(spec)
        return self._add(name, create_network(name, self.classes, size, or_own_size))

    def network(self, spec: str) -> Network:
        return self._caches[self.load(spec)].network

    def embed(self, spec: str, images: ImageSet, what: str, grey: bool = False) -> Tensor:
        """Every process has to call this, and does its share."""
        cache = self._caches[self.load(spec)]
        size = cache.network.image_size

        def read(rows: np.ndarray) -> np.ndarray:
            pixels = images.batch(rows, size)
            return pixels.mean(3, keepdims=True).round().astype(np.uint8).repeat(3, 3) if grey else pixels

        keys = [images.pixel_key(row) + "grey" * grey for row in range(len(images))]
        return cache.embed(keys, read, f"Embedding {what} with {spec}")

    def embed_splits(self, spec: str, splits: Splits) -> Embeddings:
        return Embeddings(
            self.embed(spec, splits.head_images(), "the source"),
            self.embed(spec, splits.validation, "held-out source images"),
            self.embed(spec, splits.target, "the target"),
        )

    def _add(self, name: str, network: Network) -> str:
        spec = f"{name}@{network.image_size}"
        self._caches.setdefault(spec, EmbeddingCache(network.to(self.hardware.device), self.hardware))
        return spec


def predicted_probabilities(model: SavedModel, images: ImageSet, hardware: Hardware, what: str) -> Tensor:
    """Through the cache, and on the model's own intensity scale if it has one. Every process has to call this."""
    if model.intensity is not None:
        refs = [ref.scaled(model.intensity) for ref in images.refs]
        images = replace(
            images, refs=[new if not new.misfit else old for new, old in zip(refs, images.refs, strict=True)]
        )
    backbones = Backbones(len(model.classes), hardware, model.network)
    return Head.of(model.network.head)(backbones.embed(str(backbones.initial), images, what)).softmax(1)


def name_and_size(spec: str) -> tuple[str, int | None]:
    sized = re.fullmatch(r"(.+)@([1-9]\d{0,3})", spec)
    return (sized[1], int(sized[2])) if sized else (spec, None)
