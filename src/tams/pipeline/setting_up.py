"""A trainer for a plan, starting from the warm start."""

import copy

import numpy as np
import torch

from tams.config.plan import Plan
from tams.data import PixelStore
from tams.features.class_prior import class_prior, typical_share
from tams.features.neighbours import neighbours_for
from tams.methods import Method
from tams.models.network import Network
from tams.pipeline.phases import build_phases
from tams.pipeline.splits import Splits
from tams.pipeline.warm_start import WarmStart
from tams.runtime.hardware import Hardware
from tams.training.feed import TrainingData
from tams.training.loop import Trainer
from tams.training.neighbourhood import Neighbourhood


def make_trainer(
    plan: Plan, method: Method, splits: Splits, pretrained: Network, start: WarmStart, hardware: Hardware
) -> Trainer:
    network, classes = copy.deepcopy(pretrained), len(splits.classes)
    # Training on the source first is for tasks whose frozen pseudo-labels are not to be trusted.
    first = start.candidates[0 if plan.source_share else -1]
    if plan.head != "zero":
        first.head.put_in(network.head)
    prior = class_prior(start.pseudo_labels) if plan.class_mix == "estimate" and not plan.align else None
    torch.manual_seed(plan.seed)
    phases = build_phases(method, plan, network, splits, prior)

    neighbourhood = None
    if plan.neighbours:
        prior = torch.full((classes,), 1 / classes) if prior is None else prior
        count = neighbours_for(len(splits.target) * typical_share(prior), plan.neighbours)
        neighbourhood = Neighbourhood(
            first.embeddings.target, start.pseudo_labels, prior, count, start.anchor(plan)
        )
    data = training_data(splits.with_replay() if plan.replay else splits, plan, network.image_size)
    return Trainer(network, phases, data, plan, hardware, neighbourhood)


def training_data(splits: Splits, plan: Plan, image_size: int) -> TrainingData:
    """Unless the prior is taken to be uniform, small classes are repeated until all are about as frequent."""
    repeats, labels = splits.repeats, splits.labels
    if plan.class_mix == "estimate" and len(labels):
        counts = labels.bincount(repeats)
        repeats = repeats * (counts.max() / counts[labels]).round().long()
    epoch = np.repeat(np.arange(len(labels)), repeats.numpy())
    source, target = (PixelStore(images, image_size).batch for images in (splits.labelled, splits.target))
    return TrainingData(source, labels.numpy(), epoch, target, len(splits.target))
