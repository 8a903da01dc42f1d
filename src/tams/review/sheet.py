"""`review.csv`: the target images to label, best first."""

import csv
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from scipy.stats import hypergeom

from tams.data import ImageSet, write_csv
from tams.data.spreadsheets import original_text
from tams.features.diffusion import diffusion_kernel, joined
from tams.features.questions import Question, questions
from tams.review.page import write_page
from tams.runs.evidence import Evidence
from tams.runtime.intensity import Intensity

SHEET = "review.csv"
HEADER = ("path", "label", "predicted", "confidence", "reason", "sha256")
RANDOM, TYPICAL = "random", "typical"
MOST_ROWS = 100
# Labels count as picked when a random sample would hold as many of the picked images less often than this.
BY_CHANCE = 0.01


def write_review(
    folder: Path,
    evidence: Evidence,
    classes: Sequence[str],
    asked: Collection[str] = (),
    target: ImageSet | None = None,
    source: ImageSet | None = None,
    intensity: Intensity = None,
) -> None:
    """Write `review.csv` and `review.html`, leaving out the images whose digests are in `asked`.

    Pictures come from `target` and from `source`, which follows the evidence's source rows. Without those, the
    evidence's paths are read. `intensity` is the model's scale.
    """
    chosen = _questions(evidence, len(classes), asked)

    def cells(question: Question) -> tuple[object, ...]:
        row = question.row
        guess = classes[int(evidence.labels[row])], round(evidence.confidences[row].item(), 4)
        # A label that is to measure the model must not be swayed by it.
        shown = ("", "", RANDOM) if question.random else (*guess, TYPICAL)
        return evidence.target_names[row], "", *shown, evidence.target_digests[row]

    write_csv(folder / SHEET, HEADER, map(cells, chosen), for_excel=True)
    write_page(folder, evidence, classes, chosen, target, source, intensity)


def _questions(evidence: Evidence, classes: int, asked: Collection[str]) -> list[Question]:
    rows = first_rows(evidence)
    kernel = diffusion_kernel(joined([evidence.target_after, evidence.target_before]), classes)
    known = [row for digest, row in rows.items() if digest in asked]
    return questions(kernel, known, [row for digest, row in rows.items() if digest not in asked], MOST_ROWS)


def first_rows(evidence: Evidence) -> dict[str, int]:
    """A row for each distinct image whose features were kept. Hashes order them, so they are in random order."""
    rows: dict[str, int] = {}
    for row, digest in enumerate(evidence.target_digests[: len(evidence.target_after)]):
        rows.setdefault(digest, row)
    return rows


def were_picked(digests: Collection[str], folder: Path, evidence: Evidence) -> bool:
    """Whether these images hold too many of those that the run picked on purpose to be a random sample."""
    picked, target = _picked(folder, evidence), set(evidence.target_digests)
    sample = target.intersection(digests)
    shared = len(sample & picked)
    return shared > 0 and bool(hypergeom.sf(shared - 1, len(target), len(picked), len(sample)) < BY_CHANCE)


def _picked(folder: Path, evidence: Evidence) -> set[str]:
    """The user may have saved the sheet again from any spreadsheet, so no more is relied on than its cells."""
    digest_of = dict(zip(evidence.target_names, evidence.target_digests, strict=True))
    digest_of |= {digest: digest for digest in evidence.target_digests}
    picked: set[str] = set()
    with suppress(OSError, csv.Error, IndexError):
        lines = (folder / SHEET).read_text("utf-8-sig", errors="replace").splitlines()
        for cells in csv.reader(lines, delimiter=max(",;\t", key=lines[0].count)):
            if RANDOM not in cells[4:5]:
                picked.update(digest_of[cell] for cell in map(original_text, cells) if cell in digest_of)
    return picked
