"""`tams.adapt_features`."""

import numpy as np
import pytest
from embeddings import domains

import tams

NAMES = np.array(["ant", "bee", "cat", "dog", "eel", "fox"])


def arrays(**task):
    source, target, labels = domains([60] * 6, **task)
    return source.features.numpy(), NAMES[source.probabilities.argmax(1)], target.numpy(), NAMES[labels]


def test_it_undoes_a_shift_and_its_confidences_follow_its_estimate():
    source, labels, target, truth = arrays(shift=0.9)
    result = tams.adapt_features(source, labels, target)
    low, high = result.estimated_accuracy_range
    assert (result.labels == truth).mean() > 0.95 and low < result.estimated_accuracy < high
    assert result.probabilities.max(1).mean() == pytest.approx(result.estimated_accuracy, abs=1e-3)
    assert result.predict_proba(target[:5]) == pytest.approx(result.probabilities[:5], abs=1e-5)


def test_the_targets_order_changes_nothing():
    source, labels, target, _ = arrays(shift=0.5, noise=1.5)
    forwards, backwards = (tams.adapt_features(source, labels, rows) for rows in (target, target[::-1]))
    assert forwards.probabilities == pytest.approx(backwards.probabilities[::-1], abs=1e-5)


@pytest.mark.filterwarnings("ignore:About .* of the target")
def test_a_close_target_is_good_and_an_unrelated_one_or_noise_is_not():
    source, labels, target, _ = arrays(shift=0.2)
    assert tams.adapt_features(source, labels, target).verdict == "good"
    for stranger in (arrays(seed=1)[2], np.random.default_rng(0).normal(size=target.shape)):
        assert tams.adapt_features(source, labels, stranger).verdict != "good"


@pytest.mark.parametrize(
    ("place", "spoil", "cause"),
    [
        (0, lambda source: source[0], "source has the shape"),
        (0, lambda source: [["a"]], "not an array of numbers"),
        (1, lambda labels: labels[1:], "one for each"),
        (1, lambda labels: [None, *labels[1:]], "missing"),
        (1, lambda labels: ["ant"] * len(labels), "one class"),
        (2, lambda target: target[:, 1:], r"Give \(images, 48\)"),
        (2, lambda target: target * np.nan, "not finite"),
    ],
)
def test_mistakes_are_named(place, spoil, cause):
    given = list(arrays()[:3])
    given[place] = spoil(given[place])
    with pytest.raises(tams.InputError, match=cause):
        tams.adapt_features(*given)
