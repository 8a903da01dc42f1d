"""`tams check`, from what a run saves to the exit status."""

import io
import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from toys import CLASSES, make_domain

import tams

REFERENCE = "reference.safetensors"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("check")


@pytest.fixture(scope="module")
def watched(folder, source, tiny):
    target = make_domain(folder / "target", per_class=40, shifted=True)
    shutil.copy(target / "red" / "0.png", target / "red" / "copy.png")
    return tams.adapt(source, target, out=folder / "run", **tiny, preset="paper", head="adapted", lr=0.001)


@pytest.fixture
def model(watched, tmp_path):
    return shutil.copytree(watched.path / "model", tmp_path / "model")


@pytest.fixture(scope="module")
def fresh(folder):
    return make_domain(folder / "fresh", per_class=20, shifted=True, seed=1)


@pytest.fixture(scope="module")
def unrelated(folder):
    return make_domain(folder / "unrelated", per_class=20, classes={"white": (250, 250, 250)})


def test_fresh_images_pass_from_the_model_folder_alone(command, model, watched, fresh):
    status, output, _ = command("check", model, fresh, "--json")
    found = json.loads(output)
    low, high = found["estimated_accuracy_range"]
    assert (status, found["drifted"], found["reasons"], found["images"]) == (0, False, [], 60)
    assert low < found["estimated_accuracy"] == pytest.approx(watched.estimated_accuracy, abs=0.1)
    assert found["estimated_accuracy"] <= high
    assert found == json.loads(json.dumps(asdict(tams.check(model, fresh))))
    assert "No drift found in 60 images.\n" in command("check", model, fresh)[1]


def test_the_runs_own_target_passes(watched, folder):
    assert not tams.check(watched, folder / "target").drifted


def test_unrelated_images_end_in_status_3_and_no_promise(command, model, unrelated):
    status, output, _ = command("check", model, unrelated)
    assert status == 3 and output.startswith("Drifted") and "are strange" in output and "common way" in output
    found = tams.load(model).check(unrelated)
    assert found.drifted and found.estimated_accuracy < 0.3 and found.estimated_accuracy_range[0] == 0


def test_the_strangest_images_come_first(model, fresh, unrelated):
    odd = sorted(map(str, unrelated.rglob("*.png")))[:2]
    found = tams.check(model, fresh, odd)
    assert sorted(image.path for image in found.strangest[:2]) == odd
    assert found.strangest[1].strangeness > 1 > found.strangest[-1].strangeness and not found.drifted


def test_a_change_of_class_shares_is_told(model, fresh):
    found = tams.check(model, fresh / "red")
    assert found.class_shares_changed and not found.drifted and list(found.class_shares) == list(CLASSES)
    assert (found.class_shares["red"].target, found.class_shares["red"].now) == (0.3333, 1)
    assert "have changed:\n  33.3% -> 100.0%  red" in found.as_text()


def test_copies_count_once(model, fresh):
    found = tams.check(model, (Image.open(fresh / "red" / "0.png") for _ in range(50)))
    assert (found.images, found.copies, found.drifted) == (1, 49, False)


def test_unreadable_files_are_named_and_alone_are_a_mistake(command, model, fresh, tmp_path, monkeypatch):
    (broken := tmp_path / "broken.png").write_text("not an image")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"{broken}\n".encode())))
    status, output, messages = command("check", model, fresh, "-", "--json")
    assert (status, [file["path"] for file in json.loads(output)["skipped"]]) == (0, [str(broken)])
    assert f"Skipped {broken}" in messages
    status, output, messages = command("check", model, broken)
    assert (status, output) == (2, "") and "None of the images could be read" in messages
    assert command("check", model, "-") == (2, "", "tams: No images were given.\n")


def test_the_reference_holds_each_distinct_images_features_and_no_name(model, watched):
    saved = load_file(model / REFERENCE)
    assert {name: tuple(tensor.shape) for name, tensor in saved.items()} == {
        "features": (120, 32),
        "accuracy": (3,),
    }
    assert torch.cdist(watched.evidence.target_after, saved["features"].float()).min(1).values.max() < 0.02
    assert not any(b".png" in file.read_bytes() for file in model.iterdir())


def test_a_model_without_a_reference_predicts_and_check_says_what_to_do(command, model, fresh):
    (model / REFERENCE).unlink()
    assert command("predict", model, fresh)[0] == 0
    status, _, messages = command("check", model, fresh)
    assert status == 2 and "whole run folder" in messages and "--init" in messages


def test_an_older_run_is_checked_from_its_evidence(watched, fresh, tmp_path):
    older = shutil.copytree(watched, tmp_path / "older")
    (older / "model" / REFERENCE).unlink()
    assert tams.check(older, fresh).shift == pytest.approx(tams.check(watched, fresh).shift, abs=0.005)
    summary = {name: value for name, value in watched.summary.items() if name != "verdict"}  # as 0.1.0 wrote it
    (older / "summary.json").write_text(json.dumps(summary))
    assert tams.check(older, fresh).estimated_accuracy_range[0] == 0


@pytest.mark.parametrize("version", [1, 2])
def test_a_target_of_a_few_images_is_too_small_to_compare_with(command, version, fresh):
    status, _, messages = command("check", Path(__file__).parents[1] / f"samples/format-{version}/finished", fresh)
    assert status == 2 and "too few to compare with" in messages


def test_a_damaged_reference_is_refused(command, model, fresh):
    (model / REFERENCE).write_bytes((model / REFERENCE).read_bytes()[:-1] + b"\x01")
    status, _, messages = command("check", model, fresh)
    assert status == 2 and f"{REFERENCE} has changed" in messages


def test_refine_saves_its_own_features_and_its_measured_accuracy(watched, folder, tmp_path):
    labels = sorted((folder / "target").glob("*/1?.png"))
    refined = tams.refine(watched, labels, out=tmp_path / "new", steps=2, random=True, report=False)
    features, accuracy = refined.model.reference
    assert accuracy == pytest.approx([refined.estimated_accuracy, *refined.summary["estimated_accuracy_range"]])
    assert accuracy != pytest.approx(watched.model.reference.accuracy)
    assert not torch.equal(features, watched.model.reference.features)
    now = torch.from_numpy(tams.load(refined, precision="float32").embed(labels))
    assert torch.cdist(now, features).min(1).values.max() < 0.01
