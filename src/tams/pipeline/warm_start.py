"""Pseudo-labels and heads from embeddings: before fine-tuning, and again after it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from tams.config.plan import Plan
from tams.features.common_space import is_shifted, side_by_side
from tams.features.linear import Head, fit_probe
from tams.features.noisy_labels import cleaned_labels
from tams.features.self_training import adapted_head, label_by_vote, label_with_advice
from tams.features.separation import classes_are_clusters
from tams.pipeline.backbones import Embeddings
from tams.pipeline.candidates import Candidate
from tams.pipeline.splits import Splits

# In light training the first pseudo-labels keep this weight for so many steps, since the student alone would
# drift back to the mistakes that clustering corrected. Longer training outgrows them.
ANCHOR, SHORT_RUN = 0.5, 60


@dataclass(frozen=True)
class WarmStart:
    candidates: list[Candidate]  # the baseline, then the adapted head if there is one
    advice: Sequence[Embeddings]
    c: float  # the inverse regularisation that suits the source
    pseudo_labels: Tensor  # the best class probabilities so far for the target's training images
    clusters: bool = False  # whether clustering can be trusted, here and on a trained model's features

    def anchor(self, plan: Plan) -> float:
        """The weight of `pseudo_labels` against what fine-tuning finds."""
        anchored = len(self.candidates) > 1 and not plan.source_share
        return ANCHOR * SHORT_RUN / max(plan.steps, SHORT_RUN) if anchored else 0.0


def warm_start(
    plan: Plan, splits: Splits, frozen: Embeddings, advice: Sequence[Embeddings], own_head: Head, adapts: bool
) -> WarmStart:
    """`adapts` is false for a method that never looks at the target."""
    baseline, c = Candidate("initial model", own_head, frozen), 0.0
    if not splits.has_source:
        return _without_source(plan, splits, baseline, advice)
    source = splits.examples(frozen.source)
    probe, c = fit_probe(source, frozen.validation, splits.validation_labels)
    if plan.init is None:
        baseline = Candidate("source-only head", probe, frozen)

    features, target = side_by_side([(part.source, part.target) for part in (frozen, *advice)])
    joint = source._replace(features=features)
    if not (adapts and plan.head == "adapted" and is_shifted(joint, target)):
        return WarmStart([baseline], advice, c, baseline.logits.softmax(1))

    clusters = classes_are_clusters(joint)
    labels = _pseudo_labels(splits, frozen, advice, c, None if plan.init is None else baseline.logits, clusters)
    adapted = Candidate("adapted head", adapted_head(source, frozen.target, labels, c), frozen)
    return WarmStart([baseline, adapted], advice, c, labels, clusters)


def _without_source(plan: Plan, splits: Splits, baseline: Candidate, advice: Sequence[Embeddings]) -> WarmStart:
    frozen, own = baseline.embeddings, baseline.logits.softmax(1)
    if not plan.learns_from_teacher:
        return WarmStart([baseline], advice, 0.0, own)

    def fitted(name: str, labels: Tensor) -> Candidate:
        return Candidate(name, adapted_head(splits.examples(frozen.source), frozen.target, labels, 0.0), frozen)

    noisy = own if splits.teacher is None else splits.teacher
    labels = cleaned_by_target([frozen, *advice], noisy, splits)
    first = baseline if plan.init else fitted("head that copies the teacher", noisy)
    return WarmStart([first, fitted("head on the teacher's cleaned labels", labels)], advice, 0.0, labels)


def cleaned_by_target(views: Sequence[Embeddings], noisy: Tensor, splits: Splits) -> Tensor:
    return splits.by_target(lambda rows: cleaned_labels([view.target[rows] for view in views], noisy[rows]))


def _pseudo_labels(
    splits: Splits, own: Embeddings, advice: Sequence[Embeddings], c: float, logits: Tensor | None, clusters: bool
) -> Tensor:
    def of(rows: Tensor) -> Tensor:
        pairs = [(adviser.source[: len(own.source)], adviser.target[rows]) for adviser in advice]
        start = None if logits is None else logits[rows]
        return label_with_advice(splits.examples(own.source), own.target[rows], pairs, c, start, clusters)

    return splits.by_target(of)


def with_adapted_head(trained: Candidate, start: WarmStart, plan: Plan, splits: Splits) -> Candidate:
    """Pseudo-label again on a trained model's features, and fit its head to the result."""
    source, target = splits.examples(trained.embeddings.source), trained.embeddings.target
    if start.clusters:
        labels = _pseudo_labels(splits, trained.embeddings, start.advice, start.c, trained.logits, clusters=True)
    elif not splits.has_source and plan.method == "tams" and len(start.candidates) > 1:
        labels = trained.logits.softmax(1)
    elif plan.align and len(start.candidates) > 1:
        frozen = start.advice[0] if start.advice else start.candidates[0].embeddings
        labels = label_by_vote(splits.examples(frozen.source), frozen.target, target, trained.logits)
    else:
        return trained
    return replace(
        trained, head=adapted_head(source, target, labels.lerp(start.pseudo_labels, start.anchor(plan)), start.c)
    )
