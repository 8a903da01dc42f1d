"""MCD (Saito et al., 2018): two classifiers seek to disagree on the target, and the backbone to stop them."""

import torch.nn.functional as F

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import ClassifierPair, Disagreement, PairBalance, PairClassification
from tams.terms.two_classifiers import Distance


@register("mcd")
def mcd(setup: Setup) -> list[Phase]:
    # Without the balance, the easiest way to make the two agree is to give every image a few classes.
    return disagreement_game(setup, F.l1_loss, backbone_updates=4, balance=0.01)


def disagreement_game(
    setup: Setup, distance: Distance, backbone_updates: int, balance: float = 0.0
) -> list[Phase]:
    pair = ClassifierPair(setup.network.width, setup.classes)
    fit = setup.transfer(balance=(balance, PairBalance(pair)))
    fit["source"] = (setup.settings.source_weight, PairClassification(pair))
    disagreement = Disagreement(pair, distance)
    # The authors add up the two cross-entropies, of which `source` is the mean.
    disagree = Update(fit | setup.transfer(disagreement=(-0.5, disagreement)), trains=["head", "terms"])
    agree = Update(setup.transfer(disagreement=(0.5, disagreement)), trains=["backbone"])
    return [Phase(Update(fit), disagree, *[agree] * backbone_updates, clip_together=True)]
