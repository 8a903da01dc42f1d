"""`refine --steps` and the report read 16-bit images on the scales that the run read them on."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

import tams
from tams.pipeline import job
from tams.report.album import Album


def frames(folder, offset, gain):
    rng = np.random.default_rng([offset, gain])
    for name, level in {"cold": 0, "warm": 700}.items():
        (folder / name).mkdir(parents=True)
        for index in range(6):
            samples = offset + gain * (level + rng.integers(0, 300, (32, 32)))
            Image.fromarray(samples.astype(np.uint16)).save(folder / name / f"{index}.png")
    return folder


@pytest.fixture
def scales(monkeypatch):
    """For each job, the scale of each image that it read."""
    jobs, make_splits = [], job.make_splits

    def spy(inputs, settings):
        jobs.append({ref.absolute_path: ref.intensity for ref in inputs.source.images.refs + inputs.target.refs})
        return make_splits(inputs, settings)

    monkeypatch.setattr(job, "make_splits", spy)
    return jobs


def test_each_source_keeps_its_scale(tmp_path, tiny, filled, scales):
    # One shares the target's scale; one lies within it but is from another sensor; one lies far outside.
    sources = [frames(tmp_path / str(gain), at, gain) for at, gain in ((20_500, 5), (21_000, 1), (50_000, 2))]
    run = tams.adapt(*sources, frames(tmp_path / "target", 20_000, 5), out=tmp_path / "run", **tiny | {"steps": 0})
    new = tams.refine(run, filled(run, 3), out=tmp_path / "new", steps=1, report=False)
    first, again = scales
    assert len(set(again.values())) == 3
    assert again.items() <= first.items()

    row = next(row for row, path in enumerate(new.evidence.source_paths) if str(sources[0]) in path)
    features = torch.from_numpy(tams.load(new, "cpu", "float32").embed([new.evidence.source_paths[row]]))
    torch.testing.assert_close(features[0], new.evidence.source_after[row], atol=1e-4, rtol=0)


def test_a_run_that_recorded_no_scales_takes_its_models(tmp_path, tiny, filled, scales):
    domains = frames(tmp_path / "source", 20_100, 1), frames(tmp_path / "target", 20_000, 1)
    run = tams.adapt(*domains, out=tmp_path / "run", **tiny | {"steps": 0})
    lists = json.loads((file := run.path / "evidence" / "images.json").read_text())
    del lists["source_scales"]
    file.write_text(json.dumps(lists))
    tams.refine(run.path, filled(run, 3), out=tmp_path / "new", steps=1, report=False)
    assert set(scales[1].values()) == {run.model.intensity}


def test_a_later_report_shows_a_cold_source_image_darker_than_a_warm_one(tmp_path, tiny):
    domains = frames(tmp_path / "source", 50_000, 2), frames(tmp_path / "target", 20_000, 1)
    run = tams.adapt(*domains, out=tmp_path / "run", **tiny | {"steps": 0})
    rows = [run.evidence.source_labels.tolist().index(label) for label in (0, 1)]
    cold, warm = Album(run).pixels("source", rows, 32).values()
    assert cold.mean() < 60 and warm.mean() > 190
