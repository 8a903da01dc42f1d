"""Tasks × methods × seeds of a data set, as a table."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from tams.data.names import some
from tams.experiments.experiment import Experiment, Trial
from tams.experiments.layouts import Copy, Layout
from tams.experiments.peers import PEERS, create_peer
from tams.experiments.published import PUBLISHED
from tams.experiments.shifts import OPEN, Shift, in_classes_of
from tams.experiments.tables import Cell, Results, Table, cost_columns, footnotes, grouped, write_tables
from tams.methods import METHODS, find_method
from tams.runtime.console import say

# The paper's rate for Office-31's two tasks from a small source to amazon.
RATE_TO_AMAZON = 0.003


def run_benchmark(
    name: str,
    root: Path,
    out: Path,
    given: Mapping[str, Any],
    *,
    tasks: Sequence[str] = (),
    methods: Sequence[str] = (),
    seeds: Sequence[int] = (0,),
    targets: Sequence[str] = ("whole",),
    best_by_labels: bool = False,
    keep_runs: bool = False,
) -> str:
    """Run whatever `out` has no record of, and write the tables. Returns their Markdown."""
    copy = Copy(name, root)
    layout, pairs = copy.layout, copy.tasks(tasks)
    everything = ["source-only", *sorted(METHODS.keys() - {"source-only", "tams"}), "tams"]
    methods = methods or [*(PEERS if layout.with_reverses else ()), "source-only", "tams"]
    methods = [method for word in methods for method in (everything if word == "all" else [word])]
    for method in methods:
        (create_peer if method in PEERS else find_method)(method)
    experiment = Experiment(out, layout.title, given, layout.by_class)

    domains = {domain: copy.read(domain) for domain in dict.fromkeys(end for pair in pairs for end in pair)}
    tests = {
        domain: copy.read_test(domain) for domain in sorted({end for _, end in pairs} & layout.test_images.keys())
    }
    notes = [f"This copy of {layout.title} lacks {some(copy.missing)}."] * bool(copy.missing) + copy.differences
    for note in notes:
        say(note)
    experiment.begin(domains | {f"{domain}'s test split": data for domain, data in tests.items()})

    trials: dict[tuple[str, ...], Trial] = {}
    labels = _task_labels(list(copy.paths))
    for (source, target), seed, variant in product(pairs, seeds, targets):
        scored = [domains[target], *([tests[target]] if tests else [])]
        whole = Shift(domains[source], *(in_classes_of(domains[source].classes, data) for data in scored))
        shift, end = whole.variant(variant, seed), source if variant == "same-domain" else target
        for method in methods:
            settings: dict[str, Any] = {"method": method}
            if variant in OPEN:
                settings["unknown"] = given.get("unknown", True)
            shared: tuple[str, ...] = ()
            if method == "source-only":
                # Other presets survey the target to make their plan, so each target needs a run of its own.
                if given.get("preset") == "paper" and variant not in OPEN:
                    shared = (method, source, "part" if end == source else "whole", f"seed-{seed}")
            elif (layout.title, given.get("preset"), end) == ("Office-31", "paper", "amazon") and end != source:
                settings["lr"] = given.get("lr") or RATE_TO_AMAZON
            key = (variant, source, end, method, f"seed-{seed}")
            task = f"{labels[source]}→{labels[end]}"
            trials[key] = Trial(task, variant, method, seed, shift, settings, key, shared, keep_runs)
    results = experiment.complete(list(trials.values()))

    tables = []
    reverses = {
        f"{labels[b]}→{labels[a]}" for a, b in layout.tasks if layout.with_reverses and {a, b} <= labels.keys()
    }
    for variant, reverse in product(grouped(results, "targets"), (False, True)):
        part = [(t, record) for t, record in results if (t.targets, t.task in reverses) == (variant, reverse)]
        title = layout.title + ", reversed" * reverse + ("" if variant == "whole" else f", {variant} targets")
        table = Table(title, "Method")
        for method, runs in grouped(part, "method").items():
            table.rows[method] = (_open_row(runs) if variant in OPEN else _row(runs, layout)) | cost_columns(
                runs, best_by_labels
            )
            if variant == "whole" and not (notes or layout.with_reverses) and method in PUBLISHED:
                table.rows |= _published(method, layout, pairs, runs, set(pairs) == set(copy.all_tasks()))
        tables += [table] * bool(part)
    if notes:
        notes.append("Figures on this copy are not comparable with published ones.")
    if set(targets) & set(OPEN):
        notes.append(
            "On open targets a task's figure is the harmonic mean of accuracy on known and on unknown images."
        )
    return write_tables(
        out / "results", tables, footnotes(results, layout.by_class, best_by_labels) + notes, results
    )


def _task_labels(domains: Sequence[str]) -> dict[str, str]:
    """Initials, where they tell the domains apart."""
    initials = {domain: domain[0].upper() for domain in domains}
    return initials if len(set(initials.values())) == len(domains) else {domain: domain for domain in domains}


def _row(results: Results, layout: Layout) -> dict[str, Cell]:
    row = {task: Cell.of(runs, lambda record: record.headline) for task, runs in grouped(results, "task").items()}
    if len(row) > 1:
        return row | {"Mean": Cell.of(results, lambda record: record.headline)}
    classes = sorted({name for _, record in results for name in record.per_class}) if layout.by_class else []
    return row | {name: _class_cell(results, name) for name in classes}


def _open_row(results: Results) -> dict[str, Cell]:
    tasks = grouped(results, "task") | {"Mean": results}
    return {task: Cell.of(runs, lambda record: record.harmonic_mean) for task, runs in tasks.items()} | {
        "Known": Cell.of(results, lambda record: record.known_accuracy),
        "Unknown": Cell.of(results, lambda record: record.unknown_accuracy),
    }


def _class_cell(results: Results, name: str) -> Cell:
    return Cell.of(results, lambda record: record.per_class.get(name))


def _published(
    method: str, layout: Layout, pairs: Sequence[tuple[str, str]], results: Results, all_tasks: bool
) -> dict[str, dict[str, Cell]]:
    """A row of the method's published figures, if there are any for these tasks."""
    published, tasks = PUBLISHED[method], list(grouped(results, "task"))
    figures = {task: published.of_task(layout.title, *pair) for task, pair in zip(tasks, pairs, strict=True)}
    if all_tasks:
        figures["Mean" if len(tasks) > 1 else tasks[0]] = published.means.get(layout.title)
    row = {column: Cell(figure) for column, figure in figures.items() if figure is not None}
    return {f"{method}, published ({published.setting})": row} if row else {}
