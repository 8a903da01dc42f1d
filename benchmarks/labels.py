"""What a few target labels buy, and whether the measured interval holds: `python -m benchmarks.labels RUNS ROOT`.

It replays the review and `tams refine` on each finished run's evidence, so no backbone is loaded. A draw shuffles
the target, which changes the random rows and every typical row after the first of them.
"""

import argparse
import hashlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from scipy.stats import binomtest, sem
from torch import Tensor

from tams import Run
from tams.features.few_labels import FewLabels
from tams.features.intervals import Measured
from tams.features.linear import Examples, accuracy, fit_head
from tams.features.questions import questions
from tams.refinement.fitting import candidates
from tams.review.sheet import first_rows

CURVE, MEASURED_AT = (10, 30, 100), (30, 100)
COLUMNS = ("0", "10", "30", "100", "All", "30 at random", "Probe + 60", "Gain of 10", "Gain of 30", "Holds at 100")
FOLDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.labels", description=__doc__)
    parser.add_argument("runs", type=Path, help="a folder with finished runs anywhere under it")
    parser.add_argument("root", type=Path, help="a folder with the targets' images, each in its class's folder")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument(
        "--interval-draws",
        type=int,
        default=25,
        help="for the interval at 100 labels, which needs more; those beyond --draws cost under half as much",
    )
    options = parser.parse_args()

    files = (path for path in options.root.rglob("*") if path.is_file())
    class_of = {hashlib.sha256(path.read_bytes()).hexdigest(): path.parent.name for path in files}
    tasks = {
        str(folder.relative_to(options.runs)): replay(Run(folder), class_of, options.draws, options.interval_draws)
        for folder in sorted(summary.parent for summary in options.runs.rglob("summary.json"))
    }
    if not tasks:
        parser.error(f"there is no finished run under {options.runs}")
    pooled = {name: np.concatenate([task[name] for task in tasks.values()]) for name in next(iter(tasks.values()))}
    mean = {name: values.mean() for name, values in pooled.items()}

    print(f"Percent right among the images left unlabelled, by number of labels; mean of {options.draws} draws.\n")
    print("| Task | " + " | ".join(COLUMNS) + " |\n" + "|---" * (len(COLUMNS) + 1) + "|")
    for name, task in (tasks | {"**Mean**": pooled}).items():
        print(f"| {name} | " + " | ".join(f"{100 * np.mean(task[column]):.1f}" for column in COLUMNS) + " |")
    print(f"\nThirty labels close {(mean['30'] - mean['0']) / (mean['All'] - mean['0']):.0%} of the gap.\n")
    print("In percent, with standard errors.\n")
    print("| Labels | Random | Draws | 90% interval holds | Error | Width | Binomial width |\n" + "|---" * 7 + "|")
    for count in MEASURED_AT:
        columns = [100 * pooled[f"{name} {count}"] for name in ("Holds at", "error", "width", "exact")]
        cells = " | ".join(f"{values.mean():.1f} ± {sem(values):.1f}" for values in columns)
        print(f"| {count} | {mean[f'random {count}']:.0f} | {len(columns[0])} | {cells} |")


def replay(run: Run, class_of: dict[str, str], draws: int, interval_draws: int) -> dict[str, list[float]]:
    evidence, distinct = run.evidence, torch.tensor(list(first_rows(run.evidence).values()))
    features, logits = evidence.target_after, evidence.probabilities_after.clamp_min(1e-30).log()
    truth = torch.tensor([run.classes.index(class_of[d]) for d in evidence.target_digests[: len(features)]])
    images = FewLabels(features, list(candidates(evidence, logits).values()), [evidence.target_before])
    found: dict[str, list[float]] = defaultdict(list)

    def on_the_rest(scores: Tensor, rows: Tensor) -> float:
        rest = distinct[~torch.isin(distinct, rows)]
        return accuracy(scores[rest], truth[rest])

    def refined(rows: Tensor) -> float:
        return on_the_rest(images.head(rows, truth[rows])(features), rows)

    found["0"] = [accuracy(logits[distinct], truth[distinct])]
    found["All"] = [refined(distinct[torch.arange(len(distinct)) % FOLDS != fold]) for fold in range(FOLDS)]
    for draw in range(max(draws, interval_draws)):
        # Seeded by the target too, or tasks of one size would share their draws.
        order = distinct[
            np.random.default_rng([draw, int(evidence.target_digests[0], 16)]).permutation(len(distinct))
        ]
        asked = questions(images.diffusion, [], order.tolist(), max(CURVE))
        rows, is_random = (torch.tensor(column) for column in zip(*asked, strict=True))
        accuracies = {count: refined(rows[:count]) for count in (CURVE if draw < draws else [max(CURVE)])}
        if draw < draws:
            for count, true_accuracy in accuracies.items():
                found[str(count)].append(true_accuracy)
                found[f"Gain of {count}"].append(true_accuracy - on_the_rest(logits, rows[:count]))
            found["30 at random"].append(refined(order[:30]))
            found["Probe + 60"].append(on_the_rest(probe(run, order[:60], truth), order[:60]))

        for count in accuracies.keys() & MEASURED_AT:
            given, true_accuracy = rows[:count], accuracies[count]
            scored = given[is_random[:count]]
            right = int((images.held_out(given, truth[given], scored) == truth[scored]).sum())
            low, high = Measured(right, len(scored)).interval
            found[f"random {count}"].append(len(scored))
            found[f"Holds at {count}"].append(low <= true_accuracy <= high)
            found[f"error {count}"].append(right / len(scored) - true_accuracy)
            found[f"width {count}"].append(high - low)
            found[f"exact {count}"].append(np.ptp(binomtest(right, len(scored)).proportion_ci(0.9)))
    return found


def probe(run: Run, rows: Tensor, truth: Tensor) -> Tensor:
    """Logistic regression on the frozen features of the run's source sample and of these labelled images."""
    evidence = run.evidence
    features = torch.cat([evidence.source_before, evidence.target_before[rows]])
    examples = Examples.balanced(features, torch.cat([evidence.source_labels, truth[rows]]), len(run.classes))
    return fit_head(examples, c=100.0)(evidence.target_before)


if __name__ == "__main__":
    main()
