"""Two processes learn what one learns from the joined batch."""

import os
import socket
import subprocess
import sys

import pytest
from jobs import RECIPES, predictions
from safetensors.torch import load_file
from torch.testing import assert_close
from toys import flags

import tams


def torchrun(*words):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port} -m tams"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    arguments = [sys.executable, *launch.split(), *map(str, words)]
    return subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("recipe", RECIPES)
def test_two_processes_equal_one(source, target, tiny, tmp_path, monkeypatch, recipe):
    # Without choosing, the weights that are compared are the trained ones.
    settings = tiny | RECIPES[recipe] | {"discriminator_dropout": 0, "threshold": 0.3, "choose": False}
    one = tams.adapt(source, target, out=tmp_path / "one", **settings)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty cache"))
    finished = torchrun("adapt", source, target, "--out", tmp_path / "two", *flags(settings))
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("predictions.csv") == finished.stderr.count("Target: ") == 1
    two = tams.Run(tmp_path / "two")
    assert two.summary["processes"] == 2

    for ours, theirs in zip(two.metrics, one.metrics, strict=True):
        # Each process counts the classes in its own rows.
        assert ours | {"diversity": 0} == pytest.approx(theirs | {"diversity": 0}, rel=1e-3, abs=1e-4)
    weights = [load_file(run.path / "model" / "model.safetensors") for run in (two, one)]
    # The head is scaled by the calibration, and is compared through the predictions.
    assert_close(*({k: v for k, v in w.items() if "head" not in k} for w in weights), rtol=0, atol=2e-5)
    for ours, theirs in zip(predictions(two), predictions(one), strict=True):
        assert float(ours.pop("confidence")) == pytest.approx(float(theirs.pop("confidence")), abs=1e-3)
        assert ours == theirs
    assert len({row["path"] for row in predictions(two)}) == len(predictions(two)) == 24
