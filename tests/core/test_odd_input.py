"""Odd input works, or is refused with status 2 and its cause. An exception would fail these tests."""

import shutil

import pytest
from jobs import RECIPES, predictions
from toys import CLASSES, make_domain, save_tiny_resnet

HUGE = 10**30


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize(
    "changes",
    [
        {"steps": 0},
        {"steps": 1, "looks": 100, "warmup": 1},
        {"mask_ratio": 0},
        {"mask_ratio": 0.999, "mask_strategy": "block", "mask_cell": 32},
        {"threshold": 1, "ema": 1, "frozen_share": 0.99, "neighbours": 1000},
        {"image_size": 8, "batch_size": 50, "max_images": 16},
        {"max_images": HUGE, "splits": 10_000, "time": 1e300, "checkpoint_every": 1e300, "clip": 1e300},
        {"precision": "bfloat16"},
    ],
    ids=lambda changes: " ".join(changes),
)
def test_odd_settings_work(adapt, out, recipe, changes):
    status, _, messages = adapt(**RECIPES[recipe] | {"steps": 2} | changes)
    assert status == 0, messages
    assert all(row["label"] in CLASSES and 0 < float(row["confidence"]) <= 1 for row in predictions(out))


@pytest.mark.parametrize("recipe", RECIPES)
def test_one_image_of_each_class_and_one_target_image_suffice(adapt, out, target, tmp_path, recipe):
    source = make_domain(tmp_path / "source", 1, classes={name: CLASSES[name] for name in ("red", "blue")})
    status, _, messages = adapt(domains=(source, target / "red" / "0.png"), **RECIPES[recipe])
    assert status == 0, messages
    assert len(predictions(out)) == 1


def test_a_class_of_one_image_is_kept(adapt, out, source, target, tmp_path):
    uneven = shutil.copytree(source, tmp_path / "source")
    make_domain(uneven, 1, classes={"white": (250, 250, 250)})
    assert adapt(domains=(uneven, target), **RECIPES["warm"])[0] == 0
    assert "white" in (out / "model" / "tams.json").read_text()


def test_a_resnet_survives_pieces_too_small_for_batch_norm(adapt, tmp_path):
    settings = {"backbone": save_tiny_resnet(tmp_path / "resnet"), "method": "dann", "splits": 8}
    assert adapt(**settings)[0] == 0


def test_a_run_inside_the_target_is_not_read_as_part_of_it(adapt, source, target, tmp_path):
    copied = shutil.copytree(target, tmp_path / "target")
    for words in ([], ["--resume"]):
        assert adapt(*words, domains=(source, copied), out=copied / "run")[0] == 0
    assert len(predictions(copied / "run")) == 24


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"steps": -1}, "steps cannot be"),
        ({"steps": HUGE}, "steps cannot be"),
        ({"steps": "many"}, "steps cannot be 'many'"),
        ({"lr": "nan"}, "lr cannot be"),
        ({"lr": 1e300}, "lr cannot be"),
        ({"backbone_rate": 1e300}, "backbone_rate cannot be"),
        ({"weight_decay": 1e300}, "weight_decay cannot be"),
        ({"batch_size": 1}, "batch_size cannot be"),
        ({"mask_ratio": 1}, "mask_ratio cannot be"),
        ({"mask_cell": 24}, "mask_cell cannot be"),
        ({"time": "soon"}, "90s, 20m or 1h30m"),
        ({"time": "0.001s"}, "--time is too short"),
        ({"device": "abacus"}, "no device 'abacus'"),
        ({"method": "magic"}, "no method 'magic'"),
        ({"method": "absent.py:mine"}, "absent.py"),
        ({"method": "source-only", "source_weight": 0}, "weight zero"),
        ({"backbone": "absent"}, "'absent' is neither"),
        ({"backbone": "~absent/folder"}, "~absent/folder"),
        ({"splits": HUGE}, "splits cannot be"),
        ({"init": "absent"}, "absent is not a run"),
        ({"labelled_target": "absent"}, "absent does not exist"),
        ({"config": "absent.yaml"}, "absent.yaml"),
        ({"stepz": 3}, "--stepz"),
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, dict) else "",
)
def test_a_mistaken_setting_is_named_and_leaves_nothing_behind(adapt, out, changes, cause):
    status, output, messages = adapt(**changes)
    assert (status, output) == (2, "")
    assert cause in messages.splitlines()[-1]
    assert not out.exists()


def test_mistaken_domains_are_named(adapt, out, source, target, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    for domains, cause in [
        ((target,), "Give a labelled SOURCE"),
        ((source, "absent"), "absent does not exist"),
        ((source, empty), "no images"),
        ((source, ""), "empty"),
        ((source / "red", target), "no labels"),
    ]:
        status, _, messages = adapt(domains=domains)
        assert status == 2 and cause in messages and not out.exists()


@pytest.mark.parametrize("place", ["notes.txt", "notes.txt/run", "."])
@pytest.mark.parametrize("words", [[], ["--resume"]])
def test_out_never_replaces_the_users_files(adapt, tmp_path, place, words):
    (tmp_path / "notes.txt").write_text("mine")
    status, _, messages = adapt(*words, out=tmp_path / place)
    assert status == 2 and str(tmp_path / place) in messages
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes.txt", "mine")]


def test_mistakes_in_the_other_commands_are_named(command, run, target, tmp_path):
    (listed := tmp_path / "list.txt").write_text(f"{target / 'red' / '0.png'}\n")
    strangers = make_domain(tmp_path / "strangers", 1, classes={"white": (250, 250, 250)})
    file = tmp_path / "out.csv"
    for words, cause in [
        ((), "COMMAND"),
        (("adopt",), "adopt"),
        (("predict", target, target, "--out", file), "not a run or model folder"),
        (("predict", listed, target, "--out", file), "not a run or model folder"),
        (("predict", run.path, "absent", "--out", file), "absent does not exist"),
        (("predict", run.path, target, "--out", tmp_path), "is a folder"),
        (("predict", run.path, listed, "--out", listed), "would be overwritten"),
        (("predict", run.path, target, "--out", listed / "out.csv"), str(listed)),
        (("predict", run.path, target, "--out", file, "--device", "abacus"), "abacus"),
        (("evaluate", run.path, listed), "no labels"),
        (("evaluate", run.path, strangers), "white"),
        (("inspect", "absent"), "absent does not exist"),
        (("inspect", run.path / "model" / "model.safetensors"), "model.safetensors"),
    ]:
        status, output, messages = command(*words)
        assert (status, output) == (2, "") and cause in messages, words
