"""The kept candidate's estimated accuracy, its calibration, and its predictions for the whole target."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from tams.data import ImageSet
from tams.features.common_space import side_by_side
from tams.features.estimate import Estimate, Signals, estimate, estimate_without_source, signals
from tams.features.noisy_labels import estimate_from_teacher
from tams.features.temperature import sharpness_for
from tams.models.inference import probabilities_of
from tams.models.network import Network
from tams.pipeline.candidates import Candidate, embed_images, with_weights
from tams.pipeline.choosing import Choice
from tams.pipeline.splits import Splits
from tams.pipeline.warm_start import WarmStart
from tams.runtime.hardware import Hardware

# Target images whose features are held at once.
CHUNK = 20_000


@dataclass(frozen=True)
class Judgement:
    estimate: Estimate
    signals: Signals | None  # what it rests on; None without a source
    sharpness: float  # the inverse temperature that calibrates the head


@dataclass(frozen=True)
class Predictions:
    probabilities: Tensor  # for the target's training images
    labels: Tensor  # for every target image
    confidences: Tensor


Judge = Callable[[Choice, WarmStart, Splits], Judgement]


def judge(choice: Choice, start: WarmStart, splits: Splits, adapts: bool, from_saved_model: bool) -> Judgement:
    """A saved model may have self-trained on this very target, so its features' support counts for less."""
    kept, baseline, labels = choice.kept, start.candidates[0], splits.validation_labels
    # One right and one wrong are added, so that a few held-out images prove little.
    source_accuracy = ((kept.held_out_logits.argmax(1) == labels).sum().item() + 1) / (len(labels) + 2)
    if splits.has_source:
        source, target = side_by_side(
            [(part.source, part.target) for part in (baseline.embeddings, *start.advice)]
        )
        other, second = choice.source_trained, None
        if other is not None and other.weights != kept.weights:  # none may vouch for itself
            second = other.logits
        found = signals(
            splits.examples(source), target, kept.embeddings.target, kept.logits, source_accuracy, second
        )
        if from_saved_model:
            found = found._replace(support=found.support / 2)
        guess = estimate(found, len(splits.classes))
    elif splits.teacher is not None:
        found, guess = None, estimate_from_teacher(kept.embeddings.target, kept.logits, splits.teacher)
    else:
        found, guess = None, estimate_without_source(kept.logits, baseline.logits)
    if adapts:
        return Judgement(guess, found, sharpness_for(kept.logits, guess.accuracy))
    # A model that has not trained on the target is not calibrated on it either.
    return Judgement(guess, found, sharpness_for(kept.held_out_logits, source_accuracy) if len(labels) else 1.0)


def judge_rows(judge: Judge, choice: Choice, start: WarmStart, splits: Splits, rows: Tensor) -> Judgement:
    """As if these rows were the whole target."""
    source_trained = choice.source_trained and choice.source_trained.only(rows)
    candidates, advice = [c.only(rows) for c in start.candidates], [part.only(rows) for part in start.advice]
    return judge(
        replace(choice, kept=choice.kept.only(rows), source_trained=source_trained),
        replace(start, candidates=candidates, advice=advice, pseudo_labels=start.pseudo_labels[rows]),
        splits.only(rows),
    )


def calibrated_network(kept: Candidate, sharpness: float, pretrained: Network, trained: Network) -> Network:
    """The temperature is folded into the head, so that stock timm gives the same probabilities."""
    network = with_weights(pretrained if kept.weights is None else trained, kept.weights)
    network.set_head(*kept.head.scaled(sharpness))
    return network


def predict_target(network: Network, kept: Candidate, splits: Splits, hardware: Hardware) -> Predictions:
    def probabilities(images: ImageSet, features: Tensor) -> Tensor:
        return probabilities_of(network, features, lambda rows: images.batch(rows, network.image_size), hardware)

    first, everything = probabilities(splits.target, kept.embeddings.target), range(len(splits.whole_target))
    best = [first.max(1)]
    for start in everything[len(first) :: CHUNK]:
        images = splits.whole_target.subset(everything[start : start + CHUNK])
        best.append(probabilities(images, embed_images(network, images, hardware, "Predicting")).max(1))
    confidences, labels = (torch.cat(parts) for parts in zip(*best, strict=True))
    return Predictions(first, labels, confidences)
