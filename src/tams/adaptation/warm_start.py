"""The heads that frozen embeddings give, from which fine-tuning starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from tams.adaptation.clustering import recluster
from tams.adaptation.frozen import labelled_examples
from tams.adaptation.linear import Examples, Head, accuracy, fit_head
from tams.adaptation.planning import Plan
from tams.adaptation.self_training import class_mix, hedged, looks_even, pseudo_labelled, self_train, side_by_side
from tams.config import Settings

# Loose enough for one backbone's head to reproduce labels that took several to find.
STUDENT_FREEDOM = 100.0
# Where self-training leaves this share of the labels alone, uneven classes are a fact and not an error.
NO_SHIFT = 0.97


@dataclass
class WarmStart:
    heads: dict[str, Head]  # candidates by name; the first is the baseline
    first: Head | None  # what fine-tuning starts from; None leaves the network's own head
    beliefs: Tensor  # the best class probabilities so far for the target's training images
    class_mix: Tensor | None
    unadapted: Tensor  # logits for the same images that no self-training has touched
    cautious: bool  # the target is uneven or small, so that training on its labels would fix their mistakes

    @property
    def baseline(self) -> Head:
        return next(iter(self.heads.values()))


def adapts_head(plan: Plan, settings: Settings) -> bool:
    return settings.head == "adapted" and plan.use_target and plan.student.task.has_source


def warm_start(plan: Plan, settings: Settings) -> WarmStart:
    student, task = plan.student, plan.student.task
    heads: dict[str, Head] = {}
    first = None
    if settings.init is not None:
        heads["initial model"] = Head.of(student.network.head)
    else:
        heads["source-only head"] = student.probe[0]
        first = None if settings.head == "zero" else student.probe[0]
    logits = next(iter(heads.values()))(student.target)
    beliefs, cautious = logits.softmax(1), False

    if adapts_head(plan, settings):
        advice = [(adviser.source, adviser.target) for adviser in plan.advisers]
        source = labelled_examples(task, student.source)
        if advice and settings.init is None:
            joint_source, joint_target = side_by_side([(student.source, student.target), *advice])
            logits = fit_head(source._replace(features=joint_source), student.probe[1])(joint_target)
        heads["adapted head"], beliefs = adapt_head(source, student.target, advice, student.probe[1], logits)
        cautious = settings.class_mix == "estimate" and not looks_even(beliefs)
        first = first if cautious else heads["adapted head"]

    estimate = settings.class_mix == "estimate" and plan.use_target
    return WarmStart(heads, first, beliefs, class_mix(beliefs) if estimate else None, logits, cautious)


def adapt_head(
    source: Examples, target: Tensor, advice: Sequence[tuple[Tensor, Tensor]], freedom: float, unadapted: Tensor
) -> tuple[Head, Tensor]:
    """Label the target with the advisers' (source, target) features too, then fit a head that needs none."""
    joint_source, joint_target = side_by_side([(source.features, target), *advice])
    joint = source._replace(features=joint_source)
    beliefs = self_train(joint, joint_target, freedom)
    if accuracy(beliefs, unadapted.argmax(1)) < NO_SHIFT:
        beliefs = recluster(joint, joint_target, beliefs)
    beliefs = hedged(beliefs, unadapted)
    examples = source.joined(pseudo_labelled(target, beliefs))
    return fit_head(examples, max(freedom, STUDENT_FREEDOM), iterations=60), beliefs
