import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import timm
import torch
import yaml
from PIL import Image
from toys import CLASSES, save_tiny_resnet, tiny_model

import tams
from tams.cli import main
from tams.export import onnx_file, timm_folder
from tams.models.backbones import create_network, wrap
from tams.models.folder import SavedModel, save_model


@pytest.fixture(scope="module")
def exports(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    return {kind: tams.export_model(run, format=kind, out=folder / kind) for kind in ("timm", "onnx")}


def saved(network, folder):
    save_model(SavedModel(network, list(CLASSES), frozenset({"private digest"})), folder)
    return folder


@pytest.fixture
def bare(tmp_path):
    return saved(wrap(tiny_model(), 32), tmp_path / "bare")


@pytest.fixture
def gated(tmp_path):
    network = wrap(tiny_model("vit_small_patch14_reg4_dinov2", init_values=1.0), 32)
    for parameter in network.add_patch_discriminator(gated=True).parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return saved(network, tmp_path / "gated")


def export_command(*words):
    return main(["export", *map(str, words)])


@pytest.mark.parametrize("kind", ["timm", "onnx"])
def test_a_process_without_tams_predicts_the_same_from_files(kind, exports, run, target, tmp_path):
    paths = [str(tmp_path / f"{index}.png") for index in range(6)]
    for index, (path, original) in enumerate(zip(paths, sorted(target.glob("*/*"))[::4], strict=True)):
        Image.open(original).resize((25 + 20 * index, 70)).convert("L" if index == 0 else "RGB").save(path)
    command = [sys.executable, Path(__file__).with_name("consumer.py"), kind, exports[kind], *paths]
    theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    ours = tams.load(run, "cpu", "float32").predict(paths)
    assert theirs == [pytest.approx(prediction.probabilities, abs=1e-4) for prediction in ours]


@pytest.mark.parametrize("kind", ["timm", "onnx"])
def test_the_check_uses_the_runs_target(kind, exports):
    assert exports[kind].checked_on_real_images
    assert (exports[kind].fidelity.images, exports[kind].fidelity.agreement) == (24, 1.0)


def test_exports_name_no_folder_of_this_machine(exports, backbone):
    folders = [Path(backbone).parent, Path(tams.__file__).parent, Path(timm.__file__).parent]
    for file in (exports["onnx"].path, *exports["timm"].path.iterdir()):
        assert not [folder for folder in folders if bytes(folder) in file.read_bytes()]


def test_onnx_is_one_valid_file_with_a_dynamic_batch_and_features(exports, run):
    assert sorted(path.name for path in exports["onnx"].path.parent.iterdir()) == ["onnx", "timm"]
    onnx.checker.check_model(onnx.load(exports["onnx"].path, format="protobuf"), full_check=True)
    session = onnx_file.open_session(exports["onnx"].path)
    assert session.get_inputs()[0].shape == ["batch", 3, 32, 32]
    pixels = np.random.default_rng(0).integers(0, 256, (7, 32, 32, 3), np.uint8)
    (features,) = session.run(["features"], {"images": pixels.transpose(0, 3, 1, 2) / np.float32(255)})
    np.testing.assert_allclose(features, tams.load(run, "cpu", "float32").embed(list(pixels)), atol=1e-4)


def test_the_timm_folder_has_a_card_whose_example_runs_and_no_digests(bare, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {
        path.name: path.read_bytes()
        for path in tams.export_model(bare, format="timm", out="FOLDER").path.iterdir()
    }
    assert sorted(files) == ["README.md", "config.json", "model.safetensors"]
    assert not any(b"private digest" in content for content in files.values())
    card = files["README.md"].decode()
    assert yaml.safe_load(card.split("---")[1])["library_name"] == "timm"

    Image.new("RGB", (50, 40), "red").save("photo.jpg")
    exec(card.split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out.split()[0] == tams.load(bare).predict("photo.jpg")[0].label


def test_a_gated_model_is_refused_for_timm_and_works_in_onnx(gated, target, tmp_path):
    with pytest.raises(tams.InputError, match=r"gated.*--format onnx"):
        tams.export_model(gated, format="timm", out=tmp_path / "out")
    exported = tams.export_model(gated, target, format="onnx", out=tmp_path / "out")
    assert exported.fidelity.largest_difference < 1e-4


def test_a_cnn_exports_in_float_but_not_in_int8(target, tmp_path):
    network = create_network(str(save_tiny_resnet(tmp_path / "backbone")), 3, 32)
    torch.nn.init.normal_(network.head.weight)
    model = saved(network, tmp_path / "model")
    for kind in ("timm", "onnx"):
        assert tams.export_model(model, target, format=kind, out=tmp_path / kind).fidelity.agreement == 1
    with pytest.raises(tams.InputError, match="mostly convolutions"):
        tams.export_model(model, format="onnx", out=tmp_path / "int8", int8=True)


def test_the_command_writes_int8(run, tmp_path, capsys):
    out = tmp_path / "new" / "model.onnx"
    assert export_command(run.path, "--format", "onnx", "--out", out, "--int8") == 0
    printed = capsys.readouterr()
    assert printed.out == f"{out}\n" and "on 24 real images" in printed.err
    assert onnx.TensorProto.INT8 in {tensor.data_type for tensor in onnx.load(out).graph.initializer}


def test_a_bare_model_is_checked_on_given_images_or_else_generated_ones(bare, target, tmp_path, capsys):
    assert export_command(bare, "--format", "timm", "--out", tmp_path / "a", "--images", target / "red") == 0
    assert "on 8 real images" in capsys.readouterr().err
    assert export_command(bare, "--format", "timm", "--out", tmp_path / "b") == 0
    said = capsys.readouterr().err
    assert "32 generated images" in said and "--images" in said


def test_a_run_whose_images_are_gone_is_checked_on_generated_ones(run, target, tmp_path):
    moved = shutil.copytree(run, tmp_path / "run")
    record = moved / "evidence" / "images.json"
    record.write_text(record.read_text().replace(target.name, "gone"))
    assert not tams.export_model(moved, format="timm", out=tmp_path / "out").checked_on_real_images


def test_an_export_that_would_crop_is_refused_and_leaves_nothing(bare, target, tmp_path, monkeypatch):
    write = timm_folder.write

    def write_cropping(saved, model, out):
        write(saved, model, out)
        (out / "config.json").write_text((out / "config.json").read_text().replace("squash", "center"))

    monkeypatch.setattr(timm_folder, "write", write_cropping)
    with pytest.raises(tams.InputError, match=r"not faithful.*a probability is off by"):
        tams.export_model(bare, target, format="timm", out=tmp_path / "new" / "out")
    assert list(tmp_path.iterdir()) == [bare]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("bare --format timm --out kept.jpg", "exists already"),
        ("bare --format onnx --out bare", "exists already"),
        ("bare --format timm --out kept.jpg/out", "not a writable folder"),
        ("bare --format timm --out out --int8", "onnx only"),
        ("bare --format timm --out out --images kept.jpg", "None of the --images"),
        ("nowhere --format timm --out out", "not a run or model folder"),
    ],
)
def test_mistakes_are_told_and_change_nothing(words, message, bare, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("kept.jpg").write_text("kept")
    before = sorted(tmp_path.rglob("*"))
    assert export_command(*words.split()) == 2
    assert message in capsys.readouterr().err
    assert sorted(tmp_path.rglob("*")) == before and Path("kept.jpg").read_text() == "kept"


def test_an_unknown_format_is_refused(bare, tmp_path):
    with pytest.raises(tams.InputError, match="onnx or timm"):
        tams.export_model(bare, format="tflite", out=tmp_path / "out")


def test_a_missing_extra_gets_a_one_line_remedy(run, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.delitem(sys.modules, "tams.export.onnx_file")
    monkeypatch.delattr("tams.export.onnx_file")
    assert export_command(run.path, "--format", "onnx", "--out", tmp_path / "out") == 2
    assert (
        capsys.readouterr().err == "tams: ONNX export needs onnxruntime: pip install onnx onnxruntime onnxscript\n"
    )
    assert not list(tmp_path.iterdir())
