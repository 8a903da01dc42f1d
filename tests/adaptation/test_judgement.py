"""Choosing, estimating and asking for review, all without target labels."""

from pathlib import Path

import pytest
import torch
from adaptation.clusters import domains
from toys import CLASSES, make_domain

import tams
from tams.adaptation import review
from tams.adaptation.calibration import estimate_accuracy, question, sharpness_for
from tams.adaptation.candidates import Candidate
from tams.adaptation.linear import Head, accuracy, fit_head
from tams.adaptation.selection import choose, collapse

SOURCE, TARGET, LABELS = domains([40] * 5)
SOURCE_LABELS = SOURCE.probabilities.argmax(1)
GOOD = fit_head(SOURCE)


def candidate(name, head, tuned=False):
    return Candidate(name, head, TARGET, SOURCE.features, Path(name) if tuned else None)


def noisy(head):
    noise = torch.randn(head.weight.shape, generator=torch.Generator().manual_seed(1))
    return Head(head.weight + 20 * head.weight.std() * noise, head.bias)


@pytest.mark.parametrize("use_target", [True, False])
def test_a_worse_fine_tuned_model_is_passed_over(use_target):
    candidates = [candidate("start", GOOD), candidate("student", noisy(GOOD), tuned=True)]
    place, reason = choose(candidates, SOURCE_LABELS, use_target)
    assert place == 0
    assert "student" in reason


def test_a_better_fine_tuned_model_is_kept():
    candidates = [candidate("start", noisy(GOOD)), candidate("student", GOOD, tuned=True)]
    assert choose(candidates, SOURCE_LABELS, use_target=True)[0] == 1


def test_collapse_onto_one_class_is_named():
    start = candidate("start", GOOD)
    collapsed = candidate("student", Head(GOOD.weight, GOOD.bias + 100 * torch.eye(5)[0]))
    assert "narrowed" in collapse(collapsed, start, SOURCE_LABELS[:0], use_target=True)
    assert "held-out" in collapse(collapsed, start, SOURCE_LABELS, use_target=False)
    assert collapse(start, start, SOURCE_LABELS, use_target=True) is None


def test_ruinous_fine_tuning_is_undone(tmp_path, source, target, tiny):
    run = tams.adapt(source, target, out=tmp_path, **tiny | {"lr": 5.0, "steps": 8, "looks": 2})
    assert "undone" in run.summary["warnings"][0]
    assert run.summary["kept"].endswith("head")
    assert tams.evaluate(run, target).accuracy > 0.8


@pytest.mark.parametrize(("classes", "cautious"), [(["red"], True), (["red", "green", "blue"], False)])
def test_a_target_with_missing_classes_is_treated_with_caution(tmp_path, source, tiny, capsys, classes, cautious):
    target = make_domain(tmp_path / "target", 12, shifted=True, classes={name: CLASSES[name] for name in classes})
    run = tams.adapt(source, target, out=tmp_path / "run", **tiny)
    assert ("leans on the source" in capsys.readouterr().err) == cautious
    assert ("held-out source" in run.summary["kept_because"]) == cautious
    assert tams.evaluate(run, target).accuracy > 0.9


def test_the_estimate_follows_the_truth():
    found = []
    for noise in (0.5, 1.6, 4.0):
        source, target, labels = domains([60] * 5, noise=noise)
        logits = fit_head(source)(target)
        witnesses = question(logits.argmax(1), target, source.features, source.probabilities.argmax(1), logits)
        estimate = estimate_accuracy(witnesses)
        assert estimate.low < estimate.accuracy < estimate.high
        assert abs(estimate.accuracy - accuracy(logits, labels)) < 0.25
        found.append(estimate.accuracy)
    assert found[0] > found[1] > found[2]


def test_labels_that_only_fine_tuning_vouches_for_count_half():
    unanimous = torch.tensor([[4.0, 1.0, 1.0]] * 500)
    assert estimate_accuracy(unanimous).accuracy == 0.99
    assert estimate_accuracy(unanimous, departure=0.4).accuracy == pytest.approx(0.8)


def test_sharpness_gives_the_wanted_mean_confidence():
    logits = GOOD(TARGET)
    assert (logits * sharpness_for(logits, 0.7)).softmax(1).max(1).values.mean() == pytest.approx(0.7, abs=1e-4)


def test_review_lists_strangers_and_doubts_but_no_copies_or_labelled_images():
    target = TARGET.clone()
    target[7] = -SOURCE.features.mean(0)
    target[4] = target[3]
    confidences = torch.full((len(target),), 0.99)
    confidences[[3, 4, 5]] = torch.tensor([0.3, 0.31, 0.2])
    labelled = [row == 5 for row in range(len(target))]
    rows = dict(review.worth_reviewing(confidences, target, SOURCE.features, labelled))
    assert rows[7] == "unlike any source class"
    assert rows[3] == "doubtful"
    assert not rows.keys() & {4, 5}
