"""CDTrans (Xu et al., 2022): cross-attention within matched pairs of images teaches the target's branch."""

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import PairedDistillation


@register("cdtrans")
def cdtrans(setup: Setup) -> list[Phase]:
    pairs = PairedDistillation(setup.target_images, setup.transformer("CDTrans").width, setup.classes)
    # Pairs are matched by a model that has learnt the source.
    return [
        Phase(Update(setup.source())),
        Phase(Update(setup.source() | setup.transfer(pairs=(1.0, pairs))), share=2),
    ]
