"""JAN (Long et al., 2017): the joint distribution of features and predictions is matched."""

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import JointDiscrepancy


@register("jan")
def jan(setup: Setup) -> list[Phase]:
    discrepancy = JointDiscrepancy(class_weights=setup.class_weights)
    return [Phase(Update(setup.source() | setup.transfer(discrepancy=(1.0, discrepancy))))]
