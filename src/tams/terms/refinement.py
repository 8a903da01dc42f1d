"""Predictions that hold when an image's tokens are nudged towards another image's."""

import math

import torch
from torch import Tensor

from tams.models.transformer import Transformer
from tams.terms.base import Step, Term, View
from tams.terms.statistics import weighted_mean

# The share of the steps over which the nudge and the loss rise to their full strength.
RISE = 0.1


class SelfRefinement(Term):
    """KL divergence between clean and nudged predictions, in a random direction, where the first is confident."""

    views = (View.TARGET,)

    def __init__(self, nudge: float = 0.3, threshold: float = 0.4) -> None:
        super().__init__()
        self.nudge, self.threshold = nudge, threshold

    def forward(self, step: Step) -> Tensor:
        network, images = step.network, step.batch.target
        assert isinstance(network, Transformer)
        strength = ((step.batch.progress / RISE).clamp_max(1) * math.pi / 2).sin()
        # The first block, or the one a third or two thirds of the way up.
        chosen = torch.randint(3, (), device=images.device) * len(network.model.blocks) // 3

        def change(block: int, tokens: Tensor) -> Tensor:
            return tokens + (chosen == block) * strength * self.nudge * (tokens.flip(0) - tokens).detach()

        both = torch.stack([step[View.TARGET].logits, network.perturbed(images, change).logits]).log_softmax(2)
        first, second = torch.where(torch.rand((), device=images.device) < 0.5, both, both.flip(0))
        divergence = (first.exp() * (first - second)).sum(1)
        return strength * weighted_mean(divergence, first.exp().amax(1) > self.threshold)
