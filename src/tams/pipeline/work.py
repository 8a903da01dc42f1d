"""How much arithmetic a plan takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch.utils.flop_counter import FlopCounterMode

from tams.config.plan import Plan
from tams.methods import Phase
from tams.models.network import Network
from tams.pipeline.backbones import Backbones
from tams.pipeline.splits import SAMPLE_SHARE, TRIAL_SHARE, Splits
from tams.terms import View


@dataclass(frozen=True)
class Work:
    """In GFLOP."""

    embedding: float  # by the student and its advisers
    step: float
    scoring: float  # of the candidates that training gives
    predicting: float  # of the target images beyond `max_images`

    @classmethod
    def of(cls, plan: Plan, phases: Sequence[Phase], splits: Splits, backbones: Backbones) -> "Work":
        student, *advisers = (image_cost(backbones.network(spec)) for spec in (plan.student, *plan.advisers))
        looks = plan.looks + (plan.source_share > 0)
        return cls(
            student * embedding_passes(splits) + sum(advisers) * advice_passes(splits, plan.advised_images),
            student * step_passes(phases, plan),
            student * looks * embedding_passes(splits, SAMPLE_SHARE),
            student * (len(splits.whole_target) - len(splits.target)),
        )

    @property
    def closing(self) -> float:
        return self.scoring + self.predicting

    def total(self, steps: int) -> float:
        return self.embedding + (steps * self.step + self.closing if steps else self.predicting)


def image_cost(network: Network) -> float:
    """GFLOP of one image's forward pass."""
    # With gradients on: without them the counter fails on a module that is handed a view of a parameter.
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, network.image_size, network.image_size, device=network.mean.device))
    return counter.get_total_flops() / 1e9


def embedding_passes(splits: Splits, share: float = 1.0) -> int:
    return len(splits.head_rows(share)) + len(splits.validation) + len(splits.target)


def advice_passes(splits: Splits, advised_images: int | None) -> int:
    if advised_images is None:
        return embedding_passes(splits)
    return len(splits.head_rows(TRIAL_SHARE)) + min(advised_images, len(splits.target))


def step_passes(phases: Sequence[Phase], plan: Plan) -> float:
    """An average step, in forward passes of a whole image."""
    trained = 1 + 2 * (1 - plan.frozen_share)  # going back costs twice as much as going forward
    masked = {View.MASKED, View.SOURCE} if plan.mask_source else {View.MASKED}
    visible = 1 - plan.mask_ratio if plan.mask_tokens == "last" else 1

    def passes(phase: Phase) -> float:
        views = (view for update in phase.updates for view in update.views - {View.TEACHER})
        return (View.TEACHER in phase.views) + trained * sum(visible if view in masked else 1 for view in views)

    return plan.batch_size * sum(passes(phase) * phase.share for phase in phases) / sum(p.share for p in phases)
