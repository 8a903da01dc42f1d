"""Starting from the user's own classifier: `--init` of a timm model, and `--teacher`."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from jobs import predictions, stopped_after
from PIL import Image
from timm.models._hub import save_for_hf
from toys import CLASSES, flags, make_domain

import tams
from tams.cli import main
from tams.data import read_target
from tams.data.predictions import read_predictions
from tams.features.linear import Examples, fit_head
from tams.models.backbones import wrap
from tams.models.inference import features_of
from tams.report.truth import compare_with_labels
from tams.runtime.errors import Interrupted
from tams.runtime.hardware import Hardware

NAMES = list(CLASSES)


@pytest.fixture(scope="module")
def pile(tmp_path_factory):
    return make_domain(tmp_path_factory.mktemp("pile"), per_class=20, shifted=True, seed=3)


@pytest.fixture
def frozen(tiny):
    return {name: value for name, value in tiny.items() if name != "steps"}


def write_teacher(file, pile, wrong_every=3, probabilities=False, names=NAMES):
    """Every third label is wrong, unless `wrong_every` is None."""
    with file.open("w", newline="") as out:
        table = csv.writer(out)
        table.writerow(["path", "label", *(["confidence", *names] if probabilities else [])])
        for row, path in enumerate(sorted(pile.glob("*/*.png"))):
            mistake = row % 2 + 1 if wrong_every and row % wrong_every == 0 else 0
            label = (NAMES.index(path.parent.name) + mistake) % 3
            shares = [0.6, *(0.6 if k == label else 0.2 for k in range(3))]
            table.writerow([path, names[label], *(shares if probabilities else [])])
    return file


@pytest.fixture(scope="module")
def module(pile):
    """A small CNN whose head was fitted to labels of which a third are wrong, and repeats many of those."""
    torch.manual_seed(0)
    model = timm.create_model("test_resnet", num_classes=3).eval()
    files = sorted(pile.glob("*/*.png"))
    labels = [(NAMES.index(path.parent.name) + (row % 3 == 0)) % 3 for row, path in enumerate(files)]
    pixels = np.concatenate([read_target(file).batch([0], 32) for file in files])
    features = features_of(wrap(model, 32), pixels, Hardware.choose("cpu", "float32"))
    fit_head(Examples.balanced(features, torch.tensor(labels), 3), 1e5).put_in(model.get_classifier())
    return model


@pytest.fixture(scope="module")
def folder(module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    config = {"model_config": {"label_names": NAMES}, "data_config": {"input_size": (3, 32, 32)}}
    save_for_hf(module, folder, safe_serialization=True, **config)
    return folder


@pytest.fixture
def default_student(monkeypatch, backbone):
    """Stands in for DINOv2 where --backbone names something else."""
    create = tams.pipeline.backbones.create_network
    monkeypatch.setattr(
        tams.pipeline.backbones, "create_network", lambda _, count, *__: create(backbone, count, 32)
    )
    monkeypatch.setattr(tams.pipeline.tiers, "SMALLEST_SURVEY", 32)


def before_and_after(run, pile):
    return compare_with_labels(run, pile).gain[:2]


@pytest.mark.parametrize("probabilities", [False, True])
def test_a_teachers_mistakes_are_corrected_without_a_source(tmp_path, pile, frozen, probabilities):
    teacher = write_teacher(tmp_path / "old.csv", pile, probabilities=probabilities)
    run = tams.adapt(pile, teacher=teacher, out=tmp_path / "run", **frozen | {"report": probabilities})
    assert before_and_after(run, pile) == pytest.approx((2 / 3, 1))
    assert run.estimated_accuracy == pytest.approx(5 / 6, abs=1e-3)
    assert run.summary["changed_predictions"] == pytest.approx(1 / 3, abs=1e-3)
    assert tams.evaluate(run, make_domain(tmp_path / "new", 5, shifted=True, seed=4)).accuracy == 1
    assert not probabilities or "against the classifier that you gave" in (run.path / "report.html").read_text()


def test_a_sure_teacher_with_two_classes_swapped_is_not_called_good(tmp_path, pile, tiny):
    teacher = write_teacher(tmp_path / "old.csv", pile, None, names=["green", "blue", "red"])
    run = tams.adapt(pile, teacher=teacher, out=tmp_path / "run", **tiny)
    assert (run.summary["steps"], run.verdict) == (4, "unsure")
    assert tams.evaluate(run, pile).accuracy == pytest.approx(1 / 3)


def test_a_teachers_stray_spelling_is_pointed_out(tmp_path, pile, frozen, capsys):
    teacher = write_teacher(tmp_path / "old.csv", pile)
    teacher.write_text(teacher.read_text().replace(",red", ",Red", 1))
    tams.adapt(pile, teacher=teacher, out=tmp_path / "run", **frozen)
    assert "nearly the same name: Red and red" in capsys.readouterr().err


def test_a_student_that_cannot_learn_its_labels_says_so(tmp_path, frozen):
    blank = make_domain(tmp_path / "blank", 50, classes=dict.fromkeys(CLASSES, (128, 128, 128)))
    first = next(blank.glob("*/*.png"))
    for path in set(blank.glob("*/*.png")) - {first}:
        shutil.copyfile(first, path)
    run = tams.adapt(blank, teacher=write_teacher(tmp_path / "old.csv", blank), out=tmp_path / "run", **frozen)
    assert "may be worse than your classifier" in run.summary["warnings"][0]


def test_a_run_from_a_teacher_can_be_refined(tmp_path, pile, frozen, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = tams.adapt(pile, teacher=write_teacher(tmp_path / "old.csv", pile), **frozen)
    refined = tams.refine(run, pile, random=True, report=False)
    assert refined.path == Path("runs/refine-1") and "Measured accuracy: 100%" in refined._repr_html_()


def test_a_teacher_outvotes_a_source_that_tells_nothing(tmp_path, pile, frozen):
    grey = make_domain(tmp_path / "grey", 12, classes=dict.fromkeys(CLASSES, (128, 128, 128)))
    teacher = write_teacher(tmp_path / "old.csv", pile, 10)
    run = tams.adapt(grey, pile, teacher=teacher, out=tmp_path / "run", steps=0, **frozen)
    assert "teacher's vote" in run.summary["kept"]
    assert before_and_after(run, pile) == pytest.approx((0.9, 1))


def test_a_source_outvotes_a_teacher_that_tells_nothing(tmp_path, source, pile, frozen):
    teacher = write_teacher(tmp_path / "old.csv", pile, 1)
    run = tams.adapt(source, pile, teacher=teacher, out=tmp_path / "run", steps=0, **frozen)
    assert before_and_after(run, pile) == (0, 1)


def test_a_timm_folder_teaches_a_new_student(tmp_path, pile, folder, frozen):
    run = tams.adapt(pile, init=folder, out=tmp_path / "run", **frozen | {"report": True})
    before, after = before_and_after(run, pile)
    assert before < 0.8 and after == 1
    assert run.model.network.model.pretrained_cfg["architecture"].startswith("vit")
    assert "Before: " in (run.path / "report.html").read_text()
    again = tams.adapt(pile, config=run.path / "config.yaml", out=tmp_path / "again", report=False)
    assert predictions(again) == predictions(run)


def test_the_architecture_is_kept_on_request(tmp_path, pile, folder, frozen):
    run = tams.adapt(pile, init=folder, keep_architecture=True, out=tmp_path / "run", **frozen)
    before, after = before_and_after(run, pile)
    assert before < 0.8 and after > 0.95
    assert run.model.network.model.pretrained_cfg["architecture"] == "test_resnet"


def test_our_own_export_is_trained_further(tmp_path, run, source, target, frozen):
    export = tams.export_model(run, format="timm", out=tmp_path / "export").path
    again = tams.adapt(source, target, init=export, out=tmp_path / "run", steps=0, **frozen)
    assert np.array_equal(again.model.embed(target), run.model.embed(target))
    torch.testing.assert_close(again.evidence.probabilities_before, run.evidence.probabilities_after)


@pytest.mark.parametrize("form", ["module", "state dict", "checkpoint", "safetensors", "hub"])
def test_every_form_of_a_model_gives_its_predictions(
    tmp_path, pile, module, folder, frozen, default_student, monkeypatch, form
):
    checkpoint = {"epoch": 3, "state_dict": {f"module.{name}": t for name, t in module.state_dict().items()}}
    torch.save(checkpoint, tmp_path / "last.pth")
    monkeypatch.setattr("timm.models._hub.hf_hub_download", lambda *_, filename, **__: str(folder / filename))
    monkeypatch.setattr("timm.models._hub.download_from_hf", lambda _, name, **__: str(folder / name))
    weights = {"backbone": "test_resnet", "classes": ",".join(NAMES)}
    given = {
        "module": {"init": module, "classes": NAMES},
        "state dict": {"init": module.state_dict(), **weights},
        "checkpoint": {"init": tmp_path / "last.pth", **weights},
        "safetensors": {"init": folder / "model.safetensors", **weights},
        "hub": {"init": "hf-hub:owner/name"},
    }[form]
    run = tams.adapt(pile, out=tmp_path / "run", **frozen | given)
    network, pixels = wrap(module, 32), read_target(pile).batch(range(60), 32)
    expected = network.classify(features_of(network, pixels, Hardware.choose("cpu", "float32"))).softmax(1)
    assert run.classes == NAMES
    torch.testing.assert_close(run.evidence.probabilities_before, expected, atol=1e-3, rtol=0)


def test_unnamed_outputs_take_the_sources_classes(tmp_path, source, pile, module, frozen, capsys):
    run = tams.adapt(source, pile, init=module, out=tmp_path / "run", steps=0, **frozen)
    assert "taken to be blue, green, red" in capsys.readouterr().err
    assert before_and_after(run, pile)[0] > 0.55


def test_resuming_notices_a_changed_teacher(tmp_path, pile, tiny):
    settings = tiny | {"teacher": write_teacher(tmp_path / "old.csv", pile), "out": tmp_path / "run"}
    with stopped_after(2), pytest.raises(Interrupted):
        tams.adapt(pile, **settings)
    write_teacher(tmp_path / "old.csv", pile, 4)
    with pytest.raises(tams.InputError, match="has changed"):
        tams.adapt(pile, resume=True, **settings)
    write_teacher(tmp_path / "old.csv", pile)
    assert len(tams.adapt(pile, resume=True, **settings).metrics) == 4


@pytest.mark.parametrize("keep", [None, True])
def test_resuming_from_a_model_needs_no_other_setting_again(tmp_path, pile, folder, tiny, keep):
    with stopped_after(2), pytest.raises(Interrupted):
        tams.adapt(pile, init=folder, keep_architecture=keep, out=tmp_path, **tiny)
    assert len(tams.adapt(pile, init=folder, out=tmp_path, resume=True).metrics) == 4


def test_mistakes_are_named(tmp_path, source, pile, module, folder, frozen, capsys):
    def refusal(*domains, **changes):
        words = ["adapt", *domains, pile, "--out", tmp_path / "run", *flags(frozen | changes)]
        assert main(list(map(str, words))) == 2 and not (tmp_path / "run").exists()
        return capsys.readouterr().err

    weights = folder / "model.safetensors"
    torch.save(module, tmp_path / "whole.pt")
    (tmp_path / "other.csv").write_text("path,label\nelsewhere/a.png,red\nelsewhere/b.png,blue\n")
    assert "Name their timm architecture" in refusal(init=weights)
    assert "do not fit resnet10t" in refusal(init=weights, backbone="resnet10t")
    assert "Give them in order, as --classes" in refusal(init=weights, backbone="test_resnet")
    assert "3 outputs, and --classes names 2" in refusal(init=folder, classes="a,b")
    assert "holds more than weights" in refusal(init=tmp_path / "whole.pt", backbone="test_resnet")
    assert "Was it made for this target?" in refusal(teacher=tmp_path / "other.csv")
    whole = write_teacher(tmp_path / "old.csv", pile)
    assert "36 target images of 36" in refusal(teacher=whole, also_target=source)
    assert "is not a file" in refusal(teacher=tmp_path / "none.csv")
    pink = write_teacher(tmp_path / "pink.csv", pile, names=["blue", "green", "pink"])
    assert "Unknown classes in" in refusal(source, teacher=pink)
    with pytest.raises(tams.InputError, match="not a timm model"):
        tams.adapt(pile, init=torch.nn.Linear(2, 2), out=tmp_path / "run")
    with pytest.raises(tams.InputError, match="more than weights"):
        tams.adapt(pile, init={"epoch": 3, "state_dict": module.state_dict()}, out=tmp_path / "run")


@pytest.fixture
def read(tmp_path, target):
    """A table's probabilities for blue/0.png and red/0.png."""
    images = read_target(target)
    rows = [images.names.index(str(target / name / "0.png")) for name in ("blue", "red")]

    def probabilities(text):
        Path(tmp_path, "table.csv").write_text(text)
        return read_predictions(tmp_path / "table.csv").probabilities(images, NAMES)[rows]

    return probabilities


