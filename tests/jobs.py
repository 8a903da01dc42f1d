"""Tiny runs and trainers whose settings are explicit, so that tuning the quick preset changes no test."""

import csv
import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from toys import TINY, tiny_model

from tams.config.plan import Plan
from tams.config.presets import with_preset
from tams.methods import Setup, find_method
from tams.models.transformer import Transformer
from tams.runtime.hardware import Hardware
from tams.training.feed import TrainingData
from tams.training.loop import Trainer

PAPER = {"preset": "paper", "lr": 0.03}
WARM = {
    "preset": "paper",
    "head": "adapted",
    "class_mix": "estimate",
    "optimiser": "adamw",
    "lr": 1e-4,
    "attention": "self",
    "target_view": "masked",
    "neighbours": 3,
    "mask_tokens": "last",
    "mask_source": True,
    "choose": True,
    "looks": 2,
}
FULL = {"preset": "quick", "regime": "full", "lr": 1e-4, "align": True, "source_share": 0.5}
RECIPES = {"paper": PAPER, "warm": WARM, "full": FULL}


def predictions(run):
    with Path(run, "predictions.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def assert_same_run(run, expected):
    """Bit for bit: predictions, weights and the record of every step."""
    for name in ("predictions.csv", "metrics.jsonl", "config.yaml"):
        assert (run / name).read_text() == (expected / name).read_text(), name
    weights = (load_file(folder / "model" / "model.safetensors") for folder in (run, expected))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@contextmanager
def before_step(step, action):
    """Call `action(trainer)` when `step` steps are done and the next is about to be taken."""
    train_on = Trainer.train_on

    def patched(trainer, batch, phase):
        if trainer.step == step:
            action(trainer)
        return train_on(trainer, batch, phase)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "train_on", patched)
        yield


def stopped_after(steps, number=signal.SIGTERM):
    return before_step(steps - 1, lambda _: signal.raise_signal(number))


def make_trainer(network=None, neighbourhood=None, **changes):
    """A trainer on noise, from the paper's preset. Nothing starts at zero, so every gradient matters."""
    settings = with_preset({**PAPER, **TINY, "discriminator_dropout": 0.0, "threshold": 0.0, **changes})
    settings = Plan.of(settings, settings.regime, "tiny", 32)
    network = network or Transformer(tiny_model(), 32)
    torch.manual_seed(1)
    phases = find_method(settings.method)(Setup(settings, network, classes=3, target_images=12))
    source, target = np.random.default_rng(0).integers(0, 256, (2, 12, 32, 32, 3), np.uint8)
    data = TrainingData(source.__getitem__, np.arange(12) % 3, np.arange(12), target.__getitem__, 12)
    trainer = Trainer(network, phases, data, settings, Hardware.choose("cpu", "float32"), neighbourhood)
    for parameter in trainer.parts["terms"]:
        parameter.data += 0.2 * torch.randn_like(parameter)
    return trainer


def batch_of(trainer, step=1):
    return next(trainer.feed.batches([step], trainer.phases[0].views, lambda step: step / trainer.steps))
