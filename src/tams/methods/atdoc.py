"""ATDOC-NA (Liang et al., 2021): each target image is labelled by its remembered neighbours."""

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import NeighbourLabels


@register("atdoc")
def atdoc(setup: Setup) -> list[Phase]:
    neighbours = NeighbourLabels(setup.target_images, setup.network.width, setup.classes)
    return [Phase(Update(setup.source(label_smoothing=0.1) | setup.transfer(pseudo_labels=(0.2, neighbours))))]
