"""Loss terms. Subclass `Term` to add one."""

from tams.terms.adversarial import DomainTerm, GlobalAdversarial, PatchAdversarial, PatchDiscrimination
from tams.terms.base import Batch, Step, Term, View
from tams.terms.classification import SourceClassification
from tams.terms.conditional import ConditionalAdversarial
from tams.terms.conditioning import ConditionedAlignment
from tams.terms.confidence import Entropy, NuclearNorm
from tams.terms.cross import CrossAttention
from tams.terms.discrepancy import Discrepancy, JointDiscrepancy, LinearDiscrepancy
from tams.terms.distillation import MaskedDistillation
from tams.terms.information import MutualInformation
from tams.terms.memory import CentroidLabels, MemoryTerm, NeighbourLabels
from tams.terms.noise_correction import NoiseCorrection
from tams.terms.pairs import PairedDistillation
from tams.terms.reconstruction import MaskedReconstruction
from tams.terms.refinement import SelfRefinement
from tams.terms.two_classifiers import ClassifierPair, Disagreement, PairBalance, PairClassification

__all__ = [
    "Batch",
    "CentroidLabels",
    "ClassifierPair",
    "ConditionalAdversarial",
    "ConditionedAlignment",
    "CrossAttention",
    "Disagreement",
    "Discrepancy",
    "DomainTerm",
    "Entropy",
    "GlobalAdversarial",
    "JointDiscrepancy",
    "LinearDiscrepancy",
    "MaskedDistillation",
    "MaskedReconstruction",
    "MemoryTerm",
    "MutualInformation",
    "NeighbourLabels",
    "NoiseCorrection",
    "NuclearNorm",
    "PairBalance",
    "PairClassification",
    "PairedDistillation",
    "PatchAdversarial",
    "PatchDiscrimination",
    "SelfRefinement",
    "SourceClassification",
    "Step",
    "Term",
    "View",
]
