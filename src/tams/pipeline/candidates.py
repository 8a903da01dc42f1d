"""The models that a run may keep. Each is judged, and saved, with the head that it has here."""

import copy
from dataclasses import dataclass, replace
from pathlib import Path

from torch import Tensor

from tams.data import ImageSet
from tams.features.linear import Head
from tams.models.inference import all_features
from tams.models.network import Network
from tams.pipeline.backbones import Embeddings
from tams.pipeline.splits import SAMPLE_SHARE, Splits
from tams.runtime.hardware import Hardware
from tams.runtime.tensor_files import load_tensors, section


@dataclass(frozen=True)
class Candidate:
    name: str
    head: Head
    embeddings: Embeddings
    weights: Path | None = None  # None while the backbone is the pretrained one

    @property
    def logits(self) -> Tensor:
        return self.head(self.embeddings.target)

    @property
    def held_out_logits(self) -> Tensor:
        return self.head(self.embeddings.validation)

    def only(self, rows: Tensor) -> "Candidate":
        return replace(self, embeddings=self.embeddings.only(rows))


def embed_images(network: Network, images: ImageSet, hardware: Hardware, doing: str) -> Tensor:
    """Uncached, and without keeping any pixels. Every process has to call this."""
    size = network.image_size
    return all_features(network, lambda rows: images.batch(rows, size), range(len(images)), hardware, doing)


def trained_candidate(name: str, weights: Path, like: Network, splits: Splits, hardware: Hardware) -> Candidate:
    network = with_weights(like, weights)

    def embed(images: ImageSet, what: str) -> Tensor:
        return embed_images(network, images, hardware, f"Scoring the {name} on {what}")

    embeddings = Embeddings(
        embed(splits.head_images(SAMPLE_SHARE), "the source"),
        embed(splits.validation, "held-out source images"),
        embed(splits.target, "the target"),
    )
    return Candidate(name, Head.of(network.head), embeddings, weights)


def with_weights(like: Network, weights: Path | None) -> Network:
    network = copy.deepcopy(like)
    if weights is not None:
        network.load_state_dict(section(load_tensors(weights), "network."))
    return network.eval()
