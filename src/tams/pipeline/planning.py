"""Deciding whatever the settings leave open, but for the steps and the rate."""

from typing import Any

from tams.config.plan import Plan
from tams.config.presets import Tier
from tams.config.settings import Regime, Settings
from tams.features.class_prior import perplexity
from tams.features.diagnosis import Diagnosis
from tams.methods import Method
from tams.methods.base import reads_target
from tams.pipeline.backbones import Backbones, name_and_size
from tams.pipeline.budget import Budget
from tams.pipeline.phases import rehearse
from tams.pipeline.screening import to_survey
from tams.pipeline.splits import Splits
from tams.pipeline.survey import AMPLE_SUPPORT, TRAINING_SIZES, Survey
from tams.pipeline.tiers import advised_images, affordable_tier, check_time
from tams.runtime.console import say

# With fewer target images, their mean says more about which classes were drawn than about the domain.
FEWEST_TO_ALIGN = 100
# Of its classes in effective use. A source with fewer, such as 85% good parts, suggests a target like it.
EVEN_SOURCE = 0.8
# On large images full training leaves the lowest blocks alone, to pay for the detail.
FROZEN_SHARE_OF_LARGE = 1 / 3

_SURVEYED = ("regime", "advisers", "image_size", "colour", "align")
_IN_WORDS = {"frozen": "a new head on frozen features", "light": "light training", "full": "full training"}


def make_plan(settings: Settings, method: Method, splits: Splits, backbones: Backbones, budget: Budget) -> Plan:
    named, own_size = name_and_size(settings.backbone or "")
    if own_size:
        settings = settings.model_copy(update={"backbone": named, "image_size": settings.image_size or own_size})
    tier = affordable_tier(settings, splits, backbones, budget)
    name, size = tier.student.name, tier.student.size
    plan = Plan.of(settings, settings.regime or "light", name, size)
    adapts = reads_target(rehearse(method, plan, backbones.network(plan.student), splits))
    if settings.time is not None:
        check_time(tier.student, splits, budget)

    # A run's own config.yaml leaves nothing to survey, nor does the `paper` preset.
    if splits.has_source and any(getattr(settings, setting) is None for setting in _SURVEYED):
        say(f"Surveying both domains with {name} at {size} pixels")
        survey = Survey(tier.student, to_survey(splits, settings, tier.student.spec, backbones), backbones)
        diagnosis = survey.diagnose()
        regime = settings.regime or ("frozen" if settings.steps == 0 else survey.regime(diagnosis))
        if regime == "full":
            plan = _for_full_training(settings, survey, diagnosis)
        else:
            tier = tier if adapts else Tier(tier.student)
            plan = _on_frozen_features(settings, regime, tier, survey, diagnosis)

    advisers = tuple(map(backbones.load, plan.advisers)) if splits.has_source or plan.learns_from_teacher else ()
    say(f"Plan: {_IN_WORDS[plan.regime]}, with {name} at {plan.image_size} pixels")
    if advisers:
        say(f"Advised by: {', '.join(advisers)}")
    return plan.model_copy(update={"advisers": advisers})


def _on_frozen_features(
    settings: Settings, regime: Regime, tier: Tier, survey: Survey, diagnosis: Diagnosis
) -> Plan:
    decisions: dict[str, Any] = {}
    wanted = settings.regime is not None or settings.preset == "best" or settings.unknown
    free = settings.advisers is None and settings.head == "adapted"
    needed = free and (wanted or diagnosis.support < AMPLE_SUPPORT)
    # Where two families agree, their joint pseudo-labels leave training nothing to add.
    if tier.adviser and needed and survey.is_sound(tier.adviser, diagnosis):
        regime = "frozen"
        decisions = {"advisers": (tier.adviser.spec,), "advised_images": advised_images(settings)}
    if asks_for_training(settings):
        regime = "light"
    return Plan.of(settings, settings.regime or regime, tier.student.name, tier.student.size, **decisions)


def asks_for_training(settings: Settings) -> bool:
    terms = (
        settings.adversarial_weight,
        settings.reconstruction_weight,
        settings.patch_weight,
        settings.information_weight,
    )
    unusual = (
        settings.method not in ("tams", "source-only") or settings.attention != "self" or settings.head == "zero"
    )
    return settings.steps != 0 and (unusual or any((settings.steps, settings.lr, *terms)))


def _for_full_training(settings: Settings, survey: Survey, diagnosis: Diagnosis) -> Plan:
    student = surveyed = survey.backbone
    if settings.image_size is None and settings.init is None:
        student = survey.smallest_telling_size()
    decisions: dict[str, Any] = {
        "advisers": (surveyed.spec,) if student != surveyed else (),
        "colour": settings.colour is None and not survey.needs_colour(student),
        "align": diagnosis.shifted and _may_be_even(survey.splits),
    }
    if student.size > TRAINING_SIZES[1]:
        decisions["frozen_share"] = FROZEN_SHARE_OF_LARGE
    return Plan.of(settings, "full", student.name, student.size, **decisions)


def _may_be_even(splits: Splits) -> bool:
    evenness = perplexity(splits.source_prior) / len(splits.classes)
    return len(splits.target) >= FEWEST_TO_ALIGN and evenness >= EVEN_SOURCE
