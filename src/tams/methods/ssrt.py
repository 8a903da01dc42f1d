"""SSRT (Sun et al., 2022): DANN, and predictions that hold when a block's tokens are perturbed."""

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import GlobalAdversarial, SelfRefinement


@register("ssrt")
def ssrt(setup: Setup) -> list[Phase]:
    width, dropout = setup.transformer("SSRT").width, setup.settings.discriminator_dropout
    # The authors reverse the gradient at a strength of at most 0.1.
    adversarial = GlobalAdversarial(width, dropout, class_weights=setup.class_weights)
    terms = setup.transfer(adversarial=(0.1, adversarial), refinement=(0.2, SelfRefinement()))
    return [Phase(Update(setup.source() | terms))]
