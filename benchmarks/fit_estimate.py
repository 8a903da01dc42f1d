"""Fit the regression behind `estimated_accuracy`, and judge it with each data set left out in turn.

    python -m benchmarks.fit_estimate            fit to estimate_runs.csv
    python -m benchmarks.fit_estimate DIR...     first add the runs in the `tams benchmark` folders DIR

It prints `FITTED` for src/tams/features/estimate.py.
"""

import csv
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from tams.experiments.layouts import FIELD_TASKS
from tams.features.estimate import Estimate, Regression, Signals, estimate, inputs
from tams.features.support import skill_of
from tams.features.verdict import verdict

RUNS = Path(__file__).with_name("estimate_runs.csv")
COLUMNS = ("data_set", "task", "targets", "classes", "accuracy", *Signals._fields)
# The range is made wide enough to hold the truth this often, and then this much wider: the formula was chosen
# with these runs in view, so other kinds of image will stray further.
COVERAGE, MARGIN = 0.9, 1.25
# Each field domain belongs to the data set that is named after its first task's source.
FIELD_SETS = {domain: task[0] for task in FIELD_TASKS for domain in task}


class Row(NamedTuple):
    data_set: str
    task: str
    targets: str
    classes: int
    accuracy: float
    signals: Signals

    def estimated(self, regression: Regression) -> Estimate:
        return estimate(self.signals, self.classes, regression)


def collect(folders: Sequence[Path]) -> None:
    with RUNS.open("a", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        if not file.tell():
            writer.writerow(COLUMNS)
        for folder in folders:
            title = json.loads((folder / "experiment.json").read_bytes())["settings"]["name"]
            for path in sorted(folder.glob("records/*/*/*/tams/seed-*[0-9].json")):
                record, (targets, source, target) = json.loads(path.read_bytes())["record"], path.parts[-5:-2]
                key = [FIELD_SETS.get(source, title), f"{source}:{target}", targets]
                numbers = [record["classes"], round(record["accuracy"], 4)]
                writer.writerow([*key, *numbers, *(record["signals"][name] for name in Signals._fields)])


def read_rows() -> list[Row]:
    with RUNS.open(newline="", encoding="utf-8") as file:
        _, *lines = csv.reader(file)
    return [Row(*line[:3], int(line[3]), float(line[4]), Signals(*map(float, line[5:]))) for line in lines]


def fit(rows: Sequence[Row]) -> Regression:
    """Logistic regression on accuracy beyond chance: each run counts as right and as wrong, in proportion."""
    # Cuts of a target repeat its task, and would outweigh the others. They are only judged.
    rows = [row for row in rows if row.targets == "whole"]
    features = np.array([inputs(row.signals, row.classes)[1:] for row in rows])
    skills = np.clip([skill_of(row.accuracy, row.classes) for row in rows], 0, 1)
    model = LogisticRegression(C=100, tol=1e-8, max_iter=1000).fit(
        np.concatenate([features, features]), np.repeat([1, 0], len(rows)), np.concatenate([skills, 1 - skills])
    )
    coefficients = tuple(round(float(value), 2) for value in (*model.intercept_, *model.coef_[0]))
    for width in np.arange(0.5, 6, 0.1):
        if np.mean([holds(row, row.estimated(Regression(coefficients, width))) for row in rows]) >= COVERAGE:
            break
    return Regression(coefficients, round(MARGIN * float(width), 1))


def holds(row: Row, found: Estimate) -> bool:
    return found.low <= row.accuracy <= found.high


def main(folders: Sequence[str]) -> None:
    if folders:
        collect([Path(folder) for folder in folders])
    rows = read_rows()
    without = {name: fit([row for row in rows if row.data_set != name]) for name in {row.data_set for row in rows}}
    groups: dict[str, list[tuple[Row, Estimate]]] = {}
    print("| Task | Target | True | Estimated | Range | Verdict |\n|---|---|---:|---:|---:|---|")
    for row in rows:
        found = row.estimated(without[row.data_set])
        kind = "field" if row.data_set in FIELD_SETS else "photographs"
        groups.setdefault(kind + ", cut" * (row.targets != "whole"), []).append((row, found))
        numbers = f"{row.accuracy:.1%} | {found.accuracy:.1%} | {found.low:.0%} to {found.high:.0%}"
        print(f"| {row.task} | {row.targets} | {numbers} | {verdict(found.low, found.high)} |")
    for name, pairs in groups.items():
        error = np.mean([abs(found.accuracy - row.accuracy) for row, found in pairs])
        width, held = np.mean([found.high - found.low for _, found in pairs]), sum(holds(*pair) for pair in pairs)
        print(f"{name}: off by {100 * error:.1f}; range {100 * width:.0f} wide, holds {held} of {len(pairs)}")
    print(f"FITTED = Regression{tuple(fit(rows))}")


if __name__ == "__main__":
    main(sys.argv[1:])
