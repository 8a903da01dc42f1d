"""The frozen embeddings of a run. A costly adviser sees only a sample and the images in doubt."""

import torch
from torch import Tensor

from tams.config.plan import Plan
from tams.features.imputation import imputed
from tams.features.linear import C_CHOICES
from tams.features.self_training import label_with_advice
from tams.pipeline.backbones import Backbones, Embeddings
from tams.pipeline.splits import TRIAL_IMAGES, TRIAL_SHARE, Splits
from tams.runtime.processes import on_main


def embed_views(plan: Plan, splits: Splits, backbones: Backbones) -> list[Embeddings]:
    """The student's, then each adviser's. Every process has to call this."""
    frozen = backbones.embed_splits(plan.student, splits)
    if plan.advised_images is None or not (plan.advisers and splits.has_source):
        return [frozen, *(backbones.embed_splits(spec, splits) for spec in plan.advisers)]
    rows = torch.arange(len(splits.target))
    if len(rows) > plan.advised_images:
        rows = on_main(lambda: _most_doubtful_first(frozen, splits))[: plan.advised_images]
    return [frozen, *(_advice_on(rows, spec, frozen, splits, backbones) for spec in plan.advisers)]


def _most_doubtful_first(frozen: Embeddings, splits: Splits) -> Tensor:
    """Rows of the target by the margin of their pseudo-labels, after the random ones of the adviser's trial."""
    source = splits.examples(frozen.source)
    labels = splits.by_target(lambda rows: label_with_advice(source, frozen.target[rows], [], C_CHOICES[0]))
    first, second = labels.topk(2).values.T
    margins = first - second
    margins[:TRIAL_IMAGES] = -1
    return margins.argsort(stable=True)


def _advice_on(rows: Tensor, spec: str, frozen: Embeddings, splits: Splits, backbones: Backbones) -> Embeddings:
    source = backbones.embed(spec, splits.head_images(TRIAL_SHARE), "a sample")
    target = backbones.embed(spec, splits.target.subset(rows.tolist()), "the images in doubt")
    parts = frozen.source, frozen.validation, frozen.target
    seen = torch.cat([torch.arange(len(source)), len(frozen.source) + len(frozen.validation) + rows])
    every = on_main(lambda: imputed(torch.cat(parts), seen, torch.cat([source, target])))
    source, validation, target = every.split([len(part) for part in parts])
    return Embeddings(source, validation, target, imputed=True)
