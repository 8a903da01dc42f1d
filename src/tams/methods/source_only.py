"""The baseline that never looks at the target."""

from tams.methods.base import Phase, Setup, Update
from tams.methods.registry import register
from tams.terms import SourceClassification


@register("source-only")
def source_only(setup: Setup) -> list[Phase]:
    return [Phase(Update({"source": (setup.settings.source_weight, SourceClassification())}))]
