"""The chosen candidate as a network, with its head adapted once more if its features have changed."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tams import processes
from tams.adaptation.budget import source_sample_size
from tams.adaptation.candidates import Candidate
from tams.adaptation.frozen import labelled_examples
from tams.adaptation.linear import Head
from tams.adaptation.planning import Plan
from tams.adaptation.task import evenly_by_class
from tams.adaptation.warm_start import WarmStart, adapt_head, adapts_head
from tams.config import Settings
from tams.hardware import Hardware
from tams.models.inference import all_features
from tams.models.network import Network


@dataclass
class Finished:
    network: Network
    head: Head
    target: Tensor  # features of the target's training images
    source: Tensor  # features of the labelled images at `source_rows`
    source_rows: np.ndarray


def finish(
    kept: Candidate, trained: Network, plan: Plan, start: WarmStart, settings: Settings, hardware: Hardware
) -> Finished:
    student, task = plan.student, plan.student.task
    network = kept.network(student.network, trained)
    sample = evenly_by_class(task.labels.numpy())[: source_sample_size(task)]
    rows = np.union1d(sample, np.flatnonzero(task.repeats > 1))
    if kept.weights is None:
        return Finished(network, kept.head, student.target, student.source[rows], rows)

    size, unscored = network.image_size, range(len(kept.target), len(task.target))
    target = torch.cat(
        [kept.target, all_features(network, task.target.reader(size), unscored, hardware, "Predicting")]
    )
    source = all_features(network, task.labelled.reader(size), rows.tolist(), hardware, "Embedding a sample")
    head = kept.head
    if adapts_head(plan, settings):
        # The trained head inherits the first labels' mistakes; a fresh one on better features need not.
        advice = [(adviser.source[rows], adviser.target) for adviser in plan.advisers]
        examples = labelled_examples(task, source, rows)
        unadapted = start.unadapted
        if start.cautious:
            # This head was trained almost on the source alone, and knows more than the frozen probe.
            unadapted = (head(target) + unadapted) / 2 if advice else head(target)
        head = processes.on_main(lambda: adapt_head(examples, target, advice, student.probe[1], unadapted)[0])
    return Finished(network, head, target, source, rows)
