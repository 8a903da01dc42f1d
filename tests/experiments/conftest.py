import csv

import pytest
from toys import flags

from tams.cli import main


@pytest.fixture
def command(tiny, tmp_path):
    """Runs `tams WORDS --out tmp_path/out` on a tiny backbone, and returns the exit status."""
    settings = tiny | {"preset": "paper", "steps": 2, "head": "probe"}
    return lambda name, *words: main([name, *flags(settings), "--out", str(tmp_path / "out"), *map(str, words)])


@pytest.fixture
def rows(tmp_path):
    return lambda name: list(csv.DictReader((tmp_path / "out" / name).read_text(encoding="utf-8").splitlines()))
