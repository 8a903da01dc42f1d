"""A few labels on clusters of features: which to ask for, what they change, and what they measure."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.stats import binom, binomtest

from tams.features.few_labels import FewLabels
from tams.features.intervals import Measured, binomial_interval, sample_length
from tams.features.linear import accuracy
from tams.features.questions import questions

CLUSTERS = torch.arange(240) % 6
LABELS = CLUSTERS % 3


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


FEATURES = 4 * F.one_hot(CLUSTERS, 16) + 0.5 * noise(240, 16)


def logits(labels):
    return 3 * F.one_hot(labels, 3) + 0.3 * noise(len(labels), 3, seed=1)


def after(images, rows):
    rows = torch.tensor(rows)
    return images.head(rows, LABELS[rows])(images.features)


def test_two_labels_turn_a_wrong_cluster_and_leave_the_others():
    wrong = torch.where(CLUSTERS == 4, 0, LABELS)
    assert accuracy(after(FewLabels(FEATURES, [logits(wrong)]), [0, 1, 4, 10]), LABELS) > 0.98


def test_labels_choose_the_candidate_that_is_right_also_where_none_was_given():
    images = FewLabels(FEATURES, [logits((LABELS + 1) % 3), logits(LABELS)[:100]])
    rows = torch.arange(4)
    assert images.shares(rows, LABELS[rows])[1] > 0.8
    assert accuracy(after(images, range(4)), LABELS) > 0.98


def test_labels_that_agree_with_the_model_do_not_hand_over_to_a_surer_one():
    hesitant = logits(LABELS) * (0.1 + noise(240, 1, seed=5).abs())
    sure_but_worse = F.one_hot(torch.where(CLUSTERS == 4, 0, LABELS)).float()
    images, rows = FewLabels(FEATURES, [hesitant, sure_but_worse]), [0, 1, 2, 3, 5, 6, 7, 8, 9, 11]
    assert accuracy(after(images, rows), LABELS) == 1


def test_one_doubtful_image_does_not_unseat_the_model():
    two = LABELS.clamp(max=1)
    slips = two.clone()
    slips[[0, 1]] = 1 - two[[0, 1]]
    rival = torch.where((CLUSTERS == 4) | (torch.arange(240) == 0), 1 - two, two)
    images = FewLabels(FEATURES, [F.one_hot(guess).float() for guess in (slips, rival)])
    rows = torch.tensor([0, 1, 2, 3, 5, 6, 7, 8, 9, 11])
    assert images.shares(rows, two[rows])[0] > 0.5


def test_another_view_finds_the_neighbours_that_the_features_hide():
    blurred, no_idea = FEATURES + 3 * noise(240, 16, seed=2), [noise(240, 3, seed=3)]
    alone, helped = (
        accuracy(after(FewLabels(blurred, no_idea, views), range(6)), LABELS) for views in ([], [FEATURES])
    )
    assert helped > alone + 0.1


def test_the_head_gives_an_image_its_label_against_its_neighbours():
    features = torch.cat([FEATURES, 0.5 * noise(240, 300, seed=4)], 1)
    rows, labels = torch.arange(13), torch.cat([LABELS[:12], torch.tensor([2])])
    predicted = FewLabels(features, [logits(LABELS)]).head(rows, labels)(features).argmax(1)
    assert predicted[12] == 2 != LABELS[12]
    assert (predicted == LABELS).sum() > 235


def test_held_out_predictions_know_nothing_of_their_own_labels():
    images, rows = FewLabels(noise(60, 200), [noise(60, 3, seed=1)]), torch.arange(30)
    assert accuracy(images.head(rows, LABELS[rows])(images.features[rows]), LABELS[rows]) == 1
    assert (images.held_out(rows, LABELS[rows], rows) == LABELS[rows]).float().mean() < 0.6


def test_the_first_questions_cover_the_clusters_that_no_label_speaks_for():
    kernel = FewLabels(FEATURES, [logits(LABELS)]).diffusion
    unasked = [row for row in CLUSTERS.argsort(stable=True).tolist() if row not in (3, 4, 5)]
    asked = questions(kernel, [3, 4, 5], unasked, 100)
    assert len({row for row, _ in asked} - {3, 4, 5}) == 100
    assert len({CLUSTERS[row].item() for row, _ in asked[:2]} - {3, 4, 5}) == 2
    drawn = [row for row, random in asked if random]
    assert drawn == unasked[: len(drawn)]
    assert [sum(random for _, random in asked[:count]) for count in (27, 97)] == [9, 55]


@pytest.mark.parametrize(("right", "images"), [(0, 5), (7, 10), (57, 57), (640, 1000)])
def test_the_interval_is_the_exact_binomial_one(right, images):
    assert binomial_interval(right, images) == pytest.approx(
        binomtest(right, images).proportion_ci(0.9, "exact"), abs=1e-4
    )


def test_the_interval_holds_even_if_only_mistakes_are_skipped():
    def holds(right):
        skipped = (40 - right) // 2
        low, high = Measured(right, 40 - skipped, skipped).interval
        return low <= 0.6 <= high

    assert binom.pmf(np.arange(41), 40, 0.6) @ [holds(right) for right in range(41)] > 0.88


def test_the_labels_asked_for_halve_the_interval():
    measured = Measured(8, 10)
    more = measured.more_to_halve()
    widths = [np.ptp(binomial_interval(0.8 * images, images)) for images in (10, 10 + more, more)]
    assert widths[1] <= widths[0] / 2 < widths[2]


@pytest.mark.parametrize(
    ("answered", "length"), [("", 0), ("1111000", 4), ("1101111000001", 7), ("0010010001", 0), ("1" * 9, 9)]
)
def test_scattered_labels_are_no_sample(answered, length):
    assert sample_length([mark == "1" for mark in answered]) == length
