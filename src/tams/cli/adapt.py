"""The commands that train."""

import os
from argparse import Namespace
from typing import Any

import tams
from tams.cli.flags import add_command, add_settings, settings_in


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "demo", demo)
    parser.add_argument("--out", metavar="DIR", help="where to put the images and the run [a new folder in runs/]")

    parser = add_command(commands, "adapt", adapt)
    parser.usage = "tams adapt SOURCE... TARGET --out RUN [options]"
    parser.add_argument(
        "domains", nargs="+", metavar="SOURCE... TARGET", help="folders or lists; TARGET needs no labels"
    )
    parser.add_argument("--out", required=True, metavar="RUN", help="a new folder for the model and predictions")
    parser.add_argument(
        "--also-target",
        action="append",
        default=[],
        metavar="TARGET",
        help="a further target, which gets results of its own; may be repeated",
    )
    parser.add_argument("--resume", action="store_true", help="continue the run in RUN, if there is one")
    add_settings(parser)


def demo(options: Namespace) -> None:
    """Adapt from printed digits to handwritten ones, and show the true gain."""
    from tams.cli.demo import run_demo

    print(run_demo(options.out))


def adapt(options: Namespace) -> None:
    """Train on labelled SOURCE images and unlabelled TARGET images, and predict the target."""
    run = tams.adapt(
        *options.domains,
        out=options.out,
        resume=options.resume,
        also_target=options.also_target,
        **settings_in(options),
    )
    if os.environ.get("RANK", "0") != "0":
        return
    from tams.runs.headline import headline, next_step
    from tams.runs.targets import targets_in_words
    from tams.runs.worries import worries
    from tams.runtime.console import say

    summary = run.summary
    low, high = summary["estimated_accuracy_range"]
    print(f"Kept the {summary['kept']}: {summary['kept_because']}.")
    print(f"Estimated accuracy on the target: {run.estimated_accuracy:.0%} (likely {low:.0%} to {high:.0%})")
    print(f"Verdict: {headline(run.verdict, measured=False)} {next_step(run.verdict)}")
    for line in targets_in_words(summary):
        print(line)
    said_already = {*summary["warnings"], *summary.get("data_notes", ())}
    for worry in worries(run):
        if worry not in said_already:
            say(f"Check this: {worry}")
    for name in ("predictions.csv", "review.csv", "review.html", "report.html"):
        if (run.path / name).exists():
            print(run.path / name)
