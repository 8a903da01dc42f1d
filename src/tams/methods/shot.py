"""SHOT (Liang et al., 2020): under a frozen head, the backbone clusters the target. It needs no source."""

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import CentroidLabels, MutualInformation


@register("shot")
def shot(setup: Setup) -> list[Phase]:
    terms = setup.transfer(
        information=(1.0, MutualInformation(class_mix=setup.class_mix)),
        pseudo_labels=(0.3, CentroidLabels(setup.target_images, setup.network.width, setup.classes)),
    )
    adaptation = Phase(Update(terms, trains=["backbone"]))
    return [Phase(Update(setup.source(label_smoothing=0.1))), adaptation] if setup.has_source else [adaptation]
