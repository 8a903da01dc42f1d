"""CDAN+E (Long et al., 2018): a domain discriminator conditioned on the prediction."""

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import ConditionalAdversarial


@register("cdan")
def cdan(setup: Setup) -> list[Phase]:
    dropout = setup.settings.discriminator_dropout
    adversarial = ConditionalAdversarial(setup.network.width, setup.classes, dropout, setup.class_weights)
    return [Phase(Update(setup.source() | setup.transfer(adversarial=(1.0, adversarial))))]
