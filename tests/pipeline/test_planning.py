"""What a run decides for itself: regime, backbones, size, augmentation, steps and rate."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from toys import CLASSES, make_domain, save_tiny_backbone, tiny_model

import tams
from tams.config import presets
from tams.config.presets import Allowance, Backbone, Tier
from tams.models.backbones import wrap
from tams.pipeline import budget, planning, survey
from tams.pipeline.rate import movement
from tams.pipeline.tiers import affordable_tier
from tams.runtime.hardware import Hardware

OPEN = {"backbone": None, "image_size": None, "steps": None}


@pytest.fixture
def tiers(backbone, monkeypatch):
    """The default backbones, in miniature. Toy images have 40 pixels, which is large beside these sizes."""
    tiers = [Tier(Backbone(backbone, 0.01, 40))]
    monkeypatch.setitem(presets.ALLOWANCES, "quick", Allowance(1000, tiers, 1))
    for module in (survey, planning):
        monkeypatch.setattr(module, "TRAINING_SIZES", (16, 24, 32))
    for regime in ("light", "full"):
        monkeypatch.setitem(presets.REGIMES[regime], "steps", 3)
    return tiers


@pytest.fixture
def plan(tiers, tmp_path, source, target, tiny, monkeypatch):
    """The settings that a run decides on when its survey finds this `support`."""

    def call(support, shifted=True, clusters=True, domains=(source, target), **changes):
        diagnose = survey.diagnose
        found = {"support": support, "shifted": shifted, "clusters": clusters}
        monkeypatch.setattr(survey, "diagnose", lambda *data: diagnose(*data)._replace(**found))
        out = tmp_path / f"run-{len(list(tmp_path.iterdir()))}"
        return tams.adapt(*domains, out=out, **tiny | OPEN | changes).settings

    return call


def test_support_is_high_for_the_same_classes_and_low_for_others(tiers, tmp_path, source, target, tiny):
    others = {"a": (250, 240, 0), "b": (0, 240, 250), "c": (0, 0, 0)}
    targets = make_domain(tmp_path / "same", 8, seed=1), make_domain(tmp_path / "others", 8, classes=others)
    runs = [tams.adapt(source, images, out=f"{images}-run", **tiny | OPEN) for images in targets]
    assert runs[0].summary["regime"] == "frozen" != runs[1].summary["regime"]
    assert (runs[0].summary["steps"], runs[1].summary["steps"]) == (0, 3)


def test_the_regime_follows_the_support(plan, backbone):
    frozen, light, full = map(plan, (0.95, 0.7, 0.4))
    assert (frozen.regime, frozen.steps, frozen.image_size) == ("frozen", 0, 40)
    assert (light.regime, light.flip, light.source_share, light.image_size) == ("light", True, 0, 40)
    assert (full.regime, full.flip, full.frozen_share, full.image_size) == ("full", False, 0, 24)
    assert full.source_share > 0 and full.advisers == (f"{backbone}@40",)


def test_classes_that_are_not_clusters_are_trained_in_full_or_not_at_all(plan):
    assert [plan(support, clusters=False).regime for support in (0.7, 0.4)] == ["frozen", "full"]


def test_small_images_are_trained_in_full_at_the_smallest_size(plan, monkeypatch):
    monkeypatch.setattr(survey, "native_side", lambda splits: 16)
    assert ((decided := plan(0.7)).regime, decided.image_size) == ("full", 16)


def test_detail_that_a_small_size_would_lose_gets_a_larger_one(plan, monkeypatch):
    monkeypatch.setattr(survey.Survey, "skill", lambda self, spec, grey=False: 0.5 if "@24" in spec else 1.0)
    assert (decided := plan(0.4)).image_size == 32 and decided.frozen_share > 0


@pytest.mark.parametrize(
    "changes", [{"steps": 2}, {"method": "dann"}, {"patch_weight": 0.1}, {"attention": "cross"}]
)
def test_training_that_was_asked_for_is_not_skipped(plan, changes):
    assert plan(0.95, **changes).steps > 0


def test_the_size_is_not_lowered_without_training_or_against_a_named_one(plan, backbone):
    assert plan(0.4, steps=0).image_size == plan(0.4, backbone=f"{backbone}@40").image_size == 40


def test_source_only_gets_the_same_plan(plan):
    ours, baseline = (
        plan(0.4, method=method).model_dump(exclude={"method"}) for method in ("tams", "source-only")
    )
    assert ours == baseline


def test_given_its_plan_source_only_owes_nothing_to_the_target(tmp_path, source, target, tiny):
    other = make_domain(tmp_path / "other", per_class=3, classes={"pink": (250, 150, 200)})
    settings = tiny | {"steps": None, "method": "source-only", "regime": "light"}
    runs = [
        tams.adapt(source, images, out=tmp_path / f"{n}", **settings) for n, images in enumerate([target, other])
    ]
    assert len({(run.path / "model/model.safetensors").read_bytes() for run in runs}) == 1


@pytest.mark.parametrize(
    ("shifted", "images", "aligned"), [(True, 20, True), (False, 20, False), (True, 30, False)]
)
def test_only_a_shifted_target_of_some_size_is_aligned(plan, monkeypatch, shifted, images, aligned):
    monkeypatch.setattr(planning, "FEWEST_TO_ALIGN", images)
    assert plan(0.4, shifted).align == aligned


def test_an_uneven_source_suggests_an_uneven_target(plan, tmp_path, target, monkeypatch):
    monkeypatch.setattr(planning, "FEWEST_TO_ALIGN", 20)
    source = make_domain(tmp_path / "source", 3, classes={"blue": CLASSES["blue"]})
    make_domain(source, 27, classes={"red": CLASSES["red"]})
    assert not plan(0.4, domains=(source, target)).align


def test_colours_are_left_alone_where_they_carry_the_class(plan, tmp_path):
    def domain(name, draw):
        rng = np.random.default_rng(0)
        for label in range(2):
            (folder := tmp_path / name / str(label)).mkdir(parents=True)
            for index in range(60):
                pixels = rng.normal(110, 10, (40, 40, 3))
                draw(pixels, label)
                Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{index}.png")
        return (tmp_path / name,) * 2

    def place(pixels, label):
        pixels[20 * label : 20 * label + 20, :16] += 130

    def hue(pixels, label):
        pixels[..., label] += 100

    places, hues = (plan(0.4, domains=domain(draw.__name__, draw)) for draw in (place, hue))
    assert (places.colour, hues.colour) == (True, False)


@pytest.mark.parametrize("lost", [True, False])
def test_an_adviser_that_agrees_takes_the_place_of_training(plan, tiers, tmp_path, monkeypatch, lost):
    model = tiny_model()
    model.patch_embed.proj.weight.data *= not lost
    monkeypatch.setattr("toys.tiny_model", lambda name: model)
    adviser = str(save_tiny_backbone(tmp_path / "adviser"))
    tiers[0] = tiers[0]._replace(adviser=Backbone(adviser, 0.01, 32))
    decided = plan(0.7)
    assert (decided.regime, decided.advisers) == (("light", ()) if lost else ("frozen", (f"{adviser}@32",)))
    assert plan(0.95).advisers == ()
    monkeypatch.setattr(planning, "advised_images", lambda *_: 9)
    assert plan(0.7).advised_images == (None if lost else 9)


def test_more_images_or_less_budget_mean_cheaper_backbones(monkeypatch):
    monkeypatch.setattr("tams.pipeline.tiers.native_side", lambda splits: 300)
    monkeypatch.setattr("tams.pipeline.tiers._measured", lambda spec, backbones: spec)
    backbones = SimpleNamespace(initial=None, load=lambda spec, or_own_size: spec)

    def adviser(images, gflop, **settings):
        splits = SimpleNamespace(
            head_rows=lambda share: range(int(1000 * share)), validation=(), target=range(images)
        )
        asked = tams.Settings(preset="quick", **settings)
        return affordable_tier(asked, splits, backbones, budget.Budget(gflop)).adviser

    large, small = presets.VIT_B.at(160), presets.VIT_S.at(160)
    assert [adviser(2800, gflop) for gflop in (200_000, 100_000, 50_000)] == [large, small, None]
    assert adviser(300, 100_000) == large
    # Asking for more advice never leaves a run with less.
    assert adviser(2800, 100_000, unknown=True) == adviser(2800, 100_000, advised_images=2800) == large


def test_a_time_limit_sets_the_steps_or_is_refused(tmp_path, source, target, tiny, monkeypatch):
    def allowing(gflop):
        monkeypatch.setattr(budget.Budget, "of", lambda *arguments: budget.Budget(gflop, speed=1.0))

    allowing(0.4)
    run = tams.adapt(source, target, out=tmp_path / "a", **tiny | {"steps": 500, "time": "1m"})
    assert 0 < run.settings.steps < 500
    allowing(0.001)
    with pytest.raises(tams.InputError, match="--time is too short"):
        tams.adapt(source, target, out=tmp_path / "b", **tiny | {"time": "1m"})


def test_time_to_spare_lengthens_training(plan):
    assert plan(0.4, time="1h").steps > 5 * plan(0.4).steps


def test_a_log_shows_the_time_to_expect_and_each_stage(plan, monkeypatch, capsys):
    monkeypatch.setattr("tams.pipeline.work.Work.total", lambda self, steps: 100.0 * steps)
    monkeypatch.setattr("tams.pipeline.steps.network_speed", lambda hardware: 1.0)
    monkeypatch.setattr("tams.models.inference.batch_size", lambda network, hardware: 4)
    plan(0.4)
    log = capsys.readouterr().err
    stages = ["Checking images", "Plan: full", "about 5 minutes", "Fine-tuning ...", "Scoring the student"]
    assert sorted(stages, key=log.index) == stages


@pytest.mark.parametrize("regime", ["light", "full"])
def test_training_stops_at_the_deadline_with_a_model(tmp_path, source, target, tiny, monkeypatch, regime):
    monkeypatch.setattr(budget.Budget, "of", lambda *arguments: budget.Budget(1e9, deadline=0.0))
    monkeypatch.setattr(budget.Budget, "left", lambda *arguments: 1e9)
    run = tams.adapt(source, target, out=tmp_path, **tiny | {"steps": 500, "time": "1m", "regime": regime})
    assert (run.summary["steps"], run.summary["kept"]) == (1, "student at step 1")
    assert tams.evaluate(run, target).accuracy > 0.8 and run.classes == [*CLASSES]


def test_a_touchier_backbone_moves_further_at_one_rate():
    steady = wrap(tiny_model(), 32)
    touchy = copy.deepcopy(steady)
    # The same function, with weights on which a step of one size does far more.
    with torch.no_grad():
        for block in touchy.model.blocks:
            block.mlp.fc1.weight /= 30
            block.norm2.weight *= 30
            block.norm2.bias *= 30
    pixels = np.random.default_rng(0).integers(0, 256, (16, 32, 32, 3), np.uint8)
    moved = [movement(network, pixels, 0.5, Hardware.choose("cpu")) for network in (steady, touchy)]
    assert moved[1] > 2 * moved[0]
