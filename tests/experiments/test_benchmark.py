"""`tams benchmark`: scores, resuming, sharing the work, failures and tables."""

import json

import pytest
from filelock import FileLock
from toys import make_domain

import tams
from tams.data import ImageSet
from tams.experiments import layouts
from tams.experiments.experiment import Experiment, Trial
from tams.experiments.records import Record
from tams.experiments.tables import Cell, Table

OUTSIDE_METHOD = """
from tams.methods import Phase, Update
from tams.terms import Term, View


class Confusion(Term):
    views = (View.TARGET,)

    def forward(self, step):
        probabilities = step[View.TARGET].logits.softmax(1)
        return 1 - (probabilities**2).sum(1).mean()


def confusion(setup):
    return [Phase(Update(setup.source() | setup.transfer(confusion=(0.5, Confusion()))))]


def explodes(setup):
    return [Phase(Update(setup.source() | setup.transfer(confusion=(float("inf"), Confusion()))))]
"""


@pytest.fixture
def office(tmp_path, monkeypatch):
    """A miniature that passes for the whole of Office-31."""
    images = {"amazon": 9, "dslr": 9, "webcam": 9}
    monkeypatch.setitem(layouts.LAYOUTS, "office31", layouts.Layout("Office-31", 3, images))
    for seed, domain in enumerate(images):
        make_domain(tmp_path / "data" / domain / "images", per_class=3, shifted=seed == 0, seed=seed)
    return "benchmark", "office31", tmp_path / "data"


@pytest.fixture
def trained(monkeypatch):
    """The folders that `adapt` has trained in. It must never be handed a target's labels."""
    folders, adapt = [], tams.adapt

    def spy(source, target, out, **settings):
        assert type(target) is ImageSet
        folders.extend([] if (out / "summary.json").exists() else [out])
        return adapt(source, target, out=out, **settings)

    monkeypatch.setattr(tams, "adapt", spy)
    return folders


def test_a_term_from_outside_the_package_runs_and_failures_only_mark_their_cells(office, command, rows, tmp_path):
    assert len(OUTSIDE_METHOD.splitlines()) < 30
    (file := tmp_path / "mine.py").write_text(OUTSIDE_METHOD)
    assert command(*office, "--tasks", "A:W", "--methods", f"{file}:explodes", "dcan", f"{file}:confusion") == 0
    diverged, unsuitable, finished = (row["A→W"] for row in rows("results.csv"))
    assert (diverged, unsuitable) == ("diverged", "unsuitable") and float(finished) > 50
    (metrics,) = (tmp_path / "out").glob("records/**/*confusion-*/*.metrics.jsonl")
    assert json.loads(metrics.read_text().splitlines()[0])["confusion"] > 0
    assert not list((tmp_path / "out").rglob("*.safetensors"))


def test_scores_are_those_of_the_saved_model_with_published_figures_beside_them(office, command, rows, tmp_path):
    words = "--tasks", "dslr:amazon", "D:W", "--methods", "tvt", "--looks", 2, "--best-by-labels", "--keep-runs"
    assert command(*office, *words) == 0
    to_amazon, to_webcam = rows("results-runs.csv")
    assert (to_amazon["lr"], to_webcam["lr"]) == ("0.003", "0.03")
    model = tams.load(tmp_path / "out/runs/whole/dslr/amazon/tvt/seed-0", precision="float32")
    scores = model.evaluate(tmp_path / "data/amazon")
    assert float(to_amazon["headline"]) == scores.accuracy
    assert float(to_amazon["calibration_error"]) == pytest.approx(scores.calibration_error, abs=1e-4)

    candidates = [row for row in rows("results-candidates.csv") if row["task"] == "D→A"]
    assert [row["candidate"] for row in candidates][-2:] == ["student at step 1", "student at step 2"]
    assert [row["accuracy"] for row in candidates if row["kept"] == "True"] == [to_amazon["accuracy"]]
    assert float(to_amazon["best_by_target_labels"]) == max(float(row["accuracy"]) for row in candidates)
    ours, published = rows("results.csv")
    assert float(ours["Best candidate by target labels"]) >= float(ours["Mean"])
    assert (published["D→A"], published["D→W"], published["Mean"]) == ("84.9", "99.4", "")


