"""A teacher's predictions on the target, and their vote beside a model that has a source."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.data import ImageSet
from tams.data.names import counted
from tams.data.predictions import PredictionTable
from tams.data.sets import match_classes
from tams.data.unknown import unknown_position, with_unknown
from tams.features.linear import accuracy
from tams.features.self_training import adapted_head
from tams.features.temperature import sharpness_for
from tams.models.folder import SavedModel
from tams.pipeline.backbones import predicted_probabilities
from tams.pipeline.choosing import Choice
from tams.pipeline.finishing import Judge
from tams.pipeline.splits import Splits
from tams.pipeline.starting import Teacher
from tams.pipeline.warm_start import WarmStart, cleaned_by_target
from tams.runtime.console import say
from tams.runtime.errors import InputError
from tams.runtime.hardware import Hardware

# A table that covers less of the target was more likely made for another.
LEAST_COVERED = 0.5
# A student that repeats fewer of the labels that it was fitted to lacks the features for them.
FAITHFUL = 0.9
# Held-out accuracy beyond chance. Beside such a source, a weak teacher's vote can cost twenty points.
TELLING_SOURCE = 0.5


def teacher_probabilities(teacher: Teacher, splits: Splits, hardware: Hardware) -> Tensor:
    """For the target's training images. One that the teacher has not labelled has a row of zeros."""
    if not isinstance(teacher, PredictionTable):
        return model_probabilities(teacher, splits.target, splits.classes, hardware, "the target")
    found = torch.from_numpy(teacher.probabilities(splits.whole_target, _columns(teacher, splits.classes)))
    _check_coverage(teacher, splits, found.any(1))
    return found[: len(splits.target)]


def model_probabilities(
    model: SavedModel, images: ImageSet, classes: list[str], hardware: Hardware, what: str
) -> Tensor:
    classes = _columns(model, classes)
    meant = match_classes(model.classes, {}, classes)
    if len(set(meant.values())) < model.network.head.out_features:
        raise InputError("The --teacher model has to name its outputs, and each as a class of the --init model.")
    own = predicted_probabilities(model, images, hardware, what)
    columns = torch.tensor([classes.index(meant[name]) for name in model.classes])
    return torch.zeros(len(own), len(classes)).index_copy(1, columns, own)


def _columns(teacher: Teacher, classes: list[str]) -> list[str]:
    """The run's classes, and then `unknown` if only the teacher has that answer."""
    return classes if unknown_position(teacher.classes) is None else with_unknown(classes)[0]


def _check_coverage(table: PredictionTable, splits: Splits, covered: Tensor) -> None:
    """Each of several targets is cleaned by itself, so each needs predictions of its own."""
    for note in table.notes:
        say(note)
    target = splits.whole_target
    for rows in replace(splits, target=target).rows_by_target().values():
        if missing := rows[~covered[rows]].tolist():
            lack = f"{table.file} has no prediction for {counted(len(missing), 'target image')}"
            lack += f" of {len(rows):,}, such as {target.names[missing[0]]}."
            if covered[rows].float().mean() < LEAST_COVERED:
                raise InputError(f"{lack} Its first path is {table.paths[0]}. Was it made for this target?")
            say(f"{lack} They are labelled by the images that they resemble.")


def with_teachers_say(choice: Choice, start: WarmStart, splits: Splits, judge: Judge) -> Choice:
    """Nothing shows that a teacher is right, so beside a source it votes only if that teaches little."""
    assert splits.teacher is not None
    if not splits.has_source:
        return _checked_for_fidelity(choice, start)
    judgement = judge(choice, start, splits)
    if judgement.signals is not None and judgement.signals.source >= TELLING_SOURCE:
        return choice
    kept, frozen = choice.kept, (start.candidates[0].embeddings, *start.advice)
    cleaned = cleaned_by_target(frozen, splits.teacher, splits).clamp_min(1e-6).log()
    theirs = sharpness_for(cleaned, accuracy(cleaned, splits.teacher.argmax(1))) * cleaned
    votes = (judgement.sharpness * kept.logits + theirs).argmax(1)
    source, labels = splits.examples(kept.embeddings.source), F.one_hot(votes, len(splits.classes)).float()
    head = adapted_head(source, kept.embeddings.target, labels, start.c)
    voted = replace(kept, name=f"{kept.name}, with the teacher's vote", head=head)
    return replace(choice, candidates=[*choice.candidates, voted], kept=voted)


def _checked_for_fidelity(choice: Choice, start: WarmStart) -> Choice:
    if (learnt := accuracy(choice.kept.logits, start.pseudo_labels.argmax(1))) >= FAITHFUL:
        return choice
    say(
        warning := f"The new model could learn only {learnt:.0%} of its labels, so it may be worse than your "
        "classifier. Train it with --steps 200, or give --init with --keep-architecture."
    )
    return replace(choice, warnings=[*choice.warnings, warning])
