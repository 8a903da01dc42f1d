"""`review.html`: the images of `review.csv` on one page to label them on, which needs no other file."""

import base64
import hashlib
import io
import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from tams.data import ImageRef, ImageSet, UnreadableImage
from tams.data.threads import in_threads
from tams.features.neighbours import nearest
from tams.features.questions import Question
from tams.review.images import source_images, target_images
from tams.review.reading import none_names
from tams.runs.evidence import Evidence
from tams.runtime.files import write_text
from tams.runtime.intensity import Intensity

PAGE = "review.html"
# In pixels. With the counts below they keep the page small enough to mail.
LARGE, SMALL = 512, 112
EXAMPLES, MOST_EXAMPLES = 3, 400
GUESSES = 5


def write_page(
    folder: Path,
    evidence: Evidence,
    classes: Sequence[str],
    questions: Sequence[Question],
    target: ImageSet | None,
    source: ImageSet | None,
    intensity: Intensity,
) -> None:
    pictures = _pictures(target_images(evidence, (q.row for q in questions), target, intensity), LARGE)
    examples = _example_rows(evidence, len(classes))
    shown = (row for rows in examples for row in rows)
    thumbnails = _pictures(source_images(evidence, shown, source, intensity), SMALL)
    guesses = evidence.probabilities_after.topk(min(GUESSES, len(classes))).indices
    images = [
        {
            "path": evidence.target_names[row],
            "sha256": evidence.target_digests[row],
            "reason": "random" if random else "typical",
            "guesses": [] if random else guesses[row].tolist(),
            "src": pictures[row],
        }
        for row, random in questions
        if row in pictures
    ]
    data = {
        # The browser keeps work under this name, so it must change with the questions.
        "id": hashlib.sha256(json.dumps([classes, [image["sha256"] for image in images]]).encode()).hexdigest(),
        "none": none_names(classes)[0],
        "images": images,
        "classes": [
            {"name": name, "examples": [thumbnails[row] for row in rows if row in thumbnails]}
            for name, rows in zip(classes, examples, strict=True)
        ],
    }
    script = (files("tams.review") / "templates" / "review.js").read_text(encoding="utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment = Environment(loader=PackageLoader("tams.review"), autoescape=True, undefined=StrictUndefined)
    write_text(
        folder / PAGE, environment.get_template(PAGE).render(data=data, script=script, script_hash=script_hash)
    )


def _example_rows(evidence: Evidence, classes: int) -> list[list[int]]:
    """For each class, the source images nearest to its mean."""
    count, examples = min(max(MOST_EXAMPLES // classes, 1), EXAMPLES), []
    for label in range(classes):
        rows = (evidence.source_labels == label).nonzero()[:, 0]
        features = evidence.source_after[rows]
        examples.append(rows[nearest(features.mean(0)[None], features, count)[1][0]].tolist() if len(rows) else [])
    return examples


def _pictures(refs: dict[int, ImageRef], side: int) -> dict[int, str]:
    urls = in_threads(lambda ref: _data_url(ref, side), list(refs.values()))
    return {row: url for row, url in zip(refs, urls, strict=True) if url}


def _data_url(ref: ImageRef, side: int) -> str | None:
    """In its own proportions, which a person needs although the model sees a square."""
    width, height = (side, side) if ref.facts is None else ref.facts.size
    longest = min(side, max(width, height))
    try:
        square = Image.fromarray(ref.read(longest))
    except UnreadableImage:
        return None
    picture = square.resize([max(round(longest * length / max(width, height)), 1) for length in (width, height)])
    # A tiny image is shown many times enlarged, and JPEG's blocks with it.
    kind = "png" if longest <= 64 else "jpeg"
    picture.save(file := io.BytesIO(), kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
