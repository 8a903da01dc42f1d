"""The main job, end to end."""

import json
import shutil

import numpy as np
import pytest
import timm
import torch
from jobs import PAPER, RECIPES, assert_same_run, predictions
from PIL import Image
from torchvision.datasets import ImageFolder
from toys import CLASSES, make_domain, save_tiny_resnet

import tams

NO_TOKENS = {"attention": "self", "patch_weight": 0, "reconstruction_weight": 0}


def test_a_run_predicts_its_target(run, target):
    assert tams.evaluate(run, target).accuracy > 0.8
    assert (run.classes, run.summary["source_images"], run.summary["target_images"]) == ([*CLASSES], 36, 24)
    assert [row["step"] for row in run.metrics] == [1, 2, 3, 4]
    assert not (run.path / "checkpoint").exists()


def test_training_alone_learns_the_classes(tmp_path, source, target, tiny):
    run = tams.adapt(
        source, target, out=tmp_path, **tiny | PAPER | {"steps": 25, "batch_size": 8, "colour": False}
    )
    assert tams.evaluate(run, source).accuracy > 0.8


def test_a_resnet_serves_the_terms_that_need_no_tokens(tmp_path, source, target, tiny):
    settings = tiny | PAPER | {"backbone": save_tiny_resnet(tmp_path / "resnet")}
    assert (
        tams.evaluate(tams.adapt(source, target, out=tmp_path / "a", **settings, **NO_TOKENS), target).images == 24
    )
    with pytest.raises(tams.InputError, match="needs a backbone with standard transformer blocks"):
        tams.adapt(source, target, out=tmp_path / "b", **settings)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_targets_names_folders_and_order_change_nothing(tmp_path, source, target, tiny, recipe):
    originals, renamed = sorted(target.rglob("*.png")), []
    for number in np.random.default_rng(0).permutation(len(originals)):
        renamed.append(tmp_path / "moved" / [*CLASSES][number % 3] / f"{number}.png")
        renamed[-1].parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(originals[len(renamed) - 1], renamed[-1])

    def answers(name, domain, files):
        rows = predictions(tams.adapt(source, domain, out=tmp_path / name, **tiny | RECIPES[recipe]))
        by_path = {row["path"]: (row["label"], row["confidence"]) for row in rows}
        return [by_path[str(file)] for file in files]

    expected = answers("a", target, originals)
    assert answers("b", tmp_path / "moved", renamed) == expected
    assert answers("c", originals[::-1], originals) == expected


@pytest.mark.parametrize("attention", ["cross", "gated", "self"])
def test_the_model_copied_alone_repeats_the_runs_predictions(tmp_path, source, target, tiny, attention):
    backbone = shutil.copytree(tiny["backbone"], tmp_path / "backbone")
    settings = tiny | PAPER | {"attention": attention, "backbone": backbone, "head": "probe"}
    rows = predictions(tams.adapt(source, target, out=tmp_path / "run", **settings))
    shutil.copytree(tmp_path / "run" / "model", tmp_path / "alone")
    shutil.rmtree(tmp_path / "run")
    shutil.rmtree(backbone)
    again = tams.load(tmp_path / "alone", "cpu", "float32").predict([row["path"] for row in rows])
    assert [p.label for p in again] == [row["label"] for row in rows]
    assert [p.confidence for p in again] == pytest.approx([float(row["confidence"]) for row in rows], abs=1e-4)


