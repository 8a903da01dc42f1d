"""The page after every kind of run, and after its inputs have gone."""

import shutil

import numpy as np
import pytest
from PIL import Image
from toys import CLASSES, make_domain, make_image, save_tiny_resnet

import tams
from tams.cli import main
from tams.report import write_report


def section(run, name):
    page = (run.path / "report.html").read_text(encoding="utf-8")
    return page.partition(f'id="{name}"')[2].partition("</section>")[0]


def pictures(run, name):
    return section(run, name).count("<img")


def test_the_command_adds_true_scores_and_uses_the_trained_aids(own_run, target, capsys):
    assert main(["report", str(own_run.path), "--labels", str(target)]) == 0
    assert capsys.readouterr().out.strip() == str(own_run.path / "report.html")
    assert f"{tams.evaluate(own_run, target).accuracy:.1%}" in section(own_run, "verdict")
    expected = {"truth": 2, "features": 4, "training": 2, "grad-cam": 18, "reconstructions": 18, "attention": 1}
    assert {name: pictures(own_run, name) for name in expected} == expected
    assert "discriminator that the run trained" in section(own_run, "transferability")
    assert "decoder that the run trained" in section(own_run, "reconstructions")


def test_a_head_alone_on_images_in_memory_gets_probes_and_can_be_reported_again(tiny, tmp_path):
    rng = np.random.default_rng(0)
    source = [(make_image(colour, rng), name) for name, colour in CLASSES.items() for _ in range(4)]
    target = [make_image(colour, rng, shifted=True) for colour in CLASSES.values() for _ in range(3)]
    run = tams.adapt(source, target, out=tmp_path / "run", **tiny | {"report": True, "steps": 0})
    first = (run.path / "report.html").read_bytes()
    assert pictures(run, "galleries") >= 6
    assert pictures(run, "transferability") == 6
    assert "linear probe" in section(run, "transferability")
    assert "linear probe" in section(run, "reconstructions")
    assert "no fine-tuning steps" in section(run, "training")
    assert write_report(run).read_bytes() == first


def test_resuming_writes_a_missing_report_and_keeps_an_existing_one(own_run, source, target):
    page = own_run.path / "report.html"
    tams.adapt(source, target, out=own_run, resume=True, report=True)
    assert pictures(own_run, "grad-cam") == 18
    page.write_text("with labels")
    tams.adapt(source, target, out=own_run, resume=True, report=True)
    assert page.read_text() == "with labels"


def test_a_gated_run_survives_the_loss_of_its_backbone_and_then_its_pictures(source, tiny, tmp_path):
    backbone = shutil.copytree(tiny["backbone"], tmp_path / "backbone")
    target = make_domain(tmp_path / "target", per_class=3, shifted=True)
    settings = tiny | {"backbone": backbone, "report": True, "attention": "gated", "choose": False}
    run = tams.adapt(source, target, out=tmp_path / "run", **settings)
    gallery = section(run, "galleries")
    assert pictures(run, "grad-cam") == 18

    shutil.rmtree(backbone)
    shutil.rmtree(target)
    write_report(run)
    assert section(run, "galleries") == gallery
    assert pictures(run, "grad-cam") == 12
    assert "source-only model is left out" in section(run, "grad-cam")

    (run.path / "evidence" / "album.safetensors").write_text("damaged")
    make_domain(target, per_class=3, seed=1)  # other images under the same names
    write_report(run)
    assert "have moved or changed" in section(run, "galleries")
    assert pictures(run, "grad-cam") == 0


def test_a_resnet_on_one_image_gets_grad_cam_and_a_reason(source, target, tiny, tmp_path):
    settings = tiny | {"backbone": save_tiny_resnet(tmp_path / "resnet"), "report": True, "method": "source-only"}
    run = tams.adapt(source, [target / "red" / "0.png"], out=tmp_path / "run", **settings)
    assert pictures(run, "grad-cam") == 3
    assert "need the patch tokens" in section(run, "grad-cam")
    assert not section(run, "reconstructions")


def test_a_run_without_a_source_is_compared_with_its_initial_model(run, target, tiny, tmp_path):
    settings = tiny | {"backbone": None, "report": True, "source_weight": 0, "choose": False}
    later = tams.adapt(target, out=tmp_path / "later", init=run, **settings)
    assert "against the initial model" in section(later, "verdict")
    assert pictures(later, "grad-cam") == 18
    assert "no source images" in section(later, "transferability")


def test_mistakes_are_named(own_run, tmp_path, capsys):
    def refusal(*arguments):
        assert main([str(word) for word in arguments]) == 2
        return capsys.readouterr().err

    other = make_domain(tmp_path / "other", per_class=1, classes={"pink": (255, 150, 150)})
    (tmp_path / "broken.png").write_text("not an image")
    assert "not a run folder" in refusal("report", own_run.path / "model")
    assert "Unknown classes: pink" in refusal("report", own_run.path, "--labels", other)
    assert "is a file" in refusal("explain", own_run.path, other, "--out", tmp_path / "broken.png")
    assert "None of the images" in refusal("explain", own_run.path, tmp_path / "broken.png", "--out", other)
    shutil.rmtree(own_run.path / "evidence")
    assert "missing or damaged" in refusal("report", own_run.path)


@pytest.mark.parametrize("earlier", [0, 1])
def test_explain_takes_a_bare_model_and_overwrites_nothing(run, target, tmp_path, capsys, earlier):
    model, out = shutil.copytree(run.path / "model", tmp_path / "model"), tmp_path / "overlays"
    images = [str(target / name / "0.png") for name in CLASSES]
    for _ in range(earlier + 1):
        assert main(["explain", str(model), *images, "--out", str(out)]) == 0
    lines = [line.split("\t") for line in capsys.readouterr().out.splitlines()[-3:]]
    assert [label for _, label, _, _ in lines] == [p.label for p in tams.load(model).predict(images)]
    assert len({Image.open(path).tobytes() for path, *_ in lines}) == 3
    assert len(list(out.iterdir())) == 3 * (earlier + 1)
