"""After training: the images that were set aside come back, and the head and the estimate account for them."""

from dataclasses import replace
from pathlib import Path

import torch

from tams.data.unknown import UNKNOWN, with_unknown
from tams.features.open_set import (
    are_many,
    counting_unknown,
    doubting,
    in_words,
    is_unknown,
    with_silent_row,
    with_unknown_row,
)
from tams.features.temperature import sharpness_for
from tams.models.network import Network
from tams.pipeline.backbones import Embeddings
from tams.pipeline.candidates import Candidate, embed_images, with_weights
from tams.pipeline.choosing import Choice
from tams.pipeline.finishing import Judge, Judgement, judge_rows
from tams.pipeline.screening import known_rows
from tams.pipeline.splits import Splits
from tams.pipeline.warm_start import WarmStart
from tams.runtime.console import say
from tams.runtime.hardware import Hardware

REMEDY = "--unknown would label them."


def rejoined(
    choice: Choice, start: WarmStart, splits: Splits, views: list[Embeddings], trained: Network, hardware: Hardware
) -> tuple[Choice, WarmStart]:
    """For the whole target, which `splits` holds and of which `views` are the frozen embeddings."""
    if splits.unknown is None:
        return choice, start
    aside, by_weights = is_unknown(splits.unknown), dict[Path | None, Embeddings]({None: views[0]})
    images = splits.target.subset(aside.nonzero()[:, 0].tolist())

    def whole(candidate: Candidate) -> Candidate:
        if (weights := candidate.weights) not in by_weights:
            target = torch.zeros_like(views[0].target)
            target[~aside] = candidate.embeddings.target
            target[aside] = embed_images(with_weights(trained, weights), images, hardware, "Scoring the rest")
            by_weights[weights] = replace(candidate.embeddings, target=target)
        return replace(candidate, embeddings=by_weights[weights])

    kept, source_trained = whole(choice.kept), choice.source_trained and whole(choice.source_trained)
    first, labels = [*map(whole, start.candidates)], kept.logits.softmax(1)
    return (
        replace(choice, candidates=[*map(whole, choice.candidates)], kept=kept, source_trained=source_trained),
        replace(start, candidates=first, advice=views[1:], pseudo_labels=labels),
    )


def counting(judge: Judge, answers: bool) -> Judge:
    """A judge that counts images of no class: as right if the model `answers` them, and otherwise as mistakes."""

    def judged(choice: Choice, start: WarmStart, splits: Splits) -> Judgement:
        if (unknown := splits.unknown) is None or not (answers or are_many(unknown)):
            return judge(choice, start, splits)
        known = judge_rows(judge, choice, start, splits, known_rows(splits))
        return replace(known, estimate=counting_unknown(known.estimate, unknown, answers))

    return judged


def answering(choice: Choice, judgement: Judgement, splits: Splits) -> tuple[Choice, Judgement, list[str]]:
    """The kept head learns the answer `unknown`. The other candidates get a row for it, and never give it."""
    if splits.unknown is None:
        return choice, judgement, splits.classes
    (classes, row), kept = with_unknown(splits.classes), choice.kept
    targets = (kept.embeddings.target, splits.unknown), *choice.earlier_unknown
    features, unknown = (torch.cat(parts) for parts in zip(*targets, strict=True))
    head = with_unknown_row(kept.head, kept.embeddings.source, features, unknown, row)
    kept = replace(kept, name=f"{kept.name}, with the answer {UNKNOWN}", head=head)
    others = [
        c if classes == splits.classes else replace(c, head=with_silent_row(c.head)) for c in choice.candidates
    ]
    choice = replace(choice, candidates=[*others, kept], kept=kept)
    say(in_words(splits.unknown))
    return choice, replace(judgement, sharpness=sharpness_for(kept.logits, judgement.estimate.accuracy)), classes


def doubted(choice: Choice, judgement: Judgement, splits: Splits) -> tuple[Choice, Judgement, list[str]]:
    """Without the answer, the head can at least be unsure of such images, where they are many."""
    if splits.unknown is None or not are_many(splits.unknown):
        return choice, judgement, splits.classes
    warning = (
        f"{in_words(splits.unknown)} Those images get a low confidence, and the estimate counts them as mistakes. "
        f"{REMEDY}"
    )
    say(warning)
    kept = choice.kept
    head = doubting(kept.head.scaled(judgement.sharpness), kept.embeddings.target, splits.unknown)
    kept = replace(kept, name=f"{kept.name}, made unsure of images of no class", head=head)
    choice = replace(
        choice, candidates=[*choice.candidates, kept], kept=kept, warnings=[*choice.warnings, warning]
    )
    return choice, replace(judgement, sharpness=1.0), splits.classes
