"""ALDA (Chen et al., 2020): self-training on labels that a discriminator corrects."""

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import NoiseCorrection


@register("alda")
def alda(setup: Setup) -> list[Phase]:
    correction = NoiseCorrection(setup.network.width, setup.classes, setup.settings.discriminator_dropout)
    return [Phase(Update(setup.source() | setup.transfer(correction=(1.0, correction))))]
