"""DCAN (Li et al., 2020): the domains excite different channels of a ResNet, and are aligned after correction."""

from timm.models import ResNet

from tams.methods.base import Phase, Setup, UnsuitableBackbone, Update
from tams.methods.registry import register
from tams.terms import ConditionedAlignment, Entropy


@register("dcan")
def dcan(setup: Setup) -> list[Phase]:
    if not isinstance(setup.network.model, ResNet):
        raise UnsuitableBackbone("DCAN needs a ResNet. Try --backbone resnet50.tv_in1k.")
    alignment = ConditionedAlignment(setup.network.model, setup.classes, setup.class_weights)
    return [Phase(Update(setup.source() | setup.transfer(alignment=(1.5, alignment), entropy=(0.1, Entropy()))))]
