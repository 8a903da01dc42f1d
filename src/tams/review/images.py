"""Finds a finished run's images again."""

from collections.abc import Iterable

from tams.data import ImageRef, ImageSet
from tams.data.checking import check
from tams.data.listing import Entry, Listing
from tams.runs.evidence import Evidence
from tams.runtime.intensity import Intensity


def target_images(
    evidence: Evidence, rows: Iterable[int], at_hand: ImageSet | None, intensity: Intensity
) -> dict[int, ImageRef]:
    """Those of `rows` that can be had, by content: another image may have taken the name of one."""
    rows = list(rows)
    if at_hand is None:
        found = {e.digest: e.image.scaled(intensity) for e in readable(evidence.target_paths[r] for r in rows)}
    else:
        found = dict(zip(at_hand.digests, at_hand.refs, strict=True))
    return {row: found[digest] for row in rows if (digest := evidence.target_digests[row]) in found}


def source_images(
    evidence: Evidence, rows: Iterable[int], at_hand: ImageSet | None, intensity: Intensity
) -> dict[int, ImageRef]:
    """Those of `rows` that can be had, each on the scale that the run read it on.

    `at_hand` follows the evidence's source rows. `intensity`, the model's, serves a run that recorded no scales.
    """
    if at_hand is not None:
        return {row: at_hand.refs[row] for row in rows}
    paths = {row: evidence.source_paths[row] for row in rows}
    found = {entry.image.absolute_path: entry.image for entry in readable(paths.values())}
    return {
        row: found[path].scaled(evidence.source_scale(row, intensity))
        for row, path in paths.items()
        if path in found
    }


def readable(paths: Iterable[str | None]) -> list[Entry]:
    return check(Listing("the run", [Entry(ImageRef(path, path)) for path in paths if path], "")).entries
