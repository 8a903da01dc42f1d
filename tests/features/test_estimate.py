"""The estimate, its range and the verdict, without target labels."""

import pytest
import torch
from embeddings import domains

from tams.features.estimate import Signals, estimate, signals
from tams.features.linear import accuracy, fit_head
from tams.features.self_training import label_with_advice
from tams.features.support import skill_of
from tams.features.verdict import verdict

SOURCE, TARGET, LABELS = domains([60] * 5, shift=0.3)
RIGHT = fit_head(SOURCE)(TARGET)
SURE = Signals(
    images=1000,
    agreement=0.98,
    neighbours=0.98,
    source=0.99,
    support=0.9,
    geometry=0.8,
    diversity=1.0,
    shifted=1.0,
)


def judged(logits, other=None):
    return estimate(signals(SOURCE, TARGET, TARGET, logits, 0.99, other), 5)


def test_the_estimate_follows_the_truth():
    truths, estimates = [], []
    for noise in (0.5, 1.6, 4.0):
        source, target, labels = domains([60] * 5, noise=noise, shift=0.3)
        found = label_with_advice(source, target, [], 10.0)
        truths.append(accuracy(found, labels))
        estimates.append(estimate(signals(source, target, target, found, truths[-1]), 5).accuracy)
    assert truths[0] - truths[2] > 0.5
    assert estimates == sorted(estimates, reverse=True) == pytest.approx(truths, abs=0.25)


def test_a_model_that_has_talked_itself_into_swapping_two_classes_is_doubted():
    right, swapped = judged(RIGHT), judged(100 * RIGHT[:, [1, 0, 2, 3, 4]])
    assert verdict(right.low, right.high) == "good" != verdict(swapped.low, swapped.high)
    assert swapped.accuracy < right.accuracy - 0.05


def test_a_source_trained_model_is_believed_where_the_frozen_features_are_blind():
    noise = torch.randn(TARGET.shape, generator=torch.Generator().manual_seed(0))
    biased = RIGHT + torch.tensor([50.0, 0, 0, 0, 0])
    alone, helped = (
        estimate(signals(SOURCE, noise, TARGET, RIGHT, 0.99, other)._replace(geometry=0.3), 5)
        for other in (None, biased)
    )
    assert alone.accuracy + 0.05 < helped.accuracy
    assert verdict(helped.low, helped.high) == "unsure"


@pytest.mark.parametrize("signal", ["agreement", "neighbours", "source"])
def test_a_worse_signal_lowers_the_estimate(signal):
    assert estimate(SURE._replace(**{signal: 0.4}), 5).accuracy < estimate(SURE, 5).accuracy - 0.03


@pytest.mark.parametrize("changes", [{"support": 0.5}, {"diversity": 0.3}, {"images": 1}])
def test_little_support_few_classes_or_few_images_widen_the_range(changes):
    assert estimate(SURE._replace(**changes), 5).low < estimate(SURE, 5).low - 0.02


def test_copies_of_the_targets_images_prove_nothing():
    source, target, _ = domains([20] * 5, noise=1.6, shift=0.3)
    logits = fit_head(source)(target)
    copies = target.repeat(4, 1)
    assert signals(source, copies, copies, logits.repeat(4, 1), 0.9) == signals(
        source, target, target, logits, 0.9
    )


def test_small_classes_are_not_held_against_a_model():
    source, target, _ = domains([2] * 12)
    assert signals(source, target, target, fit_head(source)(target), 0.99).neighbours > 0.9


def test_neat_clusters_of_other_things_are_poor():
    strangers = domains([60] * 5, seed=1)[1]
    found = signals(SOURCE, strangers, strangers, label_with_advice(SOURCE, strangers, [], 10.0), 0.99)
    assert found.neighbours > 0.9 and verdict(*estimate(found, 5)[1:]) != "good"
    assert verdict(*estimate(SURE._replace(geometry=0.03), 5)[1:]) == "poor"


def test_neighbours_prove_less_among_few_classes():
    shifted = SURE._replace(neighbours=0.9, geometry=0.4)
    two, many = (skill_of(estimate(shifted, classes).accuracy, classes) for classes in (2, 20))
    assert two + 0.2 < many


def test_under_a_slight_shift_the_sources_accuracy_holds_though_classes_are_not_clusters():
    slight = SURE._replace(neighbours=0.5, source=0.9, geometry=0.98)
    assert estimate(slight, 2).accuracy > 0.9 > 0.8 > estimate(slight._replace(geometry=0.5), 2).accuracy


def test_nothing_is_good_without_support():
    assert verdict(*estimate(SURE, 5)[1:]) == "good"
    assert verdict(*estimate(SURE._replace(support=0.55), 5)[1:]) == "unsure"


@pytest.mark.parametrize(("low", "high", "word"), [(0.8, 0.9, "good"), (0.79, 1, "unsure"), (0.2, 0.59, "poor")])
def test_a_verdict_holds_over_the_whole_range(low, high, word):
    assert verdict(low, high) == word
