"""The command that watches for drift."""

import json
from argparse import Namespace
from dataclasses import asdict
from typing import Any

import tams
from tams.cli.flags import add_command, add_model
from tams.cli.predict import add_images, images_in

# A nightly job can tell this from a failure (1) and from a mistake in the input (2).
DRIFTED = 3
MOST_SKIPPED_SHOWN = 10


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "check", check)
    parser.epilog = f"The exit status is {DRIFTED} if they have, and 0 if not."
    add_model(parser)
    add_images(parser)
    parser.add_argument("--json", action="store_true")


def check(options: Namespace) -> int:
    """Tell whether new images have drifted from the run's target."""
    from tams.runtime.console import say

    found = tams.check(options.run, *images_in(options), device=options.device, precision=options.precision)
    for file in found.skipped[:MOST_SKIPPED_SHOWN]:
        say(f"Skipped {file.path}: {file.reason}")
    print(json.dumps(asdict(found)) if options.json else found.as_text())
    return DRIFTED if found.drifted else 0
