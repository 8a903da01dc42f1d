"""A saved model at work: labels, probabilities and embeddings for new images."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tams.data import Domain, ImageRef, LabelledSet, UnreadableImage, read_labelled, write_csv
from tams.data.names import some
from tams.data.streams import Images, ready_together
from tams.data.unknown import UNKNOWN, others_as_unknown
from tams.features.drift import DriftDetector
from tams.features.linear import Head
from tams.inference.checking import Check, check_images, detector_for
from tams.inference.prediction_files import Columns, Prediction
from tams.inference.scores import Scores, score
from tams.models.folder import SavedModel, load_model, short_digest
from tams.models.inference import batch_size, features_of, probabilities_of
from tams.runtime.console import say, track
from tams.runtime.errors import InputError
from tams.runtime.hardware import Hardware
from tams.runtime.prefetch import prefetched


class Classifier:
    """What `tams.load` returns. Images may be files, folders, lists, PIL images, arrays or data sets."""

    def __init__(self, saved: SavedModel, hardware: Hardware) -> None:
        self.network = saved.network.to(hardware.device).eval()
        self.classes = saved.classes
        self.labelled_digests = saved.labelled_digests
        self.source_digests = saved.source_digests
        self.intensity = saved.intensity
        self.reference = saved.reference
        self.hardware = hardware

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "auto", precision: str = "auto") -> "Classifier":
        hardware = Hardware.choose(device, precision)
        return cls(load_model(path), hardware)

    def predict(self, *images: Images) -> list[Prediction]:
        """One prediction for each image, in the order given."""
        return list(self.stream(*images))

    def stream(self, *images: Images, progress: bool = True) -> Iterator[Prediction]:
        """`predict`, one result at a time. A generator's item, an image or a list, is answered before the next."""
        for refs, pixels, errors in self._batches(ready_together(images), progress):
            for ref, row, error in zip(refs, self._probabilities(pixels).tolist(), errors, strict=True):
                if error is None:
                    by_class = dict(zip(self.classes, row, strict=True))
                    yield Prediction(ref.name, self.classes[row.index(max(row))], max(row), by_class)
                else:
                    yield Prediction(ref.name, None, None, error=error.reason)

    def probabilities(self, *images: Images) -> np.ndarray:
        """(images, classes), calibrated for the run's target. An unreadable image is an error."""
        return torch.cat(
            [self._probabilities(pixels) for pixels in self._readable(ready_together(images))]
        ).numpy()

    def embed(self, *images: Images) -> np.ndarray:
        """(images, width): the features that the head reads. An unreadable image is an error."""
        batches = self._readable(ready_together(images))
        return torch.cat([features_of(self.network, pixels, self.hardware) for pixels in batches]).numpy()

    def evaluate(self, labelled: Domain) -> Scores:
        """Score against true labels, leaving out images whose labels the model was given."""
        data, others = others_as_unknown(read_labelled(labelled), self.classes)
        data = data.rescaled(lambda _: self.intensity)
        if others:
            say(f"Scored as {UNKNOWN}, since the model has no such class: {some(others)}.")
        for note in data.images.notes + [f"Skipped {file.path}: {file.reason}" for file in data.images.skipped]:
            say(note)
        unseen = self.unseen(data)
        if left_out := len(data) - len(unseen):
            say(f"Left out {left_out} images that the model was given as --labelled-target.")
        if own := sum(short_digest(digest) in self.source_digests for digest in unseen.images.digests):
            say(
                f"{own:,} of these {len(unseen):,} images are in the source that the model was trained on, "
                "so the score flatters it. Evaluate on labelled target images."
            )
        best = torch.cat([self._probabilities(pixels) for pixels in self._readable([unseen.images.refs])]).max(1)
        return score(best.indices.numpy(), best.values.numpy(), unseen.labels, self.classes)

    def check(self, *images: Images) -> Check:
        """Whether these images have drifted from the run's target. Unreadable ones are skipped."""
        embed = partial(features_of, self.network, hardware=self.hardware)
        return check_images(self._detector, self.classes, self._batches(ready_together(images)), embed)

    def unseen(self, data: LabelledSet) -> LabelledSet:
        """The images whose labels the model was not given, which alone may be scored."""
        rows = [row for row, digest in enumerate(data.images.digests) if digest not in self.labelled_digests]
        if not rows:
            raise InputError("The model was trained on every one of these images, through --labelled-target.")
        return data.subset(rows)

    @cached_property
    def _detector(self) -> DriftDetector:
        return detector_for(self.reference, Head.of(self.network.head))

    def _probabilities(self, pixels: np.ndarray) -> Tensor:
        features = features_of(self.network, pixels, self.hardware)
        return probabilities_of(self.network, features, pixels.__getitem__, self.hardware)

    def _readable(self, groups: Iterable[Sequence[ImageRef]]) -> Iterator[np.ndarray]:
        pixels = None
        for _, pixels, errors in self._batches(groups):
            if failure := next(filter(None, errors), None):
                raise failure
            yield pixels
        if pixels is None:
            raise InputError("No images were given.")

    def _batches(
        self, groups: Iterable[Sequence[ImageRef]], progress: bool = True
    ) -> Iterator[tuple[Sequence[ImageRef], np.ndarray, Sequence[UnreadableImage | None]]]:
        side, size = self.network.image_size, batch_size(self.network, self.hardware)

        def read(ref: ImageRef) -> tuple[np.ndarray, UnreadableImage | None]:
            try:
                return ref.scaled(self.intensity).read(side), None
            except UnreadableImage as error:
                return np.zeros((side, side, 3), np.uint8), error

        for refs in groups:
            decoded = prefetched(read, refs, ahead=2 * size, threads=min(os.cpu_count() or 1, 16))
            starts = range(0, len(refs), size)
            for start in track(starts, "Predicting", len(starts)) if progress and len(starts) > 1 else starts:
                batch = refs[start : start + size]
                pixels, errors = zip(*(next(decoded) for _ in batch), strict=True)
                yield batch, np.stack(pixels), errors


def write_predictions(path: Path, predictions: Sequence[Prediction]) -> None:
    """A run's own `predictions.csv`."""
    write_csv(path, Columns().header(), map(Columns().row, predictions))


def by_path(prediction: Prediction) -> tuple[int, str]:
    """The order of a run's predictions. Images given in memory are named #0, #1, ... and stay in that order."""
    return len(prediction.path) * prediction.path.startswith("#"), prediction.path
