"""The heads that frozen embeddings give, from which fine-tuning starts."""

from dataclasses import dataclass

from torch import Tensor

from tams.adaptation.frozen import labelled_examples
from tams.adaptation.linear import Head, fit_head
from tams.adaptation.planning import Plan
from tams.adaptation.self_training import class_mix, pseudo_labelled, self_train, side_by_side
from tams.config import Settings


@dataclass
class WarmStart:
    heads: dict[str, Head]  # candidates by name; the first is the baseline
    first: Head | None  # what fine-tuning starts from; None leaves the network's own head
    beliefs: Tensor  # the best class probabilities so far for the target's training images
    class_mix: Tensor | None

    @property
    def baseline(self) -> Head:
        return next(iter(self.heads.values()))


def warm_start(plan: Plan, settings: Settings) -> WarmStart:
    student, task = plan.student, plan.student.task
    heads: dict[str, Head] = {}
    first = None
    if settings.init is not None:
        heads["initial model"] = Head.of(student.network.head)
    else:
        heads["source-only head"] = student.probe[0]
        first = None if settings.start == "zero" else student.probe[0]
    logits = next(iter(heads.values()))(student.target)
    beliefs = logits.softmax(1)

    if settings.start == "adapted" and plan.use_target and task.has_source:
        panel = [student, *plan.advisers]
        source, target = side_by_side([frozen.source for frozen in panel], [frozen.target for frozen in panel])
        probe, freedom = student.probe
        beliefs = self_train(labelled_examples(task, source), target, freedom, logits if settings.init else None)
        examples = labelled_examples(task, student.source).joined(pseudo_labelled(student.target, beliefs))
        heads["adapted head"] = first = fit_head(examples, max(freedom, STUDENT_FREEDOM), probe)

    estimate = settings.class_mix == "estimate" and plan.use_target
    return WarmStart(heads, first, beliefs, class_mix(beliefs) if estimate else None)


STUDENT_FREEDOM = 100.0
