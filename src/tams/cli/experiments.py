"""The commands that compare many runs."""

from argparse import ArgumentParser, Namespace
from typing import Any

from tams.cli.flags import add_command, add_settings, settings_in
from tams.config.given import given_settings
from tams.runtime.files import user_path

TARGETS = ("whole", "long-tail", "third", "three", "fifty", "same-domain", "open", "open-drawn")
STUDIES = ("ablation", "mask-ratio", "mask-strategy", "sensitivity", "attention", "alignment", "grad-cam")


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "benchmark", benchmark)
    parser.usage = "tams benchmark NAME ROOT --out DIR [options]"
    names = (
        "field, office31, office-home, visda, pacs or domainnet; with any other, each folder in ROOT is a domain"
    )
    parser.add_argument("name", metavar="NAME", help=names)
    parser.add_argument("root", metavar="ROOT", type=user_path, help="your copy of the data set")
    parser.add_argument("--tasks", nargs="+", default=[], metavar="SOURCE:TARGET", help="such as A:W [all]")
    parser.add_argument(
        "--methods",
        nargs="+",
        default=[],
        metavar="METHOD",
        help="names, FILE.py:NAME, all, or the peers probe, coral and linear-ot "
        "[source-only tams; for field, the peers too]",
    )
    parser.add_argument(
        "--targets", nargs="+", default=["whole"], choices=TARGETS, help="variants of the target [whole]"
    )
    _add_shared(parser)

    parser = add_command(commands, "study", study)
    parser.usage = "tams study NAME SOURCE TARGET --out DIR [options]"
    parser.add_argument("name", metavar="NAME", choices=STUDIES, help=", ".join(STUDIES))
    parser.add_argument("source", metavar="SOURCE", type=user_path)
    parser.add_argument("target", metavar="TARGET", type=user_path, help="its labels are used for scoring alone")
    parser.add_argument(
        "--values", nargs="+", type=float, default=[], metavar="X", help="the mask ratios or the weights to try"
    )
    _add_shared(parser)


def _add_shared(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=user_path, metavar="DIR", help="for tables and records")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], metavar="SEED", help="such as 0 1 2 [0]")
    parser.add_argument(
        "--best-by-labels", action="store_true", help="add a column for the best candidate by target labels"
    )
    parser.add_argument("--keep-runs", action="store_true", help="keep every run's folder and model")
    parser.add_argument("--resume", action="store_true", help="always on: finished runs are never repeated")
    add_settings(parser, without=("method", "seed", "labelled_target"))


def benchmark(options: Namespace) -> None:
    """Run tasks × methods × seeds of a data set, and write the table as Markdown, CSV and LaTeX."""
    given = _given(options)
    from tams.experiments.benchmark import run_benchmark

    grid = _options(options, "tasks", "methods", "targets")
    print(run_benchmark(options.name, options.root, options.out, given, **grid))


def study(options: Namespace) -> None:
    """Repeat one of the paper's studies on one task, with the paper preset unless another is given."""
    given = _given(options)
    from tams.experiments.study import run_study

    print(
        run_study(options.name, options.source, options.target, options.out, given, **_options(options, "values"))
    )


def _given(options: Namespace) -> dict[str, Any]:
    for seed in options.seeds:
        given_settings({"seed": seed})
    flags = settings_in(options)
    config = flags.pop("config")
    return given_settings(flags | {"method": "tams"}, config)  # the arms set the method, never the file


def _options(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in (*names, "seeds", "best_by_labels", "keep_runs")}
