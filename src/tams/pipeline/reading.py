"""Reading what the user gave, and saying what was found."""

from collections.abc import Sequence
from dataclasses import replace

from tams.config.settings import Settings
from tams.data import Domain, ImageSet, LabelledSet, findings, read_labelled, read_source
from tams.data.names import counted, match, notes_on_spelling, some
from tams.data.scaling import agreed_scales
from tams.data.unknown import unknown_position
from tams.models.folder import SavedModel, short_digest
from tams.models.network import Network
from tams.pipeline.several_targets import read_targets
from tams.pipeline.splits import Inputs, Splits
from tams.pipeline.starting import unnamed_outputs
from tams.review.reading import none_names
from tams.runtime import processes
from tams.runtime.console import say
from tams.runtime.errors import InputError
from tams.runtime.hardware import Hardware
from tams.runtime.intensity import FORMAT_1, Intensity, Scale

MOST_SKIPPED_SHOWN = 10
MOST_CLASSES_SHOWN = 40


def read_inputs(
    sources: Sequence[Domain],
    target: Domain,
    labelled_target: Domain | None,
    model: SavedModel | None,
    began_in_format_1: bool = False,
    keep_scales: bool = False,
    other_targets: Sequence[Domain] = (),
    teachers_classes: Sequence[str] = (),
) -> Inputs:
    """`model` is the one that the run starts from.

    `keep_scales` is for sets that an earlier run has put on agreed intensity scales.
    """
    source = read_source(*sources) if sources else None
    if model is not None and not model.classes:
        model.classes = unnamed_outputs(model, source.classes if source else [])
    if model is not None and source is not None:
        present = [source.classes[label] for label in set(source.labels.tolist())]
        # Unless it is a class of the source, the run learns the answer `unknown` anew.
        anew = unknown_position(model.classes) if unknown_position(present) is None else None
        source = source.matched_to([name for row, name in enumerate(model.classes) if row != anew])
        if absent := sorted(set(source.classes) - {source.classes[label] for label in source.labels}):
            raise InputError(
                f"The source has no images of {', '.join(absent[:10])}, which the model that you start from knows."
            )
    classes = source.classes if source is not None else model.classes if model else list(teachers_classes)
    for note in notes_on_spelling(classes) if source is None else ():
        say(note)
    if len(classes) < 2:
        raise InputError(f"A classifier needs two classes, and yours has only {some(classes)}. Add --classes.")
    labelled = None if labelled_target is None else _of_some_class(read_labelled(labelled_target), classes)
    images, members = read_targets([target, *other_targets])
    inputs = Inputs(classes, source, images, labelled, members)
    if keep_scales:
        return inputs
    return _on_agreed_scales(inputs, model.intensity if model else None, began_in_format_1)


def _of_some_class(data: LabelledSet, classes: list[str]) -> LabelledSet:
    nones = match(data.classes, none_names(classes)).keys() - match(data.classes, classes).keys()
    rows = [row for row, label in enumerate(data.labels) if data.classes[label] not in nones]
    if left_out := len(data) - len(rows):
        say(f"Left out {counted(left_out, 'label')} of no class. Give those to `tams refine` afterwards.")
    return data.subset(rows).matched_to(classes)


def _on_agreed_scales(inputs: Inputs, earlier: Intensity, began_in_format_1: bool) -> Inputs:
    source, labelled = inputs.source, inputs.labelled_target
    scale, replaced = agreed_scales(inputs.target.refs, source.images.refs if source else [], earlier)
    intensity: Intensity = FORMAT_1 if began_in_format_1 else scale
    if source is not None:
        source = source.rescaled(lambda own: FORMAT_1 if began_in_format_1 else replaced.get(own, own))
        if lost := [name for label, name in enumerate(source.classes) if label not in source.labels]:
            raise InputError(
                f"Every source image of {some(lost)} is left out, such as {source.images.skipped[-1].path}: "
                f"{source.images.skipped[-1].reason}. Convert all images to one unit."
            )
    labelled = None if labelled is None else labelled.rescaled(lambda own: intensity or own)
    return replace(
        inputs, source=source, target=inputs.target.rescaled(lambda _: intensity), labelled_target=labelled
    )


def model_of(network: Network, inputs: Inputs, labelled_digests: frozenset[str]) -> SavedModel:
    """A network with what it has to remember of its data."""
    source = frozenset(map(short_digest, inputs.source.images.digests if inputs.source else ()))
    return SavedModel(network, inputs.classes, labelled_digests, inputs.target.refs[0].intensity, source)


def data_notes(inputs: Inputs) -> list[str]:
    """What is odd about the data, for the console and the report."""
    notes = []
    if inputs.source is not None:
        notes += findings.about_labels(inputs.source.as_listing().entries, "the source")
        notes += findings.about_images(inputs.source.images.refs, "the source")
        own, targets = _scales(inputs.source.images), _scales(inputs.target)
        if own and targets and own != targets:
            notes.append(
                f"The source's intensities run from {' and '.join(own)} and the target's from {targets[0]}. Each "
                "is scaled by itself, so brightness is not comparable between them. The model keeps the target's."
            )
    return notes + findings.about_images(inputs.target.refs, "the target")


def announce(inputs: Inputs, splits: Splits, settings: Settings, hardware: Hardware) -> None:
    sets = [inputs.target]
    if inputs.source is not None:
        held_out = f"{len(splits.validation):,} held out"
        say(f"Source: {len(inputs.source):,} images in {len(inputs.classes)} classes, {held_out}")
        _describe(inputs.source.images)
        sets.insert(0, inputs.source.images)
    say(f"Classes: {some(inputs.classes, MOST_CLASSES_SHOWN)}")
    say(f"Target: {len(inputs.target):,} images")
    for name, members in inputs.members.items() if len(inputs.members) > 1 else ():
        say(f"  {name}: {sum(digest in members for digest in inputs.target.digests):,}")
    _describe(inputs.target)
    if inputs.labelled_target is not None:
        say(f"Labelled target: {len(inputs.labelled_target):,} images")
        sets.append(inputs.labelled_target.images)
    if settings.max_images is not None and max(map(len, sets)) > settings.max_images:
        say(f"Training on at most {settings.max_images:,} images of a domain (--max-images); all are predicted.")
    for images in sets:
        for note in images.notes:
            say(note)
        for file in images.skipped[:MOST_SKIPPED_SHOWN]:
            say(f"Skipped {file.path}: {file.reason}")
        if (more := len(images.skipped) - MOST_SKIPPED_SHOWN) > 0:
            say(f"Skipped {more:,} more files, which summary.json will list.")
    for note in data_notes(inputs):
        say(note)
    say(f"Device: {hardware}" + (f", {processes.count()} processes" if processes.count() > 1 else ""))
    say(f"Preset: {settings.preset}")


def _describe(images: ImageSet) -> None:
    if sizes := findings.sizes(images.refs):
        say(f"  Sizes: {findings.sizes_in_words(sizes)}")
    if scales := _scales(images):
        say(f"  Intensities, black to white: {' and '.join(scales)}")


def _scales(images: ImageSet) -> list[str]:
    scales = {ref.intensity for ref in images.refs if ref.values and isinstance(ref.intensity, Scale)}
    return list(dict.fromkeys(map(str, sorted(scales))))
