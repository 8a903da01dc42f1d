"""`--also-target`: several targets are trained on as one, and judged one by one."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from tams.data import Domain, ImageSet, read_target
from tams.data.domains import is_one_image
from tams.data.formats import has_image_suffix
from tams.features.verdict import verdict
from tams.pipeline.choosing import Choice
from tams.pipeline.finishing import Judge, judge_rows
from tams.pipeline.splits import Splits
from tams.pipeline.warm_start import WarmStart
from tams.runs.targets import common_folder
from tams.runtime.errors import InputError


def as_domains(given: Domain | Sequence[Domain]) -> Sequence[Domain]:
    """A list of domains, or one alone. A list of images is one."""
    if not isinstance(given, list | tuple):
        return [given]
    are_images = (
        has_image_suffix(os.fspath(d)) if isinstance(d, str | os.PathLike) else is_one_image(d) for d in given
    )
    return [given] if any(are_images) else given


def read_targets(domains: Sequence[Domain]) -> tuple[ImageSet, dict[str, frozenset[str]]]:
    """All their images, in the order of their hashes, and the hashes of each target by its name."""
    sets, members = [read_target(domain) for domain in domains], dict[str, frozenset[str]]()
    for number, (domain, images) in enumerate(zip(domains, sets, strict=True), 1):
        name = os.fspath(domain) if isinstance(domain, str | os.PathLike) else common_folder(images.names)
        if frozenset(images.digests) in members.values():
            raise InputError(f"The target {name} is given twice. Drop that --also-target.")
        members[f"{name} (target {number})" if name in members else name] = frozenset(images.digests)
    if len(sets) == 1:
        return sets[0], members
    counts = [len(images) + len(images.skipped) for images in sets]
    whole = ImageSet.concat(map(_numbered_from, accumulate(counts, initial=0), sets))
    # A file that is in two targets counts once.
    rows = {ref.absolute_path or ref.name: row for row, ref in enumerate(whole.refs)}.values()
    return whole.subset(sorted(rows, key=whole.digests.__getitem__)), members


def _numbered_from(first: int, images: ImageSet) -> ImageSet:
    """Images in memory are named by their positions, which go on from one target to the next."""

    def renamed(name: str) -> str:
        return re.sub(r"^#(\d+)$", lambda number: f"#{first + int(number[1])}", name)

    refs = [replace(ref, name=renamed(ref.name)) for ref in images.refs]
    return replace(images, refs=refs, skipped=[replace(file, path=renamed(file.path)) for file in images.skipped])


def judged_one_by_one(judge: Judge, choice: Choice, start: WarmStart, splits: Splits) -> list[dict[str, Any]]:
    """For summary.json. Each is judged as if it had been the only target."""
    results = []
    for name, rows in splits.rows_by_target().items() if len(splits.members) > 1 else ():
        accuracy, low, high = judge_rows(judge, choice, start, splits, rows).estimate
        results.append(
            {
                "name": name,
                "images": sum(digest in splits.members[name] for digest in splits.whole_target.digests),
                "verdict": verdict(low, high),
                "estimated_accuracy": round(accuracy, 4),
                "estimated_accuracy_range": [round(low, 4), round(high, 4)],
            }
        )
    return results
