import itertools

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Works in an empty folder, and writes a different small image to each path given."""
    folder = tmp_path / "a" / "b" / "work"  # deep enough that no list finds another test's files
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    seeds = itertools.count()

    def write(*paths):
        for path in paths:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            pixels = np.random.default_rng(next(seeds)).integers(0, 256, (8, 8, 3), np.uint8)
            Image.fromarray(pixels).save(folder / path, "PNG")

    return write


@pytest.fixture
def labels():
    """The class of each image in a labelled set, by the image's name."""
    return lambda data: {
        name.replace("\\", "/"): data.classes[label]
        for name, label in zip(data.images.names, data.labels, strict=True)
    }