def test_source_only_is_trained_once_for_each_source(office, command, rows, trained):
    words = *office, "--methods", "source-only", "--targets", "whole", "third", "same-domain"
    assert command(*words, "--tasks", "D:A") == 0
    assert command(*words, "--tasks", "D:A", "D:W") == 0
    assert [folder.parts[-3:-1] for folder in trained] == [("dslr", "whole"), ("dslr", "part")]
    assert [(run["task"], run["targets"], run["images"]) for run in rows("results-runs.csv")] == [
        ("D→A", "whole", "9"),
        ("D→A", "third", "3"),
        ("D→D", "same-domain", "3"),
        ("D→W", "whole", "9"),
        ("D→W", "third", "3"),
    ]


def test_it_resumes_and_refuses_changes(office, command, rows, trained, tmp_path, capsys):
    words = *office, "--tasks", "W:A", "--methods", "ddc"
    assert command(*words, "--backbone", "no-such-backbone") == 2
    assert command(*words, "--lr", 0.02) == 0
    assert command(*words, "--lr", 0.02, "--seeds", 0, 1, "--splits", 2) == 0
    assert [folder.name for folder in trained[1:]] == ["seed-0", "seed-1"]
    assert [run["lr"] for run in rows("results-runs.csv")] == ["0.02", "0.02"]

    assert command(*words) == 2
    assert "lr was 0.02 and is now not given" in capsys.readouterr().err
    (tmp_path / "data/amazon/images/red/0.png").unlink()
    assert command(*words, "--lr", 0.02) == 2
    assert "the images or labels of amazon differ" in capsys.readouterr().err


def test_a_run_that_another_process_holds_is_left_until_last(office, command, trained, tmp_path, monkeypatch):
    held, adapt = FileLock(tmp_path / "out/records/whole/amazon/webcam/ddc/seed-0.lock"), tams.adapt
    monkeypatch.setattr(tams, "adapt", lambda *sets, **settings: held.release() or adapt(*sets, **settings))
    monkeypatch.setattr(Experiment, "begin", lambda *_: held.acquire())
    assert command(*office, "--tasks", "A:W", "--methods", "ddc", "dan") == 0
    assert [folder.parent.name for folder in trained] == ["dan", "ddc"]


@pytest.mark.parametrize("words", [("--methods", "dan", "dna"), ("--seeds", 0, -1), ("--tasks", "A:X")])
def test_mistakes_are_found_before_any_run(words, office, command, tmp_path):
    assert command(*office, *words) == 2
    assert not (tmp_path / "out").exists()


def test_the_spread_is_over_seeds_and_a_failure_is_never_averaged_away():
    def cell(*runs):
        results = [(Trial("", "", "", seed, None, {}, ()), record) for seed, record in runs]
        return str(Cell.of(results, lambda record: record.headline))

    runs = [(seed, Record(headline=value)) for seed, value in ((0, 0.2), (0, 0.8), (1, 0.5), (1, 0.9))]
    assert cell(*runs) == "60.0 ± 14.1"
    assert cell(*runs, (2, Record("diverged"))) == "diverged (1 of 5)"


def test_names_are_escaped():
    table = Table("R&D", "Method", {r"my_file.py:a|b\c": {"A→W 50%": Cell(1, 0.5)}})
    assert r"| my_file.py:a\|b\\c | 1.0 ± 0.5 |" in table.markdown()
    assert r"my\_file.py:a\textbar{}b\textbackslash{}c & 1.0 $\pm$ 0.5 \\" in table.latex()
    assert r"\caption{R\&D}" in table.latex() and r"A$\to$W 50\%" in table.latex()