def test_stock_timm_reads_the_model(run, target):
    image = Image.open(target / "red" / "0.png")
    model = timm.create_model(f"local-dir:{run.path / 'model'}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(transform(image)[None]).softmax(1).detach().numpy()
    assert tams.load(run, "cpu", "float32").probabilities(image) == pytest.approx(expected, abs=1e-4)


def test_whoever_can_read_one_file_of_a_run_can_read_all(run):
    files = [path for path in run.path.rglob("*") if path.is_file() and path.name != ".lock"]
    assert len({file.stat().st_mode for file in files}) == 1


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_runs_config_repeats_it(tmp_path, source, target, tiny, recipe):
    first = tams.adapt(source, target, out=tmp_path / "a", **tiny | RECIPES[recipe] | {"lr": None, "seed": 7})
    second = tams.adapt(source, target, out=tmp_path / "b", config=first.path / "config.yaml")
    assert_same_run(second.path, first.path)


def test_the_seed_matters_and_the_callers_generator_is_left_alone(tmp_path, source, target, tiny):
    state = torch.get_rng_state()
    first, second = (tams.adapt(source, target, out=tmp_path / str(s), seed=s, **tiny | PAPER) for s in (1, 2))
    assert first.metrics != second.metrics
    assert torch.equal(torch.get_rng_state(), state)


def test_several_sources_are_merged_by_class_name(tmp_path, source, target, tiny):
    other = make_domain(tmp_path / "other", 3, classes={"Red": CLASSES["red"], "white": (250, 250, 250)}, seed=1)
    run = tams.adapt(source, other, target, out=tmp_path / "run", **tiny | PAPER)
    assert (run.classes, run.summary["source_images"]) == ([*CLASSES, "white"], 42)


def test_labelled_target_images_are_left_out_of_scores(tmp_path, source, target, tiny):
    few = tmp_path / "few"
    shutil.copytree(target, few, ignore=shutil.ignore_patterns("[2-9].png"))
    run = tams.adapt(source, target, out=tmp_path / "a", labelled_target=few, **tiny | PAPER)
    assert (len(predictions(run)), tams.evaluate(run, target).images) == (24, 18)
    with pytest.raises(tams.InputError, match="trained on every one"):
        tams.evaluate(run, few)
    heir = tams.adapt(source, target, out=tmp_path / "b", init=run, **tiny | PAPER)
    assert tams.evaluate(heir, target).images == 18


def test_init_starts_from_the_saved_model(tmp_path, run, source, target, tiny):
    again = tams.adapt(source, target, out=tmp_path, init=run, **tiny | PAPER | {"steps": 0})
    assert [row["label"] for row in predictions(again)] == [row["label"] for row in predictions(run)]
    assert np.array_equal(again.model.embed(target), run.model.embed(target))


def test_init_needs_no_source_if_no_term_reads_one(tmp_path, run, target, tiny):
    settings = tiny | PAPER | NO_TOKENS | {"init": run, "adversarial_weight": 0}
    with pytest.raises(tams.InputError, match="needs labelled source images"):
        tams.adapt(target, out=tmp_path / "run", **settings)
    again = tams.adapt(target, out=tmp_path / "run", source_weight=0, **settings)
    assert again.summary["source_images"] == 0
    assert tams.evaluate(again, target).accuracy > 0.8


def test_data_sets_and_images_in_memory_are_domains(tmp_path, source, target, tiny):
    files = sorted(target.rglob("*.png"))
    images = [Image.open(file).convert("RGB") for file in files]
    run = tams.adapt(ImageFolder(source), images, out=tmp_path, **tiny | PAPER | {"head": "probe"})
    assert [row["path"] for row in predictions(run)] == [f"#{number}" for number in range(24)]
    assert tams.evaluate(run, ImageFolder(target)).accuracy > 0.8
    by_path, in_memory = run.model.predict([files[0], images[0]])
    assert by_path.label == in_memory.label == predictions(run)[0]["label"]


def test_tensorboard_gets_every_step(tmp_path, source, target, tiny):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = tams.adapt(source, target, out=tmp_path, tensorboard=True, **tiny | PAPER)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("source")
    assert [event.value for event in events] == pytest.approx([row["source"] for row in run.metrics], abs=1e-5)


def test_an_unreadable_image_gets_a_row_without_a_label(tmp_path, source, target, tiny):
    copied = shutil.copytree(target, tmp_path / "target")
    (copied / "broken.png").write_bytes(b"")
    rows = predictions(tams.adapt(source, copied, out=tmp_path / "run", **tiny | PAPER))
    assert [row["path"] for row in rows if not row["label"]] == [str(copied / "broken.png")]
    assert len(json.loads((tmp_path / "run" / "summary.json").read_text())["skipped"]) == 1
