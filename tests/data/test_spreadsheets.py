import csv

import pytest

from tams.data import write_csv
from tams.data.spreadsheets import original_text


def written(tmp_path, cell):
    write_csv(tmp_path / "out.csv", ["path", "label"], [[cell, "x"]])
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        (row,) = csv.DictReader(file)
    return row["path"]


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", "\r=1", " =1", "'=1"])
def test_formulas_stay_text(tmp_path, cell):
    assert written(tmp_path, cell) == "'" + cell
    assert original_text("'" + cell) == cell


@pytest.mark.parametrize("cell", ["a-b/c=d.jpg", 'café, "noir"', "'tis", "-1", "-0.5", -0.5, 3, ""])
def test_ordinary_cells_are_unchanged(tmp_path, cell):
    assert written(tmp_path, cell) == str(cell)


def test_a_name_that_is_not_utf_8_reads_back(tmp_path):
    assert original_text(written(tmp_path, "caf\udce9.jpg")) == "caf\udce9.jpg"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    written(tmp_path, "old")
    with pytest.raises(ZeroDivisionError):
        write_csv(tmp_path / "out.csv", ["path"], ([1 / n] for n in (1, 0)))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["path,label\nold,x\n"]
