"""What changes from step to step: the rate, the reversal and the place in the data."""

import math

import pytest
import torch
from jobs import batch_of, make_trainer
from pytest import approx

from tams.training.feed import reversal_strength
from tams.training.optimiser import rate_factor


@pytest.mark.parametrize("steps", [100, 5000])
def test_the_rate_rises_for_a_tenth_and_falls_as_a_cosine(steps):
    rising = steps // 10
    factors = [rate_factor(step, steps, 0.1) for step in range(steps)]
    assert factors[:rising] == approx([(step + 1) / rising for step in range(rising)])
    falling = [math.cos(math.pi / 2 * step / (steps - rising)) ** 2 for step in range(steps - rising)]
    assert factors[rising:] == approx(falling)


@pytest.mark.parametrize("warmup", [0, 0.5, 1])
def test_every_step_of_a_very_short_run_learns(warmup):
    assert all(0 < rate_factor(step, steps, warmup) <= 1 for steps in (1, 2, 3) for step in range(steps))


@pytest.mark.parametrize("step", [0, 500, 5000])
def test_reversal_follows_the_released_code(step):
    assert reversal_strength(step / 5000) == approx(2 / (1 + math.exp(-10 * step / 10000)) - 1)


def test_the_loop_sets_each_parts_rate():
    trainer = make_trainer(steps=4, warmup=0.5)
    rates = [[group["lr"] for group in trainer.optimiser.param_groups] for _ in trainer.run()]
    assert rates == [approx([0.003 * factor, 0.03 * factor, 0.003 * factor]) for factor in (0.5, 1, 1, 0.5)]


def test_each_epoch_shows_every_image_once_in_a_new_order():
    trainer = make_trainer(steps=6)
    first, second = torch.cat([batch_of(trainer, step).target_indices for step in range(6)]).view(2, 12).tolist()
    assert sorted(first) == sorted(second) == list(range(12))
    assert first != second
