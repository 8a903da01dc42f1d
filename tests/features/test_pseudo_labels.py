"""Pseudo-labels from embeddings. Each part has a task that is lost without it."""

from itertools import cycle

import pytest
import torch
from embeddings import domains

from tams.features import common_space, modes, neighbours, pseudo_labels, self_training
from tams.features.class_prior import class_prior
from tams.features.common_space import is_shifted
from tams.features.linear import Examples, accuracy, fit_head
from tams.features.modes import Modes
from tams.features.self_training import adapted_head, label_with_advice
from tams.features.separation import class_share_of_variance, classes_are_clusters
from tams.features.support import Support

PARTIAL = {"counts": [100, 0, 60, 0, 0, 0], "shift": 0.9, "noise": 0.8, "shared": 1.5, "own": 0.5}
RARE = {"counts": [80, 70, 70, 70, 60, 60, 5], "shift": 0.3, "noise": 0.8}
# A module's constant, the value that switches the part off, and the task.
PARTS = {
    "clustering": (pseudo_labels, "ROUNDS", 0, {"counts": [6] * 8, "shift": 0.9, "noise": 0.4, "shared": 1.5}),
    "whitening": (common_space, "WHITENING", 0.0, RARE | {"noise": 0.4, "shared": 1.5}),
    "damping": (pseudo_labels, "DAMPING", 0.0, PARTIAL),
    "anchoring": (pseudo_labels, "ANCHOR", 1e-3, PARTIAL),
    "the prior": (pseudo_labels, "PRIOR_POWER", 0.0, PARTIAL),
    "smoothing": (pseudo_labels, "SMOOTHING", 0.0, RARE | {"counts": [100] * 6 + [3] * 2}),
    "balancing": (
        pseudo_labels,
        "BALANCING",
        0.0,
        {"counts": [90] * 8, "shift": 0.3, "noise": 0.3, "shared": 1.5, "drift": 0.55},
    ),
}


def score(source, target, labels, logits=None):
    logits = fit_head(source)(target) if logits is None else logits
    return accuracy(pseudo_labels.pseudo_labels(source, target, logits), labels)


@pytest.mark.parametrize("part", PARTS)
def test_each_part_earns_its_place(part, monkeypatch):
    module, constant, off, task = PARTS[part]
    with_it = score(*domains(**task))
    monkeypatch.setattr(module, constant, off)
    assert with_it > max(score(*domains(**task)) + 0.04, 0.8)


def test_other_starts_outvote_a_classifier_that_swaps_two_classes():
    source, target, labels = domains([40] * 4, shift=0.3)
    assert score(source, target, labels, fit_head(source)(target)[:, [1, 0, 2, 3]]) > 0.95


def test_balancing_that_fills_absent_classes_is_vetoed(monkeypatch):
    monkeypatch.setattr(pseudo_labels, "BALANCING_ONSET", 0)  # so that even this target is balanced
    task = domains([200, 0, 200, 0, 0, 0], shift=0.3, noise=0.9)
    assert score(*task) > 0.95
    monkeypatch.setattr(pseudo_labels, "VETO", float("inf"))
    assert score(*task) < 0.9


def test_a_few_more_reverse_mistakes_do_not_veto_balancing(monkeypatch):
    task, reverse = domains(**PARTS["balancing"][3]), cycle([0.98, 0.95])  # without balancing, and with it
    monkeypatch.setattr(pseudo_labels, "support", lambda *_: Support(0, next(reverse), 0))
    balanced = score(*task)
    monkeypatch.setattr(pseudo_labels, "SLIGHT_ERROR", 0)
    assert balanced > score(*task) + 0.04


def test_in_a_large_target_neighbours_come_from_a_share_of_it(monkeypatch):
    monkeypatch.setattr(neighbours, "POOL", 100)
    source, _, _ = domains([1] * 5, noise=0.2)
    found, labels = neighbours.Graph(source.features, 5).indices, source.probabilities.argmax(1)
    assert (labels[found] == labels[:, None]).all()
    assert found[:75].max() < 75 <= found[75:].min()


def test_classes_are_clusters_if_compact_or_broad_but_not_if_images_vary_in_other_ways():
    compact, styled = (domains([1] * 16, noise=0.3, shared=shared)[0] for shared in (0.0, 6.0))
    assert classes_are_clusters(compact) and not classes_are_clusters(styled)
    assert class_share_of_variance(broad(compact, 2)) < 0.1 and classes_are_clusters(broad(compact, 2))
    assert classes_are_clusters(domains([1] * 16, noise=0.9)[0])


@pytest.mark.parametrize(("counts", "shift", "gain"), [([80] * 3, 1.0, 0.05), ([200, 20, 20], 0.0, -0.02)])
def test_without_clusters_a_probe_is_centred_only_as_far_as_the_shift_is_in_doubt(counts, shift, gain):
    source, target, labels = domains(counts, shift=shift, noise=1.2)
    found = label_with_advice(source, target, [], 10.0, clusters=False)
    assert accuracy(found, labels) > accuracy(fit_head(source)(target), labels) + gain


