"""BNM (Cui et al., 2020): a batch of target predictions should have a large nuclear norm."""

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import NuclearNorm


@register("bnm")
def bnm(setup: Setup) -> list[Phase]:
    return [Phase(Update(setup.source() | setup.transfer(nuclear_norm=(1.0, NuclearNorm()))))]
