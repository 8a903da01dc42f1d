"""Results as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


@dataclass
class Table:
    title: str
    note: str
    columns: Sequence[str]
    rows: list[Sequence[str | float]] = field(default_factory=list)

    def add(self, *cells: str | float) -> None:
        self.rows.append(cells)

    def __str__(self) -> str:
        lines = map(_line, [self.columns, ["---"] * len(self.columns), *self.rows])
        return f"## {self.title}\n\n{self.note}\n\n" + "".join(lines)


def ratio(value: float) -> str:
    return f"{value:.2f}×"


def _line(cells: Iterable[str | float]) -> str:
    texts = (cell if isinstance(cell, str) else f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}" for cell in cells)
    return f"| {' | '.join(texts)} |\n"
