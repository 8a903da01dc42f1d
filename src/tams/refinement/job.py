"""One call of `refine`, from the user's arguments to a new run folder."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace

import torch

from tams.data import Domain, ImageSet, read_target
from tams.features.linear import Head
from tams.models.folder import load_model
from tams.refinement.embedding import embed, every_one
from tams.refinement.fitting import fit
from tams.refinement.gathering import gather
from tams.refinement.results import label_free_estimate, predicted, summary_of, write_run
from tams.refinement.training import train_further
from tams.refinement.unknown import opened
from tams.review.sheet import first_rows
from tams.runs.answers import Answers
from tams.runs.run import Run
from tams.runtime.errors import InputError
from tams.runtime.hardware import Hardware
from tams.runtime.outputs import output_folder


def refine_run(
    run: Run,
    labels: Sequence[Domain],
    out: str | os.PathLike[str],
    steps: int,
    random: bool,
    target: Domain | None,
    device: str,
) -> Run:
    began = time.monotonic()
    if not labels:
        raise InputError("Give some labels: the file that review.html saves, a list, or class folders.")
    if not isinstance(steps, int) or steps < 0:
        raise InputError(f"--steps must be a whole number from 0, not {steps!r}.")
    if (folder := output_folder(out)).resolve().is_relative_to(run.path.resolve()):
        raise InputError(f"--out {folder} is inside the run, which refine leaves as it is. Choose another --out.")

    saved, evidence, hardware = load_model(run), run.evidence, Hardware.choose(device, run.settings.precision)
    answers = Answers.load(run.path / "evidence")
    answers = answers or Answers(Head.of(saved.network.head)._asdict(), set(saved.labelled_digests))
    labelled = {d: image.scaled(saved.intensity) for d, image in gather(run, answers, labels, random).items()}
    at_hand = None if target is None else read_target(target).rescaled(lambda _: saved.intensity)
    if at_hand is not None and not set(at_hand.digests) & set(evidence.target_digests):
        raise InputError("--target holds none of the run's target images. It says where those are now.")
    run, saved = opened(run, saved, answers)
    evidence = run.evidence
    if steps:
        saved, evidence = train_further(run, saved, answers, labelled, at_hand, steps, hardware)

    rest = every_one(saved, evidence, range(len(evidence.target_after), len(evidence.target_digests)), at_hand)
    features = torch.cat([evidence.target_after, embed(saved, rest, hardware)])
    in_target = {digest: row for row, digest in enumerate(evidence.target_digests)}
    unseen = sorted(answers.labels.keys() - first_rows(evidence).keys() - answers.features.keys())
    answers.features |= {digest: features[in_target[digest]] for digest in unseen if digest in in_target}
    outside = [digest for digest in unseen if digest not in in_target]
    images = ImageSet([labelled[digest] for digest in outside], outside)
    answers.features |= zip(outside, embed(saved, images, hardware), strict=True)

    fitted = fit(evidence, answers, run.classes, label_free_estimate(run))
    fitted.head.put_in(saved.network.head)
    saved = replace(saved, labelled_digests=frozenset(answers.trained | answers.labels.keys()))
    evidence = predicted(evidence, fitted.head, features, answers)
    summary = summary_of(run, evidence, answers, fitted, steps)
    write_run(folder, run, saved, evidence, answers, at_hand, summary, began)
    return Run(folder)
