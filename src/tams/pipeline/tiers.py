"""The strongest backbones, at the largest sizes, that the budget allows."""

from tams.config.presets import ALLOWANCES, Backbone, Tier
from tams.config.settings import Settings
from tams.pipeline.backbones import Backbones, name_and_size
from tams.pipeline.budget import Budget
from tams.pipeline.splits import Splits
from tams.pipeline.steps import FEWEST_STEPS
from tams.pipeline.survey import native_side
from tams.pipeline.work import advice_passes, embedding_passes, image_cost
from tams.runtime.errors import InputError

# Small images are enlarged to this, and no further, for a backbone that is not trained on them.
SMALLEST_SURVEY = 112
# What a backbone that the user named may be shrunk to.
NAMED_SIZES = (224, 192, 160, 128)
# Of the budget, for an adviser that sees a sample: ViT-B for a few hundred images, or in bfloat16 for a thousand.
ADVICE_SHARE = 0.125


def affordable_tier(settings: Settings, splits: Splits, backbones: Backbones, budget: Budget) -> Tier:
    """Its student is loaded, at the size of the survey."""
    size = settings.image_size
    if backbones.initial is not None:
        return Tier(_measured(backbones.initial, backbones))
    if settings.backbone is None:
        largest, tiers = max(native_side(splits), SMALLEST_SURVEY), ALLOWANCES[str(settings.preset)].tiers
        tiers = [tier._replace(student=tier.student.at(size or min(tier.student.size, largest))) for tier in tiers]
    else:
        named = _measured(f"{settings.backbone}@{size}" if size else settings.backbone, backbones)
        smaller = [] if size else [side for side in NAMED_SIZES if side < named.size]
        tiers = [Tier(named.at(side)) for side in (named.size, *smaller)]
    tier = next((tier for tier in tiers if _fits(tier, splits, settings, budget)), tiers[-1])
    return tier._replace(student=_measured(backbones.load(tier.student.spec, or_own_size=size is None), backbones))


def advised_images(settings: Settings) -> int | None:
    """How many target images an adviser sees. None is every image of both domains, as finding strangers needs."""
    usual = None if settings.unknown else ALLOWANCES[str(settings.preset)].advised_images
    return settings.advised_images or usual


def check_time(student: Backbone, splits: Splits, budget: Budget) -> None:
    passes = embedding_passes(splits) + len(splits.whole_target) - len(splits.target)
    if (missing := student.gflop * passes - budget.gflop) > 0:
        raise InputError(
            f"--time is too short to look at every image once with {student.spec}. Allow about "
            f"{1.5 * missing / budget.speed + 5:.0f} seconds more, or lower --image-size or --max-images."
        )


def _measured(spec: str, backbones: Backbones) -> Backbone:
    network = backbones.network(spec)
    size = network.image_size
    return Backbone(name_and_size(spec)[0], image_cost(network) * (224 / size) ** 2, size)


def _fits(tier: Tier, splits: Splits, settings: Settings, budget: Budget) -> bool:
    """With its adviser, or else with the shortest training, at about four passes an image."""
    images = advised_images(settings)
    advice = 0 if tier.adviser is None else tier.adviser.gflop * advice_passes(splits, images)
    if images and not settings.advised_images and advice > ADVICE_SHARE * budget.gflop:
        return False
    embedding = tier.student.gflop * embedding_passes(splits)
    training = embedding + tier.student.gflop * 4 * FEWEST_STEPS * settings.batch_size
    return embedding + max(advice, training) <= budget.gflop
