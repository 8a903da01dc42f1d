import shutil

import pytest

import tams


@pytest.fixture
def own_run(run, tmp_path):
    """A copy of the shared run, free to be written to."""
    return tams.Run(shutil.copytree(run, tmp_path / "run"))
