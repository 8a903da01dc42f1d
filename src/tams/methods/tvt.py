"""TVT (Yang et al., 2023): the class token attends most to patches whose domain cannot be told."""

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import GlobalAdversarial, MutualInformation, PatchAdversarial


@register("tvt")
def tvt(setup: Setup) -> list[Phase]:
    network, dropout = setup.transformer("TVT"), setup.settings.discriminator_dropout
    network.add_patch_discriminator(dropout, gated=True)
    terms = setup.transfer(
        adversarial=(0.1, GlobalAdversarial(network.width, dropout, class_weights=setup.class_weights)),
        patch=(0.01, PatchAdversarial(class_weights=setup.class_weights)),
        information=(0.1, MutualInformation(class_mix=setup.class_mix)),
    )
    return [Phase(Update(setup.source() | terms))]
