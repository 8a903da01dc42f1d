"""A tiny backbone and a tiny shift of domain, so that no test downloads anything."""

import os

import pytest
import torch
from toys import TINY, make_domain, save_tiny_backbone

import tams

# Tiny models only lose from threads; subprocesses inherit this.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
# Tests compare exact numbers, and expect the CPU's preset. `python -m benchmarks gpu` checks a GPU.
os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return str(save_tiny_backbone(tmp_path_factory.mktemp("backbone")))


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return make_domain(tmp_path_factory.mktemp("source"), per_class=12)


@pytest.fixture(scope="session")
def target(tmp_path_factory):
    """Class folders, so that it can be scored too."""
    return make_domain(tmp_path_factory.mktemp("target"), per_class=8, shifted=True)


@pytest.fixture(scope="session")
def tiny(backbone):
    """Keywords for a run that takes a fraction of a second."""
    return {"backbone": backbone, **TINY}


@pytest.fixture(scope="session")
def run(tmp_path_factory, source, target, tiny):
    """A finished run with all of TAMS's terms. Copy it before changing it."""
    out = tmp_path_factory.mktemp("runs") / "run"
    return tams.adapt(source, target, out=out, **tiny, preset="paper", head="adapted", lr=0.01)
