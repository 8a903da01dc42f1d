"""Several targets in one run, and updating for a new one without forgetting the last."""

import shutil

import pytest
from jobs import predictions
from PIL import Image
from toys import CLASSES, flags, make_domain

import tams
from tams.cli import main

# In the second domain a pale square is red's, which the source does not show. The third is dark.
PALE = {"blue": (40, 60, 220), "green": (40, 200, 60), "red": (120, 120, 220)}


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    return make_domain(tmp_path_factory.mktemp("second"), 10, classes=PALE, seed=5)


@pytest.fixture(scope="module")
def earlier(tmp_path_factory, source, second, tiny):
    """A run that knows the second domain from its labels, as the source alone could not."""
    out = tmp_path_factory.mktemp("earlier") / "run"
    few = make_domain(out.parent / "few", 3, classes=PALE, seed=6)
    run = tams.adapt(source, second, labelled_target=few, out=out, **tiny | {"steps": 0})
    assert tams.evaluate(run, second).accuracy == 1
    return run


def adapt(capsys, *words, **settings):
    capsys.readouterr()
    assert main(["adapt", *map(str, words), *flags(settings)]) == 0
    return capsys.readouterr()


@pytest.mark.parametrize("steps", [0, 4])
def test_an_update_keeps_the_earlier_target(tmp_path, source, target, second, earlier, tiny, capsys, steps):
    settings = tiny | {"init": earlier.path, "steps": steps}
    printed, _ = adapt(capsys, source, target, out=tmp_path / "kept", **settings)
    assert f"Earlier target {second}: 0.0% of its 30 labels changed" in printed
    assert (
        tams.evaluate(tmp_path / "kept", second).accuracy == tams.evaluate(tmp_path / "kept", target).accuracy == 1
    )

    _, said = adapt(capsys, source, target, out=tmp_path / "lost", replay=False, **settings)
    lost, (checked,) = (
        1 - tams.evaluate(tmp_path / "lost", second).accuracy,
        tams.Run(tmp_path / "lost").summary["earlier_targets"],
    )
    assert lost > 0.2 and checked["changed_predictions"] == pytest.approx(lost, abs=1e-3)
    assert f"On the earlier target {second}" in said


def test_the_earlier_target_is_trained_on(tmp_path, source, target, earlier, tiny):
    runs = (
        tams.adapt(source, target, init=earlier, out=tmp_path / str(r), replay=r, **tiny) for r in (True, False)
    )
    assert len({run.metrics[0]["source"] for run in runs}) == 2


def test_every_earlier_target_is_kept_even_without_a_source(tmp_path, source, target, second, earlier, tiny):
    third = tams.adapt(source, target, init=earlier, out=tmp_path / "third", **tiny | {"steps": 0})
    newest = make_domain(tmp_path / "newest", 6, seed=7)
    fourth = tams.adapt(newest, init=third.path / "model", out=tmp_path / "fourth", **tiny | {"steps": 0})
    assert [checked["name"] for checked in fourth.summary["earlier_targets"]] == [str(second), str(target)]
    assert tams.evaluate(fourth, second).accuracy == tams.evaluate(fourth, newest).accuracy == 1


def test_an_earlier_target_that_has_moved_is_named_and_can_be_given(
    tmp_path, source, target, second, tiny, capsys
):
    settings, place = tiny | {"steps": 0}, shutil.copytree(second, tmp_path / "place")
    first = tams.adapt(source, place, out=tmp_path / "first", **settings)
    shutil.rmtree(place)
    assert "cannot be found" in adapt(capsys, source, target, init=first.path, out=tmp_path / "a", **settings).err
    given = tams.adapt(source, target, also_target=second, init=first, out=tmp_path / "b", **settings)
    assert given.summary["earlier_targets"][0]["images"] == 30
    same = tams.adapt(source, second, init=first, out=tmp_path / "c", **settings)
    assert same.summary["earlier_targets"] == []


def test_an_earlier_target_that_is_now_labelled_is_not_replayed(tmp_path, source, target, second, tiny):
    first = tams.adapt(source, second, out=tmp_path / "first", **tiny | {"steps": 0})
    updated = tams.adapt(source, second, target, init=first, out=tmp_path / "updated", **tiny | {"steps": 0})
    assert tams.evaluate(first, second).accuracy < 0.7 and tams.evaluate(updated, second).accuracy == 1


def test_refining_drops_the_old_models_results_for_each_target(tmp_path, source, target, earlier, tiny):
    settings = tiny | {"steps": 0, "also_target": source}
    run = tams.adapt(source, target, init=earlier, out=tmp_path / "run", **settings)
    refined = tams.refine(run, target, out=tmp_path / "refined", report=False)
    assert all(run.summary[name] and not refined.summary[name] for name in ("targets", "earlier_targets"))


def test_each_target_gets_its_own_results(tmp_path, source, tiny, capsys):
    easy = make_domain(tmp_path / "easy", 30, seed=1)
    blank = make_domain(tmp_path / "blank", 10, classes=dict.fromkeys(CLASSES, (128, 128, 128)))
    settings = tiny | {"steps": 0, "report": True}
    printed, _ = adapt(capsys, source, easy, also_target=blank, out=tmp_path / "run", **settings)
    run = tams.Run(tmp_path / "run")
    first, other = run.summary["targets"]
    assert (first["images"], other["images"], len(predictions(run))) == (90, 30, 120)
    assert first["estimated_accuracy"] > other["estimated_accuracy"] + 0.2
    assert all(f"{easy}: {first['verdict']}" in text for text in (printed, (run.path / "report.html").read_text()))


def test_targets_are_pseudo_labelled_apart(tmp_path, source, target, second, tiny, monkeypatch):
    sizes, label = [], tams.pipeline.warm_start.label_with_advice

    def counting(source, target, *rest):
        sizes.append(len(target))
        return label(source, target, *rest)

    monkeypatch.setattr(tams.pipeline.warm_start, "label_with_advice", counting)
    in_memory = [[Image.open(path) for path in sorted(folder.glob("*/*.png"))] for folder in (target, second)]
    run = tams.adapt(source, in_memory[0], also_target=in_memory[1], out=tmp_path, **tiny | {"steps": 0})
    assert sizes == [24, 30]
    assert [row["path"] for row in predictions(run)] == [f"#{number}" for number in range(54)]


def test_in_a_notebook_a_run_needs_no_folder_and_shows_its_verdict(tmp_path, source, target, tiny, monkeypatch):
    monkeypatch.chdir(tmp_path)
    odd = shutil.copytree(source, "<b>")
    first, again = (tams.adapt(source, target, also_target=[odd], **tiny | {"steps": 0}) for _ in range(2))
    assert (first.path.as_posix(), again.path.as_posix()) == ("runs/adapt-1", "runs/adapt-2")
    assert f"<strong>{first.verdict.capitalize()}." in first._repr_html_() and "&lt;b&gt;" in first._repr_html_()
    with pytest.raises(tams.InputError, match="Give `out`"):
        tams.adapt(source, target, resume=True)
