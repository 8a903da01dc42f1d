"""SWD (Lee et al., 2019): MCD's game, with the sliced Wasserstein distance as the disagreement."""

from tams.methods.base import Phase, Setup
from tams.methods.mcd import disagreement_game
from tams.methods.registry import register
from tams.terms.two_classifiers import sliced_wasserstein


@register("swd")
def swd(setup: Setup) -> list[Phase]:
    return disagreement_game(setup, sliced_wasserstein, backbone_updates=1)
