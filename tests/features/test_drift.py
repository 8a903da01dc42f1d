"""The drift detector, on Gaussian classes."""

import numpy as np
import pytest
import torch

from tams.features.drift import DriftDetector
from tams.features.estimate import Estimate
from tams.features.linear import Head

CLASSES, WIDTH = 4, 48
RUNS_ESTIMATE = Estimate(0.95, 0.9, 0.98)
CENTRES, DIRECTION = torch.randn(CLASSES + 1, WIDTH, generator=torch.Generator().manual_seed(0)).split(CLASSES)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


def images(count, shift=0.0, noise=1.0, classes=CLASSES):
    """`shift` is a share of the distance of an image from its class's centre."""
    return CENTRES[torch.randint(classes, [count])] + noise * torch.randn(count, WIDTH) + shift * DIRECTION


def detector_of(target):
    return DriftDetector(target, Head(CENTRES / 8, -CENTRES.square().sum(1) / 16), RUNS_ESTIMATE)


@pytest.fixture
def detector(seeded):
    return detector_of(images(600))


def judged(detector, features):
    return detector.judge(detector.tally().add(detector.place(features)))


def alarms(detector, *arguments, **keywords):
    return np.mean([judged(detector, images(*arguments, **keywords)).drifted for _ in range(40)])


@pytest.mark.parametrize("size", [1, 2, 10, 100])
@pytest.mark.parametrize("target_images", [30, 600])
def test_fresh_images_seldom_raise_an_alarm(size, target_images):
    assert alarms(detector_of(images(target_images)), size) <= 0.05


def test_a_shift_is_caught_though_few_images_are_strange(detector):
    assert alarms(detector, 100, shift=0.3) >= 0.95
    found = judged(detector, images(1000, shift=0.3))
    assert 0.15 < found.shift < 0.3 and not found.too_many_strange


def test_strange_images_are_caught_though_they_share_no_direction(detector):
    found = judged(detector, torch.cat([images(80), images(20, noise=2)]))
    assert found.drifted and not found.is_shifted
    assert not judged(detector, torch.cat([images(95), images(5, noise=2)])).drifted


def test_one_strange_image_alone_is_an_alarm_and_among_a_few_is_not(detector):
    assert judged(detector, images(1, noise=2)).drifted
    assert not judged(detector, torch.cat([images(4), images(1, noise=2)])).drifted


def test_a_trivial_difference_in_a_huge_batch_is_no_drift(detector):
    found = judged(detector, images(100_000, shift=0.08, noise=1.05))
    assert found.shift > 0.04 and not found.drifted and not found.shares_changed


def test_another_mix_of_classes_is_told_but_is_no_drift():
    small = detector_of(images(60))
    found = judged(small, images(500, classes=1))
    assert found.shares_changed and not found.drifted
    assert not judged(small, images(8)).shares_changed


def test_the_estimate_is_the_runs_and_its_range_widens_for_few_images(detector):
    many, one = (judged(detector, images(count)).estimate for count in (5000, 1))
    assert many == pytest.approx(RUNS_ESTIMATE, abs=0.02)
    assert one.low < 0.1


def test_the_estimate_falls_with_confidence_and_never_rises(detector):
    features = images(2000)
    by_confidence = features[detector.place(features).confidences.argsort()]
    assert judged(detector, by_confidence[:20]).estimate.accuracy < 0.8
    assert judged(detector, by_confidence[-20:]).estimate.accuracy <= RUNS_ESTIMATE.accuracy


def test_no_high_accuracy_is_promised_for_drifted_images_however_confident_the_model(detector):
    exaggerated = 3 * images(100)
    assert detector.place(exaggerated).confidences.mean() > 0.99
    assert judged(detector, exaggerated).estimate.accuracy < 0.3
    near = judged(detector, images(100, shift=0.3)).estimate
    assert near.low == 0 and near.accuracy < 0.8


def test_a_large_shift_lowers_the_guess_further_than_confidence_does(detector):
    placed = detector.place(images(100))
    together = placed._replace(directions=0.9 * torch.eye(WIDTH)[:1].expand(100, -1))
    assert detector.judge(detector.tally().add(together)).estimate.accuracy < 0.25


def test_a_target_of_identical_features_finds_any_other_strange():
    detector = detector_of(CENTRES[:1].expand(20, -1))
    assert judged(detector, images(5)).drifted
    assert not judged(detector, CENTRES[:1]).drifted


def test_a_few_strange_images_lower_the_ranges_low_end(detector):
    placed = detector.place(images(5000))
    barely = placed._replace(strangeness=torch.where(torch.arange(5000) < 400, 1.01, placed.strangeness))
    found = detector.judge(detector.tally().add(barely))
    assert not found.drifted and found.estimate.low < RUNS_ESTIMATE.low - 0.07


def test_a_slight_change_of_class_shares_is_not_told_however_sure():
    found = judged(detector_of(images(2000)), torch.cat([images(9000), images(1000, classes=1)]))
    assert not found.shares_changed


def test_a_rare_class_is_not_shifted_though_its_neighbours_are_of_others():
    def rare(count):
        return CENTRES[3] + 0.3 * torch.randn(count, WIDTH)

    found = judged(detector_of(torch.cat([images(600, noise=0.3, classes=3), rare(4)])), rare(100))
    assert found.shares_changed and not found.is_shifted
