"""Making each look a candidate, and keeping the last one that training has not broken."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from torch import Tensor

from tams.config.plan import Plan
from tams.features.selection import lost_the_source, narrowed
from tams.methods.base import reads_target
from tams.pipeline.candidates import Candidate, trained_candidate
from tams.pipeline.fine_tuning import Look
from tams.pipeline.splits import Splits
from tams.pipeline.warm_start import WarmStart, with_adapted_head
from tams.runtime import processes
from tams.runtime.console import say
from tams.training.loop import Trainer
from tams.training.metrics import NonFiniteLoss


@dataclass(frozen=True)
class Choice:
    candidates: list[Candidate]  # in the order that they were made
    kept: Candidate
    reason: str
    warnings: list[str]
    source_trained: Candidate | None = None
    # For each replayed target, its features under `kept`, and which of its images have to stay `unknown`.
    earlier_unknown: Sequence[tuple[Tensor, Tensor]] = ()


def choose(looks: Iterable[Look], trainer: Trainer, start: WarmStart, plan: Plan, splits: Splits) -> Choice:
    candidates, frozen, source_trained = list(start.candidates), start.candidates[-1], None
    # `origin` is the model that self-training starts from.
    kept = origin = frozen
    reason = "the frozen features needed no training" if plan.regime == "frozen" else "nothing was trained"
    # A head that starts at zero is bad at first, which is no collapse.
    watch = plan.choose and (plan.head != "zero" or plan.init is not None)
    for look in looks:
        candidate = trained_candidate(look.name, look.weights, trainer.network, splits, trainer.hardware)
        # No loss has seen the last update.
        if not candidate.logits.isfinite().all():
            raise NonFiniteLoss(f"The output of the {look.name} is not finite. Start a new run with a lower --lr.")
        if not look.is_source_trained:
            candidate = processes.on_main(partial(with_adapted_head, candidate, start, plan, splits))
        sign = lost_the_source(candidate.held_out_logits, frozen.held_out_logits, splits.validation_labels)

        if look.is_source_trained:
            candidates.append(source_trained := _centred(candidate) if plan.align else candidate)
            if not sign:
                kept = origin = source_trained
            continue
        if reads_target(trainer.phases):
            sign = sign or narrowed(candidate.logits, origin.logits, frozen.logits if start.clusters else None)
        if watch and sign:
            say(warning := f"Fine-tuning was stopped and undone at the {look.name}: {sign}.")
            return Choice(candidates, kept, "later training collapsed", [warning], source_trained)
        candidates.append(kept := candidate)
        reason = "training showed no sign of collapse" if watch else "it is the last, and was not checked"
    return Choice(candidates, kept, reason, [], source_trained)


def _centred(candidate: Candidate) -> Candidate:
    """As the aligned teacher first sees it: with no class favoured on average."""
    return replace(candidate, head=candidate.head._replace(bias=candidate.head.bias - candidate.logits.mean(0)))
