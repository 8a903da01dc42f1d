"""Stopping and going on, and who may use a run folder."""

import json
import shutil
import signal

import pytest
from children import context, in_child, run_command
from jobs import PAPER, WARM, assert_same_run, before_step, stopped_after
from toys import flags, save_tiny_resnet

from tams.training.loop import Trainer


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("steps", [1, 4])
def test_a_signal_finishes_the_step_and_saves_it(adapt, out, unbroken, number, steps):
    handler = signal.getsignal(number)
    with stopped_after(steps, number):
        status, _, messages = adapt()
    assert status == 130 and f"Stopped at step {steps}" in messages and "--resume" in messages
    assert signal.getsignal(number) is handler
    status, _, messages = adapt("--resume")
    assert status == 0 and f"Resuming at step {steps} of 4" in messages
    assert_same_run(out, unbroken)


def test_a_second_ctrl_c_stops_at_once(adapt, out, unbroken):
    with before_step(1, lambda _: [signal.raise_signal(signal.SIGINT) for _ in range(2)]):
        assert adapt()[0] == 130
    assert not (out / "checkpoint").exists()
    assert adapt("--resume")[0] == 0
    assert_same_run(out, unbroken)


def test_a_resnet_resumes_with_its_batch_statistics(adapt, out, tmp_path):
    resnet = {"backbone": save_tiny_resnet(tmp_path / "resnet"), "patch_weight": 0, "reconstruction_weight": 0}
    assert adapt(out=tmp_path / "unbroken", **WARM | resnet)[0] == 0
    with stopped_after(1):
        assert adapt(**WARM | resnet)[0] == 130
    assert adapt("--resume", **WARM | resnet)[0] == 0
    assert_same_run(out, tmp_path / "unbroken")


def test_the_settings_need_not_be_repeated(command, interrupted, source, target, unbroken):
    assert command("adapt", source, target, "--out", interrupted, "--resume")[0] == 0
    assert_same_run(interrupted, unbroken)


def test_the_same_command_resumes_when_it_left_choices_to_the_run(adapt):
    with stopped_after(1):
        assert adapt(precision="auto", image_size=33)[0] == 130
    assert adapt("--resume", precision="auto", image_size=33)[0] == 0


def test_half_written_files_are_cleared_away(adapt, interrupted):
    (interrupted / "model").mkdir()
    leftovers = [interrupted / ".run.json.0123.partial", interrupted / "model" / ".tmpAb12Cd"]
    for file in leftovers:
        file.touch()
    assert adapt("--resume")[0] == 0
    assert not any(file.exists() for file in leftovers)


def test_how_it_runs_may_change(adapt, interrupted):
    assert adapt("--resume", splits=2, checkpoint_every="1h")[0] == 0


@pytest.mark.parametrize("content", ["", "steps: 9\n", "\0"])
def test_an_edited_config_file_cannot_change_a_run_halfway(adapt, interrupted, unbroken, content):
    (interrupted / "config.yaml").write_text(content)
    assert adapt("--resume")[0] == 0
    assert_same_run(interrupted, unbroken)


def test_changed_settings_are_refused_and_named(adapt, interrupted):
    before = contents(interrupted)
    status, _, messages = adapt("--resume", steps=9, seed=1)
    assert status == 2 and "steps was 4 and is now 9" in messages and "seed was 0 and is now 1" in messages
    assert contents(interrupted) == before


def test_changed_data_is_refused_and_named(adapt, interrupted, source, target, tmp_path):
    relabelled, smaller = (shutil.copytree(folder, tmp_path / folder.name) for folder in (source, target))
    (relabelled / "red" / "0.png").rename(relabelled / "blue" / "moved.png")
    (smaller / "red" / "0.png").unlink()
    before = contents(interrupted)
    for domains, cause in [
        ((relabelled, target), "the source has changed; some images or labels differ"),
        ((source, smaller), "the target has changed; it had 24 images and now has 23"),
    ]:
        status, _, messages = adapt("--resume", domains=domains)
        assert status == 2 and cause in messages
    assert contents(interrupted) == before


def test_moved_data_is_the_same_data(adapt, interrupted, source, target, tmp_path):
    moved = [shutil.copytree(folder, tmp_path / folder.name) for folder in (source, target)]
    assert adapt("--resume", domains=moved)[0] == 0


def test_an_existing_run_is_never_overwritten(adapt, interrupted, monkeypatch):
    for _ in ("unfinished", "finished"):
        before = contents(interrupted)
        status, _, messages = adapt()
        assert status == 2 and "already holds a run" in messages
        assert contents(interrupted) == before
        assert adapt("--resume")[0] == 0
    monkeypatch.delattr(Trainer, "run")
    assert adapt("--resume")[0] == 0
    assert contents(interrupted) == before


def test_resuming_runs_no_code_that_the_folder_names(command, interrupted, source, target, tmp_path):
    (code := tmp_path / "method.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    record = json.loads((interrupted / "run.json").read_text())
    record["decided"]["method"] = f"{code}:mine"
    (interrupted / "run.json").write_text(json.dumps(record))
    status, _, messages = command("adapt", source, target, "--out", interrupted, "--resume")
    assert status == 2 and "Pass --method" in messages and not (tmp_path / "ran").exists()


def test_two_processes_cannot_share_a_run(adapt, out, source, target, tiny, unbroken):
    words = ["adapt", str(source), str(target), "--out", str(out), "--resume", *flags(tiny | PAPER)]
    statuses = []
    with before_step(1, lambda _: statuses.append(in_child(run_command, words, out.parent / "cache"))):
        assert adapt()[0] == 0
    assert statuses == [2]
    assert_same_run(out, unbroken)


def test_two_runs_at_once_can_share_the_cache(source, target, tiny, tmp_path, unbroken):
    runs = [tmp_path / "a", tmp_path / "b"]
    commands = [["adapt", str(source), str(target), "--out", str(run), *flags(tiny | PAPER)] for run in runs]
    children = [context.Process(target=run_command, args=(words, tmp_path / "cache")) for words in commands]
    for child in children:
        child.start()
    for child, run in zip(children, runs, strict=True):
        child.join(300)
        assert child.exitcode == 0
        assert_same_run(run, unbroken)
