"""DDC (Tzeng et al., 2014): the two domains' mean features are drawn together."""

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import LinearDiscrepancy


@register("ddc")
def ddc(setup: Setup) -> list[Phase]:
    discrepancy = LinearDiscrepancy(class_weights=setup.class_weights)
    return [Phase(Update(setup.source() | setup.transfer(discrepancy=(0.25, discrepancy))))]
