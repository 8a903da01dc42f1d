"""Updating with `--init`, without forgetting: the earlier targets are replayed with the labels that they had."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.config.plan import Plan
from tams.config.settings import Settings
from tams.data import ImageSet
from tams.data.names import counted
from tams.data.unknown import unknown_position, with_unknown
from tams.features.linear import C_CHOICES, Examples, Head, accuracy, fit_head
from tams.models.folder import SavedModel, model_folder
from tams.models.foreign import is_foreign
from tams.models.network import Network
from tams.pipeline.backbones import Backbones
from tams.pipeline.candidates import embed_images, with_weights
from tams.pipeline.choosing import Choice
from tams.pipeline.splits import Earlier, Inputs, Splits
from tams.pipeline.teacher import model_probabilities
from tams.review.images import readable
from tams.runs.targets import Served, load_served
from tams.runtime import processes
from tams.runtime.console import say
from tams.runtime.hardware import Hardware

# Of an earlier target's labels. Its accuracy cannot fall by more than the share that changes.
TOLERATED = 0.01
# Each refit weighs the earlier images that still changed so many times more.
REFITS, EMPHASIS = 4, 4.0


def served_before(settings: Settings, main_target: Collection[str]) -> list[Served]:
    """The `--init` run's targets, without the images that are to be labelled afresh."""
    if settings.init is None or is_foreign(settings.init):
        return []
    run = model_folder(settings.init).absolute().parent
    if not ((run / "summary.json").is_file() and (run / "evidence").is_dir()):
        if settings.replay:
            say("The --init model is not in its run's folder, so it may forget its earlier target unnoticed.")
        return []
    return [rest for target in load_served(run) if (rest := target.without(main_target)).digests]


def find_again(inputs: Inputs, most: int | None) -> dict[str, ImageSet]:
    """A sample of each earlier target, by content: where the images were, or among this run's targets."""
    # The old model's guess must not outvote a true label.
    labelled = {d for data in (inputs.source, inputs.labelled_target) if data for d in data.images.digests}
    targets = [rest for target in inputs.served_before if (rest := target.without(labelled)).digests]
    at_hand = inputs.target
    found, given, intensity = {}, dict(zip(at_hand.digests, at_hand.refs, strict=True)), at_hand.refs[0].intensity
    for number, (name, paths, digests) in enumerate(targets, 1):
        wanted = list(zip(digests, paths, strict=True))[: most and max(most // len(targets), 1)]
        refs = given | {entry.digest: entry.image for entry in readable(p for d, p in wanted if d not in given)}
        refs = {digest: refs[digest].scaled(intensity) for digest, _ in wanted if digest in refs}
        refs = {digest: ref for digest, ref in refs.items() if not ref.misfit}
        if refs:
            found[f"{name} ({number})" if name in found else name] = ImageSet(list(refs.values()), list(refs))
        if len(refs) < len(dict(wanted)) / 2:
            say(
                f"{'Most' if refs else 'The'} images of the earlier target {name} cannot be found, so the "
                "new model may do worse on them unnoticed. Give them with --also-target."
            )
    return found


def with_earlier_labels(
    targets: dict[str, ImageSet], initial: SavedModel, classes: list[str], hardware: Hardware
) -> list[Earlier]:
    labelled, none = [], None if unknown_position(initial.classes) is None else with_unknown(classes)[1]
    for name, images in targets.items():
        say(f"Earlier target: {counted(len(images), 'image')} of {name}")
        labels = model_probabilities(initial, images, classes, hardware, "an earlier target").argmax(1)
        labelled.append(Earlier(name, images, labels, None if none is None else labels == none))
    return labelled


def remembered(
    choice: Choice, splits: Splits, plan: Plan, backbones: Backbones, trained: Network
) -> tuple[Choice, list[Tensor]]:
    """If the kept model has forgotten an earlier target, its head is fitted to them all. Their features follow."""
    if not splits.earlier:
        return choice, []
    if (weights := choice.kept.weights) is None:
        features = [backbones.embed(plan.student, e.images, "an earlier target") for e in splits.earlier]
    else:
        network, doing = with_weights(trained, weights), "Checking an earlier target"
        features = [embed_images(network, e.images, backbones.hardware, doing) for e in splits.earlier]
    if not plan.replay:
        return choice, features
    pairs = list(zip(features, splits.earlier, strict=True))

    def forgets(head: Head) -> bool:
        """Images of no class wait for the row of `unknown`, which is fitted last."""
        changed = ((head(x).argmax(1) != e.labels) & (e.labels < len(splits.classes)) for x, e in pairs)
        return any(images.float().mean() > TOLERATED for images in changed)

    if forgets(choice.kept.head):
        head = processes.on_main(lambda: _head_for_all(choice, splits, torch.cat(features), forgets))
        kept = replace(choice.kept, name=f"{choice.kept.name}, refitted to the earlier targets", head=head)
        choice = replace(choice, candidates=[*choice.candidates, kept], kept=kept)
    unknown = [(x, e.unknown.float()) for x, e in pairs if e.unknown is not None]
    return replace(choice, earlier_unknown=unknown), features


def forgotten(
    head: Head, earlier: list[Earlier], features: list[Tensor]
) -> tuple[list[dict[str, Any]], list[str]]:
    """How many labels of each earlier target the final head changes, for summary.json, and the warnings."""
    results: list[dict[str, Any]] = []
    warnings = []
    for (name, images, labels, _), own in zip(earlier, features, strict=True):
        share = 1 - accuracy(head(own), labels)
        results.append({"name": name, "images": len(images), "changed_predictions": round(share, 4)})
        if share > TOLERATED:
            warnings.append(
                f"On the earlier target {name}, {share:.1%} of the labels changed. "
                "Score it with `tams evaluate` before this model replaces the earlier one."
            )
            say(warnings[-1])
    return results, warnings


def _head_for_all(choice: Choice, splits: Splits, features: Tensor, forgets: Callable[[Head], bool]) -> Head:
    kept, labels = choice.kept, torch.cat([earlier.labels for earlier in splits.earlier])
    known = labels < len(splits.classes)
    features, labels = features[known], labels[known]
    replayed = {digest for earlier in splits.earlier for digest in earlier.images.digests}
    is_new = torch.tensor([digest not in replayed for digest in splits.target.digests])
    new = Examples(kept.embeddings.target, _one_hot(kept.logits.argmax(1), splits), is_new.float())
    others, weights = splits.examples(kept.embeddings.source).joined(new), torch.ones(len(labels))
    head = None
    for _ in range(REFITS):
        head = fit_head(others.joined(Examples(features, _one_hot(labels, splits), weights)), C_CHOICES[-1], head)
        if not forgets(head):
            break
        weights = torch.where(head(features).argmax(1) == labels, weights, EMPHASIS * weights)
    assert head is not None
    return head


def _one_hot(labels: Tensor, splits: Splits) -> Tensor:
    return F.one_hot(labels, len(splits.classes)).float()
