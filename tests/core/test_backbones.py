"""Backbones that users name, and the ways in which fetching one fails."""

import errno
import json
import shutil
from unittest.mock import Mock

import pytest
import timm
import torch
import yaml
from huggingface_hub import errors
from jobs import WARM, stopped_after
from timm.models._hub import save_for_hf
from toys import CLASSES, tiny_model

import tams
from tams.models.backbones import create_network, wrap
from tams.models.folder import SavedModel, load_model, save_model

# Few channels, at the size that each family's weights were made for.
FAMILIES = {
    "xcit_nano_12_p16_224": ({"embed_dim": 16, "depth": 1, "num_heads": 1}, 224),
    "cait_xxs24_384": ({"embed_dim": 8, "depth": 1, "num_heads": 1}, 384),
    "hiera_small_abswin_256": ({"embed_dim": 4, "stages": (1, 1, 1, 1)}, 256),
    "gcvit_xxtiny": ({"embed_dim": 8}, 224),
}


def saved_backbone(name, folder):
    arguments = FAMILIES[name][0]
    save_for_hf(timm.create_model(name, **arguments), folder, model_args=arguments, safe_serialization=True)
    return str(folder)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_works_at_its_own_size_and_is_saved(name, tmp_path):
    network = create_network(saved_backbone(name, tmp_path / "backbone"), 3)
    save_model(SavedModel(network, list(CLASSES)), tmp_path / "model")
    images = torch.rand(1, 3, *[FAMILIES[name][1]] * 2)
    torch.testing.assert_close(load_model(tmp_path / "model").network(images).features, network(images).features)


def test_a_tight_budget_does_not_force_a_size_on_a_backbone(source, target, tmp_path, monkeypatch):
    monkeypatch.setattr("tams.pipeline.tiers._fits", lambda *_: False)
    backbone = saved_backbone("cait_xxs24_384", tmp_path / "backbone")
    settings = {"backbone": backbone, "steps": 0, "report": False, "device": "cpu", "max_images": 16}
    run = tams.adapt(source, target / "red", out=tmp_path / "run", **settings)
    assert run.settings.image_size == 384
    with pytest.raises(tams.InputError, match="made for 384; drop --image-size"):
        create_network(backbone, 3, 128)


def test_a_run_on_a_4_pixel_backbone_resumes_and_reports(command, source, target, out, tmp_path):
    shape = {"img_size": 4, "patch_size": 2, "embed_dim": 4, "depth": 1, "num_heads": 1}
    save_for_hf(tiny_model(**shape), tmp_path / "backbone", model_args=shape, safe_serialization=True)
    words = ("adapt", source, target, "--out", out, "--backbone", tmp_path / "backbone", "--steps", 1, "--resume")
    assert command(*words, "--no-report")[0] == command(*words, "--no-report")[0] == 0
    assert tams.Run(out).settings.image_size == 4
    assert command("report", out)[0] == 0


def from_the_hub(kind, status):
    return kind("no", response=Mock(status_code=status, headers={}))


def wrapped(cause):
    error = errors.LocalEntryNotFoundError("Please check your connection")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "status", "cause"),
    [
        (from_the_hub(errors.GatedRepoError, 403), 2, "gated repository"),
        (from_the_hub(errors.RepositoryNotFoundError, 404), 2, "has no backbone"),
        (wrapped(from_the_hub(errors.HfHubHTTPError, 429)), 1, "busy (HTTP 429)"),
        (from_the_hub(errors.HfHubHTTPError, 503), 1, "busy (HTTP 503)"),
        (OSError(errno.ENOLCK, "No locks available"), 1, "Set HF_HOME"),
        (wrapped(ConnectionError()), 2, "Without a network"),
    ],
)
def test_each_failure_to_download_has_its_own_message(adapt, monkeypatch, error, status, cause):
    monkeypatch.setattr("timm.models._hub.hf_hub_download", Mock(side_effect=error))
    outcome, _, messages = adapt(backbone="hf-hub:owner/name")
    assert outcome == status and cause in messages


@pytest.mark.parametrize("cached", [None, "model.safetensors"])
def test_a_download_says_how_large_it_is(monkeypatch, capsys, cached):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained=False, **given: create(name, **given))
    monkeypatch.setattr("tams.models.backbones.try_to_load_from_cache", lambda *file: cached)
    create_network("resnet10t.c3_in1k", 2, 32)
    assert capsys.readouterr().err == ("" if cached else "Downloading resnet10t.c3_in1k, once: 22 MB\n")


def test_a_run_folder_that_cannot_be_locked_says_so(adapt, monkeypatch):
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(errno.ENOLCK, "No locks available")))
    status, _, messages = adapt()
    assert status == 1 and "network file systems" in messages


def test_a_transformers_model_is_called_one(adapt, command, target, tmp_path, monkeypatch):
    (folder := tmp_path / "vit").mkdir()
    (folder / "config.json").write_text(json.dumps({"architectures": ["ViTModel"], "model_type": "vit"}))
    monkeypatch.setattr("timm.models._hub.hf_hub_download", lambda *_, **__: str(folder / "config.json"))
    for status, _, messages in (
        adapt(backbone=folder),
        adapt(backbone="hf-hub:owner/name"),
        adapt(init=folder),
        command("evaluate", folder, target),
    ):
        assert status == 2 and "transformers" in messages.replace(str(folder), "")


@pytest.mark.parametrize("flag", ["backbone", "init"])
def test_resuming_notices_a_changed_model(adapt, run, backbone, tmp_path, flag):
    folder = shutil.copytree(backbone if flag == "backbone" else run.path / "model", tmp_path / "start")
    with stopped_after(1):
        assert adapt(**WARM, **{flag: folder})[0] == 130
    save_model(SavedModel(wrap(tiny_model(mlp_ratio=2), 32), list(CLASSES)), folder)
    status, _, messages = adapt("--resume", **WARM, **{flag: folder})
    assert status == 2 and f"the model in {folder} has changed" in messages


@pytest.mark.parametrize(
    ("licence", "expected"),
    [("apache-2.0", ("apache-2.0", None)), ("dinov3-license", ("other", "dinov3-license"))],
)
def test_the_cards_licence_is_one_that_the_hub_accepts(tmp_path, licence, expected):
    model = tiny_model()
    model.pretrained_cfg["license"] = licence
    save_model(SavedModel(wrap(model, 32), list(CLASSES)), tmp_path / "model")
    card = tams.export_model(tmp_path / "model", format="timm", out=tmp_path / "out").path / "README.md"
    header = yaml.safe_load(card.read_text().split("---")[1])
    assert (header["license"], header.get("license_name")) == expected
