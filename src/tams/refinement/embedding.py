"""The saved model's features for images that a run's evidence lacks."""

from collections.abc import Mapping

import torch
from torch import Tensor

from tams.data import ImageRef, ImageSet
from tams.data.names import counted, some
from tams.models.folder import SavedModel
from tams.pipeline.backbones import Backbones
from tams.review.images import target_images
from tams.runs.evidence import Evidence
from tams.runtime.errors import InputError
from tams.runtime.hardware import Hardware


def embed(saved: SavedModel, images: ImageSet, hardware: Hardware) -> Tensor:
    """Through the cache, so that a later round finds them there."""
    if not len(images):
        return torch.zeros(0, saved.network.width)
    backbones = Backbones(len(saved.classes), hardware, saved.network)
    assert backbones.initial is not None
    return backbones.embed(backbones.initial, images, "images")


def every_one(saved: SavedModel, evidence: Evidence, rows: range, at_hand: ImageSet | None) -> ImageSet:
    """The target's images at `rows`, of which none may be missing."""
    found: Mapping[int, ImageRef] = target_images(evidence, rows, at_hand, saved.intensity)
    if missing := [evidence.target_names[row] for row in rows if row not in found]:
        raise InputError(
            f"Cannot find {counted(len(missing), 'image')} of the run's target, which must be read again: "
            f"{some(missing, 3)}. Say where the target is now with --target."
        )
    return ImageSet([found[row] for row in rows], [evidence.target_digests[row] for row in rows])