def test_an_adapted_head_undoes_a_shift():
    source, target, labels = domains([60] * 6, shift=0.9)
    head = adapted_head(source, target, label_with_advice(source, target, [], 10.0), 10.0)
    assert accuracy(fit_head(source)(target), labels) < 0.8 < 0.95 < accuracy(head(target), labels)


@pytest.mark.parametrize(
    "counts", [[0, 80, 0, 60, 0, 0, 0, 0], [0, 0, 100, 0, 0, 0, 0, 0], [4, 100, 60, 35, 20, 12, 8, 5], [2] * 8]
)
def test_an_uneven_target_is_not_harmed_and_its_prior_is_found(counts):
    source, target, labels = domains(counts, shift=0.3, noise=0.7)
    found = label_with_advice(source, target, [], 10.0)
    assert accuracy(found, labels) >= accuracy(fit_head(source)(target), labels) - 0.01
    assert (class_prior(found) - torch.tensor(counts) / sum(counts)).abs().max() < 0.07


def broad(source, classes):
    """The same examples, with several of the original classes in each."""
    return Examples.balanced(source.features, source.probabilities.argmax(1) % classes, classes)


def test_only_a_class_of_unlike_things_is_split():
    source, _, _ = domains([1] * 6)
    assert Modes.of(source).classes.tolist() == list(range(6))
    found = Modes.of(broad(source, 2))
    pairs = torch.stack([found.members, source.probabilities.argmax(1)], 1).unique(dim=0)
    assert len(pairs) == len(found.classes) == 6


def test_modes_follow_classes_that_mix_unlike_things(monkeypatch):
    source, target, labels = domains([40] * 8, shift=0.9, noise=0.6)
    with_modes = score(broad(source, 2), target, labels % 2)
    monkeypatch.setattr(modes, "SPLITTING_ROUNDS", 0)
    assert with_modes > max(score(broad(source, 2), target, labels % 2) + 0.04, 0.95)


@pytest.mark.parametrize("counts", [[40] * 4, [0, 90, 0, 0], [3] * 4])
def test_a_shift_is_told_from_a_change_of_class_prior(counts):
    assert [is_shifted(*domains(counts, shift)[:2]) for shift in (0.0, 0.6)] == [False, True]


def test_an_adviser_corrects_the_student():
    source, target, labels = domains([50] * 5, noise=2.0)
    advice, advised_target, _ = domains([50] * 5, seed=1)
    alone = label_with_advice(source, target, [], 10.0)
    advised = label_with_advice(source, target, [(advice.features, advised_target)], 10.0)
    assert accuracy(alone, labels) < 0.9 < 0.95 < accuracy(advised, labels)


def test_an_adviser_that_groups_the_target_by_something_else_is_played_down(monkeypatch):
    source, target, labels = domains([50] * 8, noise=0.9)
    advice, advised_target, _ = domains([50] * 8, noise=0.1, seed=1)
    lost = [(advice.features, advised_target[torch.randperm(400, generator=torch.Generator().manual_seed(0))])]
    assert accuracy(label_with_advice(source, target, lost, 10.0), labels) > 0.9
    monkeypatch.setattr(self_training, "agreement", lambda *scores: 1.0)
    assert accuracy(label_with_advice(source, target, lost, 10.0), labels) < 0.6


@pytest.mark.parametrize("part", ["PROBE_VOTE", "SMOOTHING"])
def test_a_centred_probe_and_the_neighbours_each_mend_a_trained_model(part, monkeypatch):
    source, frozen, labels = domains([60] * 3, shift=1.5, noise=1.2)
    other, trained, _ = domains([60] * 3, noise=2.5, seed=1)
    logits = fit_head(other)(trained)
    with_it = accuracy(self_training.label_by_vote(source, frozen, trained, logits), labels)
    monkeypatch.setattr(self_training, part, 0.0)
    assert with_it > accuracy(self_training.label_by_vote(source, frozen, trained, logits), labels) + 0.015


@pytest.mark.parametrize("source_rows", [slice(None), slice(3)], ids=["many a class", "one a class"])
@pytest.mark.parametrize("target_rows", [[0], [0] * 20, [0, 12]], ids=["one", "copies", "two"])
def test_the_smallest_domains_are_labelled(source_rows, target_rows):
    source, target, labels = domains([10] * 3, noise=0.2)
    found = label_with_advice(Examples(*(part[source_rows] for part in source)), target[target_rows], [], 10.0)
    torch.testing.assert_close(found.sum(1), torch.ones(len(target_rows)))
    assert accuracy(found, labels[target_rows]) == 1
