"""Reads a domain in one of its three roles: source, target or labelled set."""

from collections import Counter
from dataclasses import replace

import numpy as np

from tams.data.checking import check_or_stop
from tams.data.domains import Domain, list_domain
from tams.data.listing import Entry, Listing
from tams.data.names import counted, is_number, natural_order, notes_on_spelling, some
from tams.data.sets import ImageSet, LabelledSet, match_classes
from tams.runtime.errors import InputError


def read_source(*domains: Domain) -> LabelledSet:
    """Labelled images to train on. Several sources are merged by class name."""
    if not domains:
        raise InputError("No source was given. Give a folder or a list of labelled images.")
    if len(domains) == 1 and isinstance(domains[0], LabelledSet):
        source = domains[0]
    else:
        listings = [_checked_and_labelled(_training_splits(list_domain(domain))) for domain in domains]
        source = _labelled_set(_merged([_trainable(listing) for listing in listings]), keep_val=True)
    if len(source.classes) < 2:
        raise InputError(
            f"The source has one class only, {some(source.classes)}, and a classifier needs two. "
            "Give the folder that holds one folder per class."
        )
    return source


def read_labelled(domain: Domain) -> LabelledSet:
    """Every labelled image of every split."""
    if isinstance(domain, LabelledSet):
        return domain
    return _labelled_set(_checked_and_labelled(_every_split(list_domain(domain))), keep_val=False)


def read_target(domain: Domain) -> ImageSet:
    """Every image, without its label."""
    if isinstance(domain, ImageSet | LabelledSet):
        return domain if isinstance(domain, ImageSet) else domain.images
    listing = check_or_stop(_every_split(list_domain(domain)))
    return _image_set(listing, sorted(listing.entries, key=lambda entry: entry.digest))


def _splits(listing: Listing) -> list[str]:
    return sorted({entry.split for entry in listing.entries if entry.split})


def _every_split(listing: Listing) -> Listing:
    if splits := _splits(listing):
        listing.notes.append(f"{listing.name} has splits ({some(splits)}); all of them are used.")
    return listing


def _training_splits(listing: Listing) -> Listing:
    splits = _splits(listing)
    if "train" not in splits:
        entries = [replace(entry, split=None) for entry in listing.entries] if splits else listing.entries
        return replace(_every_split(listing), entries=entries)
    uses = ["training on train"]
    if "val" in splits:
        uses.append("validating on val")
    if unused := [split for split in splits if split not in ("train", "val")]:
        uses.append(f"leaving out {some(unused)}")
    listing.notes.append(f"{listing.name} has splits: {', '.join(uses)}.")
    return replace(listing, entries=[entry for entry in listing.entries if entry.split not in unused])


def _checked_and_labelled(listing: Listing) -> Listing:
    # A file's label is known already, so unlabelled files need not be opened. A row's comes with its image.
    total = len(listing.entries)
    entries = [entry for entry in listing.entries if entry.label or entry.image.absolute_path is None]
    unlabelled = total - len(entries)
    if entries:
        listing = check_or_stop(replace(listing, entries=entries))
        entries = [entry for entry in listing.entries if entry.label]
        unlabelled += len(listing.entries) - len(entries)
    if not entries:
        raise InputError(f"Found no labels in {listing.name}. {listing.why_unlabelled}")
    notes = [*listing.notes, *listing.label_notes]
    if unlabelled:
        notes.append(f"In {listing.name}, left out {counted(unlabelled, 'image')} with no label.")
    return replace(listing, entries=entries, notes=notes)


def _classes(entries: list[Entry]) -> list[str]:
    return sorted({entry.label for entry in entries if entry.label}, key=natural_order)


def _trainable(listing: Listing) -> Listing:
    """Spell `val`'s classes as `train` does, and leave out those that `train` lacks."""
    trained = _classes([entry for entry in listing.entries if entry.split != "val"])
    classes = _classes(listing.entries)
    meant = match_classes(classes, {}, trained)
    if not trained:
        raise InputError(f"Found no labels in the train split of {listing.name}. {listing.why_unlabelled}")
    if untrained := [name for name in classes if name not in meant]:
        listing.notes.append(f"In {listing.name}, left out classes found only in val: {some(untrained)}.")
    listing.entries = [entry for entry in listing.entries if entry.label in meant]
    _rename(listing, meant)
    return listing


def _rename(listing: Listing, meant: dict[str, str]) -> None:
    for entry in listing.entries:
        entry.label = meant.get(entry.label or "", entry.label)


def _merged(listings: list[Listing]) -> Listing:
    merged, *others = listings
    for listing in others:
        known, own = _classes(merged.entries), _classes(listing.entries)
        meant = match_classes(own, listing.numbers, known)
        if not meant and all(map(is_number, known)) != all(map(is_number, own)):
            raise InputError(
                f"One of {merged.name} and {listing.name} numbers its classes and the other names them, "
                "so they cannot be matched. Use the same class names in both."
            )
        # Classes that a source keeps apart, such as the letters a and A, stay apart.
        claims = Counter(meant.values())
        meant = {name: other for name, other in meant.items() if claims[other] == 1}
        _rename(listing, meant)
        if unshared := sorted(set(known) ^ {meant.get(name, name) for name in own}, key=natural_order):
            listing.notes.append(f"Classes in only one of {merged.name} and {listing.name}: {some(unshared)}.")
        merged.entries += listing.entries
        merged.skipped += listing.skipped
        merged.notes += listing.notes
        merged.name = "the earlier sources"
        merged.numbers = {}
    return merged


def _labelled_set(listing: Listing, keep_val: bool) -> LabelledSet:
    classes = _classes(listing.entries)
    listing.notes += notes_on_spelling(classes)
    position: dict[str | None, int] = {name: index for index, name in enumerate(classes)}
    entries = sorted(listing.entries, key=lambda e: (e.digest, position[e.label], e.split == "val"))
    labels = np.array([position[entry.label] for entry in entries], np.int64)
    in_val_split = np.array([entry.split == "val" for entry in entries])
    has_val = keep_val and in_val_split.any()
    images = _image_set(listing, entries)
    return LabelledSet(images, labels, classes, in_val_split if has_val else None, listing.numbers)


def _image_set(listing: Listing, entries: list[Entry]) -> ImageSet:
    refs, digests = [entry.image for entry in entries], [entry.digest for entry in entries]
    return ImageSet(refs, digests, listing.skipped, listing.notes)
