"""The command, called in this process."""

import pytest
from jobs import PAPER, stopped_after
from toys import flags

from tams.cli import main


@pytest.fixture
def command(capsys):
    """Returns the exit status, standard output and standard error."""

    def call(*words):
        capsys.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def adapt(command, source, target, tiny, out):
    """`tams adapt` with the paper's preset, into `out`."""

    def call(*words, domains=(source, target), out=out, **changes):
        return command("adapt", *domains, "--out", out, *flags(tiny | PAPER | changes), *words)

    return call


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory, source, target, tiny):
    """What `adapt()` gives when nothing goes wrong."""
    folder = tmp_path_factory.mktemp("unbroken")
    assert main(["adapt", str(source), str(target), "--out", str(folder), *flags(tiny | PAPER)]) == 0
    return folder


@pytest.fixture
def interrupted(adapt, out):
    with stopped_after(2):
        assert adapt()[0] == 130
    return out
