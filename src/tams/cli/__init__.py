"""The `tams` command. Each command imports its work when it runs, so `--help` never loads torch."""

import argparse
import errno
import io
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version

from tams.cli import adapt, check, experiments, export, predict, refine, report, use
from tams.cli.startup import import_work
from tams.runtime.errors import TamsError
from tams.runtime.signals import handled_by


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="tams", description="Adapt an image classifier to a new domain without labels."
    )
    parser.add_argument("--version", action="version", version=f"tams {version('tams-uda')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (adapt, refine, predict, check, use, report, export, experiments):
        module.add_commands(commands)
    words = sys.argv[1:] if arguments is None else arguments
    # Only a command's own parser can take flags between its positional arguments.
    named = commands.choices.get(words[0]) if words else None
    options = parser.parse_args(words) if named is None else named.parse_intermixed_args(words[1:])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe's encoding may lack a class name's letters
    try:
        with handled_by(signal.default_int_handler):
            import_work(words[0])
            return options.command(options) or 0
    except TamsError as error:
        return _fail(str(error), error.exit_status)
    except KeyboardInterrupt:
        return _fail("Stopped. A run can be continued by repeating its command with --resume.", 130)
    except BrokenPipeError:
        return 141
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return _fail(f"The disk is full ({error}). Make room; a run can then be continued with --resume.", 1)
        return _fail(f"{error.strerror}: {error.filename}" if error.filename else str(error), 2)
    except (MemoryError, RuntimeError) as error:
        # torch reports exhausted memory as a RuntimeError, in each device's own words.
        if isinstance(error, RuntimeError) and not any(
            s in str(error) for s in ("out of memory", "allocate memory")
        ):
            raise
        return _fail("Memory ran out. Continue a run with --resume --splits 4, or lower --image-size.", 1)


def _fail(message: str, status: int) -> int:
    print(f"tams: {message}", file=sys.stderr)
    return status
