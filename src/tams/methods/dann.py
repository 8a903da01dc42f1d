"""DANN, also called RevGrad (Ganin and Lempitsky, 2015): features that a discriminator cannot place."""

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import GlobalAdversarial, SourceClassification


@register("dann")
def dann(setup: Setup) -> list[Phase]:
    settings = setup.settings
    adversarial = GlobalAdversarial(
        setup.network.width, settings.discriminator_dropout, class_weights=setup.class_weights
    )
    # 0.1 is the weight in the TAMS paper's baseline.
    terms = {
        "source": (settings.source_weight, SourceClassification()),
        "adversarial": (0.1 * settings.transfer_weight, adversarial),
    }
    return [Phase(Update(terms))]
