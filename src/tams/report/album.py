"""The images that a report shows. They are kept in the run, so it can be reported on after they have gone."""

import io
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

import numpy as np
import torch
from PIL import Image

from tams.data import ImageSet, UnreadableImage, decode
from tams.data.decoding import checked_digest
from tams.data.threads import in_threads
from tams.report.pictures import as_jpeg
from tams.runs.run import Run
from tams.runtime.errors import InputError
from tams.runtime.tensor_files import load_tensors, save_tensors

Side = Literal["source", "target"]


class Album:
    """`source` and `target` are the sets that the run has just read. Without them, its paths are tried."""

    def __init__(self, run: Run, source: ImageSet | None = None, target: ImageSet | None = None) -> None:
        self.evidence, self.sets = run.evidence, {"source": source, "target": target}
        self.run = run
        self.path = run.path / "evidence" / "album.safetensors"
        self.kept: dict[str, torch.Tensor] = {}
        with suppress(InputError):  # a missing or damaged album is made again
            self.kept = {name: jpeg.clone() for name, jpeg in load_tensors(self.path).items()}

    def jpegs(self, side: Side, rows: Iterable[int], size: int) -> dict[int, bytes]:
        """Those of `rows` that can still be had."""
        names = {row: f"{side}.{row}.{size}" for row in rows}
        missing = [row for row, name in names.items() if name not in self.kept]
        for row, jpeg in zip(missing, in_threads(lambda row: self._read(side, row, size), missing), strict=True):
            if jpeg is not None:
                self.kept[names[row]] = torch.frombuffer(bytearray(jpeg), dtype=torch.uint8)
        return {row: self.kept[name].numpy().tobytes() for row, name in names.items() if name in self.kept}

    def pixels(self, side: Side, rows: Iterable[int], size: int) -> dict[int, np.ndarray]:
        return {row: np.array(Image.open(io.BytesIO(jpeg))) for row, jpeg in self.jpegs(side, rows, size).items()}

    def save(self) -> None:
        save_tensors(self.path, self.kept)

    def _read(self, side: Side, row: int, size: int) -> bytes | None:
        paths = self.evidence.source_paths if side == "source" else self.evidence.target_paths
        with suppress(UnreadableImage):
            if (images := self.sets[side]) is not None:
                return as_jpeg(images.read(row, size)) if row < len(images) else None
            path, intensity = paths[row] if row < len(paths) else None, self.run.model.intensity
            if path and side == "source":
                return as_jpeg(decode(path, size, self.evidence.source_scale(row, intensity)))
            # Another image may have taken a target image's name, and must not get its label.
            if path and checked_digest(path) == self.evidence.target_digests[row]:
                return as_jpeg(decode(path, size, intensity))
        return None
