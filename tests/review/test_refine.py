"""`tams refine`, from the rows of review.csv to a new run."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import timm
import torch
from toys import CLASSES, make_domain

import tams
from tams.cli import main
from tams.features.intervals import binomial_interval
from tams.report import compare_with_labels, write_report

SAMPLES = Path(__file__).parents[1] / "samples" / "format-1"


@pytest.fixture
def refine(tmp_path):
    return lambda run, *labels, name="new", **more: tams.refine(
        run, *labels, out=tmp_path / name, report=False, **more
    )


@pytest.fixture(scope="module")
def refined(misled, filled, tmp_path_factory):
    return tams.refine(misled, filled(misled, 30), out=tmp_path_factory.mktemp("refined") / "run", report=False)


def target_of(run):
    return run.path.parent / "target"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_random_rows_carry_no_guess(misled, rows_of):
    rows = rows_of(misled.path / "review.csv")
    assert len({row["path"] for row in rows}) == 100
    assert {(row["reason"], bool(row["predicted"]), bool(row["confidence"])) for row in rows} == {
        ("typical", True, True),
        ("random", False, False),
    }


def test_thirty_labels_mend_the_model_and_measure_it(misled, refined, rows_of):
    assert tams.evaluate(misled, target_of(misled)).accuracy < 0.4
    scores = tams.evaluate(refined, target_of(misled))
    assert (scores.images, scores.accuracy > 0.9) == (120, True)
    assert scores.accuracy_range == binomial_interval(scores.accuracy * 120, 120)

    summary, measured = refined.summary, refined.summary["measured"]
    assert measured["images"] == 10
    assert measured["right_before_refining"] < 7 < measured["right"]
    assert summary["estimated_accuracy_range"] == pytest.approx(binomial_interval(measured["right"], 10), abs=1e-4)
    confidence = refined.evidence.probabilities_after.amax(1).mean()
    assert confidence == pytest.approx((measured["right"] + 2 * misled.estimated_accuracy) / 12, abs=0.011)

    written = {row["path"]: row["label"] for row in rows_of(refined.path / "predictions.csv")}
    assert written == {p.path: p.label or "" for p in refined.model.predict(target_of(misled))}
    stock = timm.create_model(f"local-dir:{refined.path / 'model'}", pretrained=True)
    assert torch.equal(stock.head.weight, refined.model.network.head.weight)


def test_rounds_add_up_and_never_ask_again(misled, refined, filled, rows_of, refine):
    first, second = filled(misled, 30), filled(refined, 12)
    assert not {row["sha256"] for row in rows_of(first)} & {
        r["sha256"] for r in rows_of(refined.path / "review.csv")
    }
    before = contents(refined.path)
    twice, at_once = refine(refined, second), refine(misled, second, first, name="at-once")
    assert contents(refined.path) == before
    assert twice.summary["measured"]["images"] == 18
    for name in ("predictions.csv", "review.csv", "model/model.safetensors"):
        assert (twice.path / name).read_bytes() == (at_once.path / name).read_bytes()


def test_a_given_label_stands_and_none_of_these_becomes_unknown(
    misled, refined, filled, rows_of, tmp_path, capsys
):
    rows = rows_of(misled.path / "review.csv")
    odd = "red" if "/blue/" in rows[0]["path"] else "blue"
    labels = filled(misled, 30, {0: odd, 2: "None of these", 5: ""})
    assert main(["refine", str(misled.path), str(labels), "--out", str(tmp_path / "new")]) == 0
    new = tams.Run(tmp_path / "new")
    predicted = {row["path"]: row["label"] for row in rows_of(new.path / "predictions.csv")}
    assert [predicted[rows[place]["path"]] for place in (0, 2)] == [odd, "unknown"]
    measured = new.summary["measured"]
    assert (measured["images"], measured["none_of_these"], measured["unanswered"]) == (9, 1, 1)
    assert measured["right"] <= 8

    page = (new.path / "report.html").read_text(encoding="utf-8")
    for text in (capsys.readouterr().out, page):
        assert "Measured accuracy" in text and "counts as a mistake" not in text and "would halve" in text
    assert "Estimated accuracy" not in page


def test_only_a_random_sample_measures(misled, filled, refine):
    own = [(path, path.parent.name) for path in target_of(misled).glob("*/[0-5].png")]
    picked = refine(misled, own)
    assert (picked.summary["measured"], picked.estimated_accuracy) == (None, misled.estimated_accuracy)
    assert refine(misled, own, random=True, name="random").summary["measured"]["images"] >= 18
    with pytest.raises(tams.InputError, match="not a random sample"):
        refine(misled, filled(misled, 30), random=True, name="refused")


def test_the_report_does_not_take_picked_images_for_the_truth(misled, filled, tmp_path):
    everything = compare_with_labels(misled, target_of(misled))
    assert (everything.picked, everything.measured.images) == (False, 150)
    first = compare_with_labels(misled, filled(misled, 30))
    assert (first.picked, first.scores.images, first.measured.images) == (True, 30, 10)

    page = write_report(shutil.copytree(misled.path, tmp_path / "run"), filled(misled, 12)).read_text("utf-8")
    assert "not a random sample" in page and "Measured accuracy" not in page


def test_images_beyond_the_kept_features_are_predicted_and_can_be_labelled(
    misled, filled, rows_of, refine, tmp_path
):
    large, moved = tams.Run(shutil.copytree(misled.path, tmp_path / "large")), target_of(misled)
    fields = ("target_before", "target_after", "probabilities_before", "probabilities_after")
    cut = {name: getattr(misled.evidence, name)[:90] for name in fields}
    replace(misled.evidence, **cut, target_paths=[None] * 150).save(large.path / "evidence")
    outside = make_domain(tmp_path / "outside", per_class=1, classes={"blue": CLASSES["blue"]}, seed=5)
    with pytest.raises(tams.InputError, match=r"Cannot find 60 images.*--target"):
        refine(large, filled(misled, 30))
    assert not (tmp_path / "new").exists()

    new = refine(large, filled(misled, 30), outside, target=moved)
    shutil.rmtree(outside)
    later = refine(new, filled(new, 3), target=moved, name="later")
    assert later.summary["labelled_target_images"] == 34
    rows = rows_of(later.path / "predictions.csv")
    assert sum(f"/{row['label']}/" in row["path"] for row in rows) > 135


def test_steps_train_the_backbone_on_all_but_the_labels_that_measure(misled, refined, filled, refine, monkeypatch):
    from tams.refinement import training

    seen, run_job = {}, training.run_job

    def spy(sources, target, lessons, out, given, *rest, **options):
        seen.update(taught=set(lessons.images.digests), head=tams.load(given["init"]).network.head.weight)
        return run_job(sources, target, lessons, out, given, *rest, **options)

    monkeypatch.setattr(training, "run_job", spy)
    new = refine(refined, filled(refined, 3), steps=2)
    assert len(seen["taught"]) == 21 and new.summary["measured"]["images"] == 12
    assert not seen["taught"] & set(misled.evidence.target_digests[:12])
    assert torch.equal(seen["head"], misled.model.network.head.weight)
    assert not torch.equal(new.evidence.target_after, misled.evidence.target_after)
    features = torch.from_numpy(tams.load(new, "cpu", "float32").embed(new.evidence.target_paths[:4]))
    torch.testing.assert_close(features, new.evidence.target_after[:4], atol=1e-4, rtol=0)


def test_a_run_of_format_1_is_refined(refine, rows_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.csv").write_text(
        "path,label,predicted,confidence,reason\ntarget/red/1.png,blue,red,0.9,doubtful\n"
    )
    new = refine(SAMPLES / "finished", "old.csv")
    assert {"path": "target/red/1.png", "label": "blue", "confidence": "1.0"} in rows_of(
        new.path / "predictions.csv"
    )
    assert len(rows_of(new.path / "review.csv")) == 5
    old = tams.load(SAMPLES / "finished")
    assert (new.model.intensity, new.model.network.gated) == (old.intensity, True)
    assert json.loads((new.path / "summary.json").read_text())["verdict"] == "unsure"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("{run} {run}/review.csv --out {out}", "Found no labels"),
        ("{run} {labels} --out {run}", "exists already"),
        ("{run} {labels} --out {run}/new", "inside the run"),
        ("{run}/model {labels} --out {out}", "not a run folder"),
        ("{run} {labels} --out {out} --steps -1", "whole number"),
        ("{run} {labels} --out {out} --target {source}", "none of the run's target"),
    ],
)
def test_mistakes_are_named(misled, filled, source, tmp_path, capsys, words, cause):
    places = {"run": misled.path, "labels": filled(misled, 3), "out": tmp_path / "new", "source": source}
    assert main(["refine", *(word.format(**places) for word in words.split())]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "new").exists()
