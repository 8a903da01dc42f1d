"""Loss terms. Subclass `Term` to add one."""

from tams.terms.adversarial import DomainTerm, GlobalAdversarial, PatchAdversarial
from tams.terms.base import Batch, Step, Term, View
from tams.terms.classification import SourceClassification
from tams.terms.cross import CrossAttention
from tams.terms.distillation import MaskedDistillation
from tams.terms.information import MutualInformation
from tams.terms.reconstruction import MaskedReconstruction

__all__ = [
    "Batch",
    "CrossAttention",
    "DomainTerm",
    "GlobalAdversarial",
    "MaskedDistillation",
    "MaskedReconstruction",
    "MutualInformation",
    "PatchAdversarial",
    "SourceClassification",
    "Step",
    "Term",
    "View",
]
