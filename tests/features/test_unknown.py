"""Finding images of no class among embeddings, and the head that answers for them."""

import numpy as np
import pytest
import torch
from embeddings import domains

import tams
from tams.features import neighbours, unknown
from tams.features.estimate import Estimate
from tams.features.linear import Examples, fit_head
from tams.features.open_set import counting_unknown, with_unknown_row
from tams.features.unknown import unknown_probabilities

KNOWN = 6
NAMES = np.array(["ant", "bee", "cat", "dog", "eel", "fox", "unknown"])


def opened(counts, **task):
    """The source lacks every class after the first KNOWN, which all get the label KNOWN."""
    source, target, labels = domains(counts, **task)
    numbers = source.probabilities.argmax(1)
    known = Examples.balanced(source.features[numbers < KNOWN], numbers[numbers < KNOWN], KNOWN)
    return known, target, labels.clamp(max=KNOWN)


def found(source, target, **options):
    return unknown_probabilities(source, [(source.features, target)], **options) > 0.5


def adapted(source, target, names=NAMES, **options):
    return tams.adapt_features(source.features, names[source.probabilities.argmax(1)], target, **options)


def test_whole_clusters_are_found_where_single_images_are_in_doubt():
    source, target, labels = opened([50] * 11, shift=0.5, noise=0.7)
    assert (found(source, target) == (labels == KNOWN)).float().mean() > 0.95


def test_a_sample_of_every_class_stands_for_a_large_source(monkeypatch):
    source, target, labels = opened([50] * 11, shift=0.5, noise=0.7)
    compared = []
    monkeypatch.setattr(neighbours, "POOL", len(source.features) // 2)
    monkeypatch.setattr(unknown, "nearest", lambda *given: compared.append(given) or neighbours.nearest(*given))
    assert (found(source, target) == (labels == KNOWN)).float().mean() > 0.9
    assert [min(len(queries), len(known)) for queries, known, _ in compared] == [neighbours.POOL] * 2


@pytest.mark.parametrize("task", [{"shift": 1.5}, {"noise": 2.0}, {"drift": 0.4}, {"own": 1.0}], ids=str)
@pytest.mark.parametrize("counts", [[50] * 6, [150, 60, 20, 5, 0, 0]], ids=["even", "uneven"])
def test_a_shift_alone_makes_nothing_unknown(counts, task):
    assert found(*opened(counts, **task)[:2]).float().mean() < 0.02


def test_a_few_suspects_count_only_where_they_are_expected():
    source, target, labels = opened([50] * 6 + [15], noise=0.8)
    assert not found(source, target).any()
    assert (adapted(source, target, expect_unknown=True).labels[labels == KNOWN] == "unknown").mean() > 0.7


@pytest.mark.parametrize("stricter", [{"TRUSTED": 1.0}, {"OWN_CLASS": 1.1, "CRISP": 0.0}], ids=str)
def test_suspects_count_only_beside_sound_cores(stricter, monkeypatch):
    source, target, labels = opened([50] * 11, shift=0.5, noise=0.7)
    assert found(source, target)[labels == KNOWN].float().mean() > 0.9
    for name, value in stricter.items():
        monkeypatch.setattr(f"tams.features.unknown.{name}", value)
    assert found(source, target).float().mean() < 0.05


def test_outliers_are_found_even_where_classes_are_not_clusters():
    source, target, _ = domains([100] * 2, noise=2.0)
    offset, strangers = torch.full((target.shape[1],), 4.0), domains([10, 10], noise=2.0, seed=1)[1]
    said = found(source._replace(features=source.features + offset), torch.cat([target + offset, strangers]))
    assert said[200:].all() and not said[:200].any()


@pytest.mark.parametrize("target", [torch.ones(1, 48), torch.ones(40, 48), torch.zeros(40, 48)], ids=str)
def test_a_target_of_copies_has_nothing_unknown(target):
    source = opened([1] * 6)[0]
    assert (unknown_probabilities(source, [(source.features, target)]) < 0.5).all()


def test_adapt_features_answers_unknown_for_new_rows_too():
    source, target, labels = opened([80] * 10, shift=0.5)
    result, truth = adapted(source, target[::2], unknown=True), NAMES[labels]
    low, high = result.estimated_accuracy_range
    assert result.classes.tolist() == NAMES.tolist() and (result.labels == truth[::2]).mean() > 0.97
    assert (NAMES[result.predict_proba(target[1::2]).argmax(1)] == truth[1::2]).mean() > 0.95
    assert 0.8 < low < result.estimated_accuracy < high


def test_among_numbers_the_answer_is_minus_one_and_a_source_may_have_it_already():
    source, target, labels = opened([40] * 10)
    for names, classes in ((np.arange(6), [*range(6), -1]), (np.arange(6) - 1, [*range(-1, 5)])):
        result = adapted(source, target, names, unknown=True)
        assert result.classes.tolist() == classes
        assert (result.labels == np.r_[names, -1][labels]).mean() > 0.97


def test_without_the_answer_their_confidence_and_the_estimate_fall():
    source, target, labels = opened([40] * 10, shift=0.5)
    with pytest.warns(UserWarning, match="About 40% of the target"):
        result = adapted(source, target)
    confidences, known = result.probabilities.max(1), (labels < KNOWN).numpy()
    assert confidences[~known].mean() < 0.4 and confidences[known].mean() > 0.85
    assert (result.labels == NAMES[labels])[known].mean() > 0.97
    assert result.estimated_accuracy == pytest.approx(0.6, abs=0.06) and result.verdict != "good"


def test_with_nothing_to_learn_from_the_row_takes_only_what_has_least_evidence():
    source, target, labels = opened([100] * 8)
    known, head = target[labels < KNOWN], fit_head(source)
    wider = with_unknown_row(head, source.features, known, torch.zeros(len(known)), KNOWN)
    assert torch.equal(wider.weight[:KNOWN], head.weight)
    assert (wider(known).argmax(1) == KNOWN).sum() <= 3
    assert (wider(target[labels == KNOWN]).argmax(1) == KNOWN).float().mean() > 0.5


def test_the_estimate_counts_them():
    unknown, known = torch.tensor([1.0, 0.8, 0.0, 0.0]), Estimate(0.9, 0.8, 1.0)
    assert counting_unknown(known, unknown, answers=True) == pytest.approx((0.9, 0.8, 1.0))
    assert counting_unknown(known, unknown, answers=False) == pytest.approx((0.495, 0.48, 0.5))
