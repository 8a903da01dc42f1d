"""Messages and progress bars, all on standard error."""

import os
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")

# Markup is off because messages quote users' file and class names. Under torchrun one process speaks.
console = Console(
    stderr=True, markup=False, highlight=False, emoji=False, quiet=os.environ.get("RANK", "0") != "0"
)


def say(message: str) -> None:
    console.print(message, soft_wrap=True)


def track(items: Iterable[T], description: str, total: int, completed: int = 0) -> Iterator[T]:
    """Yield `items` under a progress bar that shows the time remaining. A log gets one line at the start."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not (console.is_terminal or console.is_jupyter)
    if hidden and total - completed > 1:
        say(f"{description} ...")
    with Progress(*columns, console=console, transient=True, disable=hidden, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, completed=completed, description=description)
