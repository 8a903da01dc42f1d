"""`--unknown` from the command to the exports, on colours of which the source lacks two."""

import csv
import json
import shutil

import onnx
import pytest
import timm
from jobs import predictions
from toys import CLASSES, flags, make_domain

import tams
from tams.cli import main
from tams.experiments.shifts import OFFICE_KNOWN, OFFICE_UNKNOWN, open_split
from tams.report.truth import compare_with_labels
from tams.runs.worries import worries

OTHERS = {"white": (245, 245, 245), "black": (10, 10, 10)}
PER_CLASS = 20


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return make_domain(tmp_path_factory.mktemp("mixed"), PER_CLASS, shifted=True, classes=CLASSES | OTHERS)


@pytest.fixture(scope="module")
def opened(tmp_path_factory, source, mixed, tiny):
    return tams.adapt(source, mixed, out=tmp_path_factory.mktemp("opened") / "run", **tiny, unknown=True)


@pytest.fixture(scope="module")
def closed(tmp_path_factory, source, mixed, tiny):
    return tams.adapt(source, mixed, out=tmp_path_factory.mktemp("closed") / "run", **tiny | {"steps": 0})


def truth(row, answer="unknown"):
    return folder if (folder := row["path"].split("/")[-2]) in CLASSES else answer


def accuracy(run):
    return sum(row["label"] == truth(row) for row in predictions(run)) / len(predictions(run))


def test_the_run_and_its_saved_model_answer_unknown(opened, mixed):
    assert opened.classes == [*CLASSES, "unknown"] and opened.summary["steps"] and accuracy(opened) > 0.95
    assert opened.estimated_accuracy > 0.8 and not worries(opened)
    labels = {found.path: found.label for found in tams.load(opened).predict(mixed)}
    assert labels == {row["path"]: row["label"] for row in predictions(opened)}


def test_they_stay_out_of_training(opened, source, mixed, tiny, tmp_path):
    shutil.copytree(mixed, tmp_path / "known", ignore=shutil.ignore_patterns(*OTHERS))
    without = tams.adapt(source, tmp_path / "known", out=tmp_path / "run", **tiny, lr=opened.settings.lr)
    assert opened.metrics == [pytest.approx(step, abs=1e-4) for step in without.metrics]


def test_evaluate_and_the_report_score_other_classes_as_unknown(opened, mixed, tmp_path, capsys):
    assert main(["evaluate", str(opened.path), str(mixed), "--json"]) == 0
    out, err = capsys.readouterr()
    scores = json.loads(out)
    assert scores["open_set"]["harmonic_mean"] > 0.95 and scores["images"] == 5 * PER_CLASS
    assert "Scored as unknown, since the model has no such class: black, white" in err

    shutil.copytree(opened, tmp_path / "run")
    assert main(["report", str(tmp_path / "run"), "--labels", str(mixed)]) == 0
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert "Labelled unknown" in page and "harmonic mean" in page and "is left out" not in page


def test_labels_that_share_no_class_are_still_refused(opened, tmp_path, capsys):
    assert main(["evaluate", str(opened.path), str(make_domain(tmp_path, 2, classes=OTHERS))]) == 2
    assert "None of the classes black, white" in capsys.readouterr().err


def test_both_exports_know_the_label(opened, tmp_path):
    for kind in ("timm", "onnx"):
        tams.export_model(opened, format=kind, out=tmp_path / kind)
    model = timm.create_model(f"local-dir:{tmp_path / 'timm'}", pretrained=True)
    assert model.num_classes == 4 and model.pretrained_cfg["label_names"][3] == "unknown"
    assert "Its answer `unknown`" in (tmp_path / "timm" / "README.md").read_text(encoding="utf-8")
    assert {entry.key: entry.value for entry in onnx.load(tmp_path / "onnx").metadata_props}[
        "unknown_index"
    ] == "3"


def test_without_the_flag_the_run_says_so_and_doubts_them(closed):
    sure = {
        name: [float(r["confidence"]) for r in predictions(closed) if (truth(r) == "unknown") == name]
        for name in (True, False)
    }
    assert closed.classes == [*CLASSES] and max(sure[True]) < 0.7 < min(sure[False])
    assert closed.estimated_accuracy < 0.65 and "About 40% of the target" in worries(closed)[0]


@pytest.mark.parametrize("steps", [0, 2])
def test_none_of_these_switches_it_on(closed, tmp_path, steps):
    rows = [row for row in predictions(closed) if row["path"].endswith("/0.png") and "black" not in row["path"]]
    more = [
        row for row in predictions(closed) if row["path"].endswith(("white/1.png", "white/2.png", "white/3.png"))
    ]
    with (tmp_path / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [("path", "label"), *((r["path"], truth(r, "none of these")) for r in rows + more)]
        )
    refined = tams.refine(closed, tmp_path / "labels.csv", out=tmp_path / "new", steps=steps, report=not steps)
    # No black image was labelled.
    assert refined.classes == [*CLASSES, "unknown"] and accuracy(refined) > 0.95
    assert refined.summary["none_of_these"] == 4 and not any("--unknown" in worry for worry in worries(refined))
    assert tams.load(refined).classes == refined.classes


