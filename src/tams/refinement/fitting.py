"""From a run's evidence and the labels to a new head, and how good it is."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from tams.data.unknown import unknown_position
from tams.features.few_labels import FewLabels
from tams.features.intervals import FEWEST, Measured
from tams.features.linear import Head
from tams.features.temperature import sharpness_for
from tams.refinement.unknown import heads_with_unknown
from tams.review.measuring import random_share
from tams.review.sheet import first_rows
from tams.runs.answers import Answers
from tams.runs.evidence import Evidence

SAVED, UNADAPTED = "saved model", "model from before adaptation"
# In calibrating, the label-free estimate counts as this many labels, so that ten out of ten is not certainty.
ESTIMATE_WORTH = 2
MOST_CONFIDENCE = 0.99


class Fitted(NamedTuple):
    head: Head
    shares: dict[str, float]  # how far the labels favour each candidate
    measured: Measured | None
    unrefined: Measured | None  # the head from before refining, on the same images
    of_no_class: int  # among those images


def candidates(evidence: Evidence, logits: Tensor) -> dict[str, Tensor]:
    """The logits of each model that the run tried, for as many images as it scored, starting with its own."""
    found = {SAVED: logits, UNADAPTED: evidence.probabilities_before.clamp_min(1e-30).log()}
    for name, labels in evidence.candidates.items():
        labels = labels[: len(logits)]
        if not any(torch.equal(labels, known[: len(labels)].argmax(1)) for known in found.values()):
            found[name] = F.one_hot(labels, logits.shape[1]).float()
    return found


def drawn_at_random(evidence: Evidence, answers: Answers) -> list[str]:
    drawn = random_share(evidence, answers.labels.keys() | answers.skipped, answers.trained)
    return list(dict.fromkeys(drawn + sorted(answers.random - answers.trained)))


def fit(evidence: Evidence, answers: Answers, classes: list[str], estimate: float) -> Fitted:
    """`estimate` is the label-free accuracy, to which confidences are scaled as far as labels leave it open."""
    rows, start = first_rows(evidence), Head(**answers.head)
    others = sorted(answers.labels.keys() - rows.keys())
    features = torch.cat([evidence.target_after, *(answers.features[digest][None] for digest in others)])
    rows |= {digest: row for row, digest in enumerate(others, len(evidence.target_after))}

    # In the order of hashes, so that the order of the user's files decides nothing.
    known = {rows[digest]: label for digest, label in sorted(answers.labels.items())}
    drawn = drawn_at_random(evidence, answers)
    sample = [rows[digest] for digest in drawn if digest in answers.labels]
    scored = torch.tensor(sample, dtype=torch.int64)
    truth = torch.tensor([known[row] for row in scored.tolist()], dtype=torch.int64)

    head, shares, earlier = start, {SAVED: 1.0}, start(features[scored]).argmax(1)
    predicted = earlier
    if known:
        rivals = candidates(evidence, start(features))
        given = torch.tensor(list(known)), torch.tensor(list(known.values()))
        rivals |= {
            name: rival(features) for name, rival in heads_with_unknown(evidence, start, classes, given[1]).items()
        }
        images = FewLabels(features, list(rivals.values()), [evidence.target_before])
        head = images.head(*given)
        shares = dict(zip(rivals, images.shares(*given).tolist(), strict=True))
        if len(sample) >= FEWEST:
            predicted = images.held_out(*given, scored)

    measured = unrefined = None
    if len(sample) >= FEWEST:
        measured, unrefined = (
            Measured(int((said == truth).sum()), len(sample), len(drawn) - len(sample))
            for said in (predicted, earlier)
        )
        estimate = (measured.right + ESTIMATE_WORTH * estimate) / (measured.images + ESTIMATE_WORTH)
    sharpness = sharpness_for(head(evidence.target_after), min(estimate, MOST_CONFIDENCE))
    return Fitted(
        head.scaled(sharpness), shares, measured, unrefined, truth.tolist().count(unknown_position(classes))
    )
