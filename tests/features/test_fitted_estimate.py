"""The estimator's numbers are those that its script fits to the recorded runs."""

import numpy as np
import pytest
from toys import flags

from benchmarks import fit_estimate
from tams.cli import main
from tams.features.estimate import FITTED
from tams.features.verdict import verdict


def test_the_script_gives_the_numbers_in_use():
    fitted = fit_estimate.fit(fit_estimate.read_rows())
    assert (*fitted.coefficients, fitted.width) == pytest.approx((*FITTED.coefficients, FITTED.width), abs=0.011)


def test_on_the_recorded_runs_it_beats_any_constant_and_calls_no_bad_model_good():
    rows = fit_estimate.read_rows()
    truths, estimates = np.array([row.accuracy for row in rows]), [row.estimated(FITTED) for row in rows]
    error = np.abs([found.accuracy for found in estimates] - truths).mean()
    assert error < 0.85 * np.abs(truths - np.median(truths)).mean()
    assert all(
        verdict(low, high) != "good" or truth > 0.8
        for (_, low, high), truth in zip(estimates, truths, strict=True)
    )


def test_runs_are_collected_from_a_benchmarks_folder(tmp_path, source, target, tiny, monkeypatch):
    (root := tmp_path / "toys").mkdir()
    (root / "a").symlink_to(source)
    (root / "b").symlink_to(target)
    out = tmp_path / "out"
    assert main(["benchmark", "toys", str(root), "--out", str(out), "--tasks", "a:b", *flags(tiny)]) == 0
    monkeypatch.setattr(fit_estimate, "RUNS", tmp_path / "runs.csv")
    fit_estimate.collect([out])
    fit_estimate.collect([out])
    row, again = fit_estimate.read_rows()
    assert again == row
    assert row[:4] == ("toys", "a:b", "whole", 3) and row.accuracy > 0.8 and row.signals.support > 0.5