def test_init_keeps_the_answer_unless_told_not_to(opened, source, mixed, tiny, tmp_path):
    settings = tiny | {"backbone": None, "steps": 0, "init": str(opened.path)}
    assert accuracy(tams.adapt(source, mixed, out=tmp_path / "kept", **settings)) > 0.95
    assert accuracy(tams.adapt(mixed, out=tmp_path / "alone", **settings)) > 0.95
    assert tams.adapt(source, mixed, out=tmp_path / "dropped", **settings, unknown=False).classes == [*CLASSES]


@pytest.mark.parametrize(("classes", "used"), [(CLASSES, 6), ({}, 0)])
def test_given_labels_may_say_none_of_these(source, mixed, tiny, tmp_path, capsys, classes, used):
    nones = {"unknown": OTHERS["white"], "none of these": OTHERS["black"]}
    few = make_domain(tmp_path / "few", 2, shifted=True, classes=classes | nones, seed=1)
    run = tams.adapt(source, mixed, labelled_target=few, unknown=True, out=tmp_path / "run", **tiny | {"steps": 0})
    assert run.summary["labelled_target_images"] == used and accuracy(run) > 0.95
    assert "Left out 4 labels of no class" in capsys.readouterr().err


@pytest.mark.parametrize("steps", [0, 4])
def test_an_update_keeps_an_earlier_targets_unknown(opened, source, target, mixed, tiny, tmp_path, steps):
    run = tams.adapt(source, target, init=opened, out=tmp_path, **tiny | {"steps": steps})
    assert tams.evaluate(run, mixed).accuracy > 0.95 and tams.evaluate(run, target).accuracy == 1


def test_images_that_lose_the_answer_count_as_changed(opened, source, target, tiny, tmp_path):
    run = tams.adapt(source, target, init=opened, unknown=False, out=tmp_path, **tiny | {"steps": 0})
    assert run.summary["earlier_targets"][0]["changed_predictions"] >= 0.4
    assert "On the earlier target" in run.summary["warnings"][0]


@pytest.mark.parametrize("form", ["init", "teacher", "table"])
def test_before_is_the_given_classifier_with_its_unknown(opened, source, mixed, tiny, tmp_path, form):
    start = {"teacher": opened.path / "predictions.csv", "unknown": True} if form == "table" else {form: opened}
    run = tams.adapt(source, mixed, out=tmp_path, **tiny | {"steps": 0}, **start)
    assert min(compare_with_labels(run, mixed).gain[:2]) > 0.95


def test_a_source_class_of_that_name_is_the_answer(mixed, tiny, tmp_path):
    source = make_domain(tmp_path / "source", 12, classes=CLASSES | {"Unknown": (220, 220, 40)})
    run = tams.adapt(source, mixed, out=tmp_path / "run", **tiny | {"steps": 0}, unknown=True)
    assert sorted(run.classes) == ["Unknown", *CLASSES]
    assert sum(row["label"] == truth(row, "Unknown") for row in predictions(run)) > 0.9 * 5 * PER_CLASS


def test_expecting_them_lowers_the_bar(source, mixed, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("tams.features.unknown.OUTLYING", float("inf"))
    monkeypatch.setattr("tams.features.unknown.SUSPECT", float("inf"))
    monkeypatch.setattr("tams.features.unknown.SURE", 100.0)
    for flag in ("unknown", "expect_unknown"):
        run = tams.adapt(source, mixed, out=tmp_path / flag, **tiny | {"steps": 0, flag: True})
        assert (run.summary["predicted_counts"]["unknown"] >= PER_CLASS) == (flag == "expect_unknown")


def test_it_needs_a_source(run, target, tmp_path, capsys):
    assert main(["adapt", str(target), "--init", str(run.path), "--unknown", "--out", str(tmp_path / "new")]) == 2
    assert "Give SOURCE" in capsys.readouterr().err


def test_the_benchmark_has_open_targets(mixed, tiny, tmp_path):
    shutil.copytree(mixed, tmp_path / "set" / "b")
    make_domain(tmp_path / "set" / "a", 12, classes=CLASSES | OTHERS)
    words = ["benchmark", "colours", str(tmp_path / "set"), "--out", str(tmp_path / "out"), "--methods", "tams"]
    assert main([*words, "--tasks", "a:b", "--targets", "open", *flags(tiny | {"steps": 0})]) == 0
    with (tmp_path / "out" / "results-runs.csv").open(encoding="utf-8") as file:
        (record,) = csv.DictReader(file)
    assert record["classes"] == "3" and record["images"] == "100" and float(record["known_accuracy"]) > 0.9
    assert f"{100 * float(record['harmonic_mean']):.1f}" in (tmp_path / "out" / "results.md").read_text()


def test_drawn_splits_are_as_large_as_the_usual_one():
    classes = sorted([*OFFICE_KNOWN, *OFFICE_UNKNOWN, *"abcdefghij"])
    known, others = open_split(classes, seed=1)
    assert open_split(classes) == (OFFICE_KNOWN, OFFICE_UNKNOWN) != (known, others)
    assert (len(known), len(others), len({*known, *others})) == (10, 11, 21)
