"""Small tasks on which a source-only model fails, end to end."""

import numpy as np
import pytest
import torch
from embeddings import domains
from PIL import Image
from toys import CLASSES, make_domain, make_image

import tams
from tams.features.linear import fit_head
from tams.features.selection import lost_the_source, narrowed
from tams.pipeline import warm_start
from tams.training.alignment import DistributionAlignment

FULL = {"regime": "full", "steps": 60, "batch_size": 12, "lr": 1e-3, "colour": False, "flip": True}


def lit(folder, gain, offset):
    rng = np.random.default_rng(5)
    for name, colour in CLASSES.items():
        (folder / name).mkdir()
        for index in range(40):
            pixels = np.asarray(make_image(colour, rng)) * gain + offset
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{index}.png")
    return folder


@pytest.fixture(scope="module")
def dim(tmp_path_factory):
    """A probe takes one class for another here, but the clusters are right."""
    return lit(tmp_path_factory.mktemp("dim"), 0.6, 0)


@pytest.fixture(scope="module")
def reddened(tmp_path_factory):
    """Under a red lamp everything looks red, to a probe and to the clusters."""
    return lit(tmp_path_factory.mktemp("reddened"), 0.45, (135, 20, 20))


@pytest.fixture
def accuracy(tmp_path, source, dim, tiny):
    def call(target=dim, **changes):
        out = tmp_path / f"run-{len(list(tmp_path.iterdir()))}"
        return tams.evaluate(tams.adapt(source, target, out=out, **tiny | changes), target).accuracy

    return call


def test_the_default_clearly_beats_source_only(accuracy, tmp_path_factory):
    foggy = lit(tmp_path_factory.mktemp("foggy"), 0.3, 170)
    ours, baseline = (accuracy(foggy, steps=None, batch_size=16, method=m) for m in ("tams", "source-only"))
    assert ours > max(baseline + 0.2, 0.9)


def test_the_adapted_head_needs_no_training(accuracy):
    assert accuracy(regime="frozen", steps=0) > 0.95 > 0.7 > accuracy(regime="frozen", steps=0, head="probe")


def test_self_distillation_gains_without_clusters_but_not_without_alignment(accuracy, reddened):
    assert accuracy(reddened, **FULL) > 0.9 > 0.7 > accuracy(reddened, **FULL, align=False)


def test_a_target_that_is_all_taken_for_one_class_is_not_called_good(tmp_path, source, reddened, tiny):
    run = tams.adapt(source, reddened, out=tmp_path, **tiny | {"steps": 0})
    assert tams.evaluate(run, reddened).accuracy < 0.4 and run.verdict != "good"


@pytest.mark.parametrize(("clusters", "align"), [(True, False), (False, True), (False, False)])
def test_a_trained_head_is_refitted_to_clusters_or_else_to_a_vote(accuracy, monkeypatch, clusters, align):
    if not clusters:
        monkeypatch.setattr(warm_start, "classes_are_clusters", lambda source: False)
    barely_trained = FULL | {"steps": 3, "lr": 1e-6, "align": align, "choose": False}
    assert (accuracy(**barely_trained) > 0.8) == (clusters or align)


def test_the_source_comes_first_and_the_model_that_was_judged_is_the_one_saved(tmp_path, source, reddened, tiny):
    run = tams.adapt(source, reddened, out=tmp_path, **tiny | FULL | {"steps": 6})
    assert ["distillation" in row for row in run.metrics] == [False] * 2 + [True] * 4
    assert [*run.evidence.candidates].count("source-trained model at step 2") == 1
    assert torch.equal(run.evidence.candidates[run.summary["kept"]], run.evidence.labels)
    assert run.evidence.confidences.mean().item() == pytest.approx(run.estimated_accuracy, abs=1e-3)


def test_collapsed_self_training_falls_back_on_the_centred_source_trained_model(accuracy, reddened, monkeypatch):
    monkeypatch.setattr(
        DistributionAlignment, "forward", lambda self, logits, progress: logits * 0 + torch.eye(3)[2] * 9
    )
    assert accuracy(reddened, **FULL) > 0.6


def test_a_few_labels_overrule_a_source_that_has_two_classes_the_other_way_round(tmp_path, source, tiny):
    swapped = {"red": CLASSES["green"], "green": CLASSES["red"], "blue": CLASSES["blue"]}
    target, few = (make_domain(tmp_path / str(count), count, classes=swapped, seed=count) for count in (30, 1))
    run = tams.adapt(source, target, labelled_target=few, out=tmp_path / "run", **tiny | {"steps": 0})
    assert tams.evaluate(run, target).accuracy > 0.9


def test_a_saved_model_cannot_vouch_for_itself(tmp_path, source, tiny):
    target = make_domain(tmp_path / "target", 40, seed=1)
    first = tams.adapt(source, target, out=tmp_path / "first", **tiny | {"steps": 0})
    again = tams.adapt(source, target, out=tmp_path / "again", init=first, **tiny | {"steps": 0})
    assert again.summary["signals"]["support"] < 0.51 < 0.9 < first.summary["signals"]["support"]
    assert again.verdict != "good"


def test_collapse_is_named():
    source, target, _ = domains([40] * 5)
    head, labels = fit_head(source), source.probabilities.argmax(1)
    one_class = 100 * torch.eye(5)[0]
    assert "narrowed" in narrowed(head(target) + one_class, head(target))
    assert "held-out" in lost_the_source(head(source.features) + one_class, head(source.features), labels)
    assert not narrowed(head(target), head(target))
    assert not lost_the_source(head(source.features), head(source.features), labels)


def test_narrowing_is_no_collapse_where_frozen_clusters_find_as_few_classes():
    ten, three, one = (torch.eye(10)[torch.arange(60) % classes] for classes in (10, 3, 1))
    assert narrowed(three, ten) and not narrowed(three, ten, clustered=three)
    assert narrowed(one, ten, clustered=one)


def test_ruinous_fine_tuning_is_undone(tmp_path, source, target, tiny):
    run = tams.adapt(source, target, out=tmp_path, **tiny | {"lr": 5.0, "steps": 8, "looks": 2, "head": "probe"})
    assert "undone" in run.summary["warnings"][0]
    assert run.summary["kept"].endswith("head")
    assert tams.evaluate(run, target).accuracy > 0.8


@pytest.mark.parametrize("classes", [["red"], ["red", "green"]])
def test_missing_classes_are_not_invented(tmp_path, source, tiny, classes):
    target = make_domain(tmp_path / "target", 12, shifted=True, classes={name: CLASSES[name] for name in classes})
    run = tams.adapt(source, target, out=tmp_path / "run", **tiny)
    assert tams.evaluate(run, target).accuracy > 0.9
