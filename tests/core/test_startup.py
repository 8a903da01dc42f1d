"""A short command's imports are kept from the garbage collector."""

import gc
import sys

from tams.cli import startup


def test_imports_run_uncollected_and_are_then_set_aside(command, run, target, tmp_path, monkeypatch, request):
    (tmp_path / "heavy.py").write_text("import gc\nwas_collected = gc.isenabled()\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(startup.WORK, "predict", "heavy")
    request.addfinalizer(gc.unfreeze)
    frozen = gc.get_freeze_count()
    assert command("predict", run.path, target)[0] == 0
    assert not sys.modules.pop("heavy").was_collected
    assert gc.isenabled() and gc.get_freeze_count() > frozen