@pytest.mark.parametrize(
    "text",
    [
        "path,label,confidence\nblue/0.png,blue,0.8\nred/0.png,,\n",
        "path;Label;confidence\nD:\\data\\blue\\0.png;Blue;0,8\nD:\\data\\green\\0.png;red;1\n",
        ",filename,red,green,blue\n0,blue/0,10%,10%,80%\n",
        "path,label,blue,green,red\nblue/0.png,bleu,0.8,0.1,0.1\ngreen/0.png,green,0,1,0\n",
        "path,label,confidence,width,height\nblue/0.png,blue,0.8,40,40\n",
        json.dumps(
            {"path": "blue/0.png", "label": None, "probabilities": {"blue": 0.8, "green": 0.1, "red": 0.1}}
        ),
    ],
)
def test_tables_as_people_save_them(read, text):
    assert read(text) == pytest.approx(np.array([[0.8, 0.1, 0.1], [0, 0, 0]]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,label\n0.png,red\n", "could be"),
        ("path,label\nred/0.png,red\nred/0.png,blue\n", "two predictions"),
        ("path,label,blue,red\nred/0.png,red,-1.5,3\n", "softmax"),
        ("path,label,confidence\nred/0.png,red,97\n", "from 0 to 1"),
        ("path\nred/0.png\n", "no predictions"),
    ],
)
def test_a_doubtful_table_is_refused(read, text, cause):
    with pytest.raises(tams.InputError, match=cause):
        read(text)


def test_what_predict_writes_is_a_teacher(tmp_path, run, target):
    file, moved = tmp_path / "old.csv", shutil.copytree(target, tmp_path / "moved")
    assert main(["predict", str(run.path), str(target), "--out", str(file), "--probabilities", "--top", "2"]) == 0
    images = read_target(moved)
    assert read_predictions(file).probabilities(images, NAMES) == pytest.approx(
        run.model.probabilities(images), abs=2e-2
    )


def test_images_in_memory_are_taught_by_their_positions(tmp_path, target):
    (file := tmp_path / "old.csv").write_text("path,label\n# by the old model\n#1,red\n#0,blue\n")
    images = read_target([Image.open(target / name / "0.png") for name in ("blue", "red")])
    labels = read_predictions(file).probabilities(images, NAMES).argmax(1)
    assert dict(zip(images.names, labels, strict=True)) == {"#0": 0, "#1": 2}


def test_a_class_may_be_named_as_a_key_of_json_lines(tmp_path):
    (file := tmp_path / "old.csv").write_text("path,label,confidence,error,ok,top\na.png,error,0.5,0.5,0.3,0.2\n")
    assert read_predictions(file).guesses == [{"error": 0.5, "ok": 0.3, "top": 0.2}]
