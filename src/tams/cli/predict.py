"""The command that labels images."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import tams
from tams.cli.flags import add_command, add_model
from tams.runtime.outputs import output_file, writing

if TYPE_CHECKING:
    from tams.data.streams import Images
    from tams.inference.prediction_files import Prediction

STANDARD_STREAM = "-"
LONGEST_LINE = 2**16


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "predict", predict)
    add_model(parser)
    add_images(parser)
    parser.add_argument("--out", default=STANDARD_STREAM, metavar="FILE", help="[standard output]")
    parser.add_argument("--format", choices=("csv", "jsonl"), help="[by FILE's extension, or else csv]")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE even if it holds something else")
    parser.add_argument("--probabilities", action="store_true", help="add a column for each class")
    parser.add_argument("--top", type=int, metavar="K", help="add the K likeliest classes")
    parser.add_argument(
        "--min-confidence",
        type=float,
        default=0,
        metavar="P",
        help="leave the label empty below this, such as 0.8",
    )


def add_images(parser: ArgumentParser) -> None:
    parser.add_argument(
        "images", nargs="+", metavar="IMAGES", help="files, folders or lists; - reads paths from standard input"
    )


def images_in(options: Namespace) -> list["Images"]:
    return [_paths_from_stdin() if name == STANDARD_STREAM else name for name in options.images]


def predict(options: Namespace) -> None:
    """Label images with a run's model."""
    if options.top is not None and options.top < 1:
        raise tams.InputError(f"--top cannot be {options.top}: ask for one class or more.")
    if not 0 <= options.min_confidence <= 1:
        raise tams.InputError(f"--min-confidence cannot be {options.min_confidence:g}: give a number from 0 to 1.")
    from tams.inference.prediction_files import JSON_SUFFIXES, Columns, holds_only_predictions, write_each
    from tams.models.folder import model_folder

    inputs = [*options.images, *model_folder(options.run).iterdir()]
    to_stdout = options.out == STANDARD_STREAM
    out = None if to_stdout else output_file(options.out, options.overwrite, inputs, holds_only_predictions)
    model = tams.load(options.run, options.device, options.precision)
    columns = Columns(model.classes if options.probabilities else (), min(options.top or 0, len(model.classes)))
    as_json = options.format == "jsonl" if options.format else options.out.lower().endswith(JSON_SUFFIXES)
    images = images_in(options)

    # Rows on a terminal are their own sign of progress.
    results = _Results(
        model.stream(*images, progress=not (to_stdout and sys.stdout.isatty())), options.min_confidence
    )
    with nullcontext(sys.stdout.buffer) if out is None else writing(out) as file:
        write_each(file, results, columns, as_json, newline="\n" if to_stdout else "\r\n")
        if not results.given:
            raise tams.InputError("Standard input held no paths. Give it one path a line.")
    if not results.read:
        raise tams.InputError("None of the images could be read, so nothing was labelled.")
    if out is not None and out.is_file():
        print(out)


class _Results:
    """Predictions on their way out: counted, with failures named and doubtful labels withheld."""

    def __init__(self, predictions: Iterator["Prediction"], min_confidence: float) -> None:
        self.predictions, self.min_confidence = predictions, min_confidence
        self.given = self.read = 0

    def __iter__(self) -> Iterator["Prediction"]:
        from tams.runtime.console import say

        for prediction in self.predictions:
            self.given += 1
            self.read += prediction.error is None
            if prediction.error is not None:
                say(f"No label for {prediction.path}: {prediction.error}")
            is_doubtful = (prediction.confidence or 0) < self.min_confidence
            yield replace(prediction, label=None) if is_doubtful else prediction


def _paths_from_stdin() -> Iterator[list[str]]:
    """The lines that have arrived: a batch when they come fast, and no wait for more when they do not."""
    stdin: Any = sys.stdin.buffer
    rest = b""
    while arrived := stdin.read1(LONGEST_LINE) or (rest and b"\n"):
        *lines, rest = (rest + arrived).split(b"\n")
        if b"\0" in arrived or len(rest) > LONGEST_LINE:
            raise tams.InputError("Standard input has to be text with one path a line, and not an image.")
        yield [os.fsdecode(line).removeprefix("\ufeff").removesuffix("\r") for line in lines if line.strip()]
