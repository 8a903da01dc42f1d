"""The main job, end to end."""

import tams


def test_a_run_predicts_its_target(run, target):
    assert tams.evaluate(run, target).accuracy > 0.8


def test_resnet(tmp_path, source, target, tiny):
    from toys import save_tiny_resnet

    run = tams.adapt(source, target, out=tmp_path / "run", **tiny | {"backbone": save_tiny_resnet(tmp_path / "b")})
    assert tams.evaluate(run, target).images == 24
