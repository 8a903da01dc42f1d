"""A learning rate from how far one step moves the features. Backbones differ in this tenfold."""

import copy

import numpy as np
import torch
import torch.nn.functional as F

from tams.config.plan import Plan
from tams.features.linear import spread
from tams.models.inference import to_images
from tams.models.network import Network
from tams.pipeline.splits import Splits
from tams.runtime.hardware import Hardware

# Small enough for the features to move in proportion.
TRIAL_RATE, TRIAL_IMAGES = 1e-6, 16
# The share of the features' spread by which Adam's first step should move images that it did not see.
MOVEMENT = 0.1
# Full training is meant to move the features far.
FULL_TRAINING_FACTOR = 5
# Outside these, the measurement is more likely wrong than the backbone odd.
USUAL_RATES = (1e-5, 3e-4)
# The paper's lower rate. The measurement is of Adam's step, and says nothing about SGD's.
SGD_RATE = 0.003


def suitable_rate(network: Network, splits: Splits, plan: Plan, hardware: Hardware) -> float:
    if plan.optimiser == "sgd":
        return SGD_RATE
    images = splits.labelled if splits.has_source else splits.target
    pixels = images.batch(np.arange(TRIAL_IMAGES) % len(images), network.image_size)
    rate = np.clip(MOVEMENT / movement(network, pixels, plan.frozen_share, hardware), *USUAL_RATES)
    if plan.regime == "full":
        rate = min(FULL_TRAINING_FACTOR * rate, USUAL_RATES[1])
    return float(f"{rate:.1e}")


def movement(network: Network, pixels: np.ndarray, frozen_share: float, hardware: Hardware) -> float:
    """How far one Adam step moves the features of images that it did not see: in spreads for a rate of 1."""
    trial = copy.deepcopy(network).eval()
    trial.freeze(frozen_share)
    stepped_on, others = to_images(pixels, hardware.device).chunk(2)
    features = trial(stepped_on).features
    # Any loss that mixes all the features serves: Adam's first step keeps only the gradient's signs.
    directions = torch.randn(features.shape, generator=torch.Generator().manual_seed(0)).to(features)
    (F.normalize(features) * directions).sum().backward()
    with torch.no_grad():
        before = trial(others).features
        for parameter in trial.model.parameters():
            if parameter.grad is not None:
                parameter -= TRIAL_RATE * parameter.grad.sign()
        moved = (trial(others).features - before).norm(dim=1).median() / spread(before)
    return (moved / TRIAL_RATE).nan_to_num(torch.inf).clamp_min(1e-6).item()
