"""Finding the target's images of no source class, so that the survey and training go without them."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from tams.config.settings import Settings
from tams.features.open_set import is_unknown
from tams.features.unknown import unknown_probabilities
from tams.pipeline.backbones import Backbones, Embeddings
from tams.pipeline.splits import Splits
from tams.runtime.processes import on_main


def screened(splits: Splits, views: Sequence[Embeddings], expected: bool = False) -> Splits:
    """With `unknown` filled in from these embeddings. Every process has to call this."""
    if not splits.has_source:
        return splits
    views = [view for view in views if not view.imputed]  # beside imputed rows, real ones look strange
    shared = min(len(view.source) for view in views)
    source = splits.examples(views[0].source[:shared])

    def of(rows: Tensor) -> Tensor:
        return unknown_probabilities(
            source, [(view.source[:shared], view.target[rows]) for view in views], expected
        )[:, None]

    return replace(splits, unknown=on_main(lambda: splits.by_target(of))[:, 0])


def to_survey(splits: Splits, settings: Settings, spec: str, backbones: Backbones) -> Splits:
    """Images of no class would lower the support, and send an easy task to full training."""
    if not settings.unknown:
        return splits
    frozen = backbones.embed_splits(spec, splits)
    return splits.only(known_rows(screened(splits, [frozen], settings.expect_unknown)))


def known_part(splits: Splits, views: Sequence[Embeddings]) -> tuple[Splits, list[Embeddings]]:
    rows = known_rows(splits)
    return splits.only(rows), [view.only(rows) for view in views]


def known_rows(splits: Splits) -> Tensor:
    """The target's images that seem to have a class."""
    rows = torch.arange(len(splits.target))
    return rows if splits.unknown is None else rows[~is_unknown(splits.unknown)]
