"""Entropy minimisation (Grandvalet and Bengio, 2004): confident predictions on the target."""

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import Entropy


@register("minent")
def minent(setup: Setup) -> list[Phase]:
    return [Phase(Update(setup.source() | setup.transfer(entropy=(0.1, Entropy()))))]
