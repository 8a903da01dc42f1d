"""Batches. Each depends on the seed and its step's number alone, so resuming needs no sampler state."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from tams.config.plan import Plan
from tams.models.inference import ReadPixels, to_images
from tams.models.masks import Mask, draw_masks
from tams.runtime import processes
from tams.runtime.hardware import to_device
from tams.runtime.prefetch import prefetched
from tams.terms import Batch, View
from tams.training.augment import draw_changes, strong_view, weak_view

SOURCE, TARGET = 0, 1


@dataclass(frozen=True)
class TrainingData:
    """Images by index. A source index appears in `source_epoch` as often as an epoch should show it."""

    read_source: ReadPixels
    source_labels: np.ndarray
    source_epoch: np.ndarray
    read_target: ReadPixels
    target_images: int


def reversal_strength(progress: float) -> float:
    """The released code's 2 / (1 + exp(-10 step / 10000)) - 1 over 5,000 steps, for a run of any length."""
    return 2 / (1 + math.exp(-5 * progress)) - 1


class Feed:
    def __init__(self, data: TrainingData, settings: Plan, grid: int, device: torch.device) -> None:
        self.data, self.settings, self.grid, self.device = data, settings, grid, device
        share = settings.batch_size // processes.count()
        # Every process draws for the whole batch and keeps its own rows.
        self.rows = slice(processes.rank() * share, (processes.rank() + 1) * share)

    def batches(self, steps: Iterable[int], views: set[View], progress: Callable[[int], float]) -> Iterator[Batch]:
        def prepare(step: int) -> list[Tensor]:
            schedule = torch.tensor([progress(step), reversal_strength(progress(step))])
            source = self._draw(step, SOURCE, wanted=View.SOURCE in views)
            target = self._draw(step, TARGET, wanted=bool(views - {View.SOURCE}))
            parts = [schedule, *source, *target]
            return [part.pin_memory() for part in parts] if self.device.type == "cuda" else parts

        for parts in prefetched(prepare, steps):
            yield self._augment(*(to_device(part, self.device) for part in parts))

    def _draw(self, step: int, domain: int, wanted: bool) -> list[Tensor]:
        """Pixels, labels or indices, augmentation and mask, on the host."""
        settings, data = self.settings, self.data
        rng = np.random.default_rng([settings.seed, domain, step])
        changes = draw_changes(rng, settings.batch_size, settings.flip, settings.colour)
        cell = settings.mask_cell // 16
        mask = draw_masks(rng, settings.batch_size, self.grid, settings.mask_ratio, settings.mask_strategy, cell)
        if not wanted:
            pixels, tags = np.zeros((0, 1, 1, 3), np.uint8), np.zeros(0, np.int64)
        elif domain == SOURCE:
            indices = data.source_epoch[self._positions(step, domain, len(data.source_epoch))]
            pixels, tags = data.read_source(indices), data.source_labels[indices]
        else:
            tags = self._positions(step, domain, data.target_images)
            pixels = data.read_target(tags)
        drawn = (part[self.rows].contiguous() for part in (changes, *mask))
        return [torch.from_numpy(pixels), torch.from_numpy(tags), *drawn]

    def _positions(self, step: int, domain: int, images: int) -> np.ndarray:
        """Shuffled epochs laid end to end: every batch is full, however few the images."""
        start, seed = step * self.settings.batch_size, self.settings.seed
        places = range(start, start + self.settings.batch_size)[self.rows]
        return np.array([_shuffled(seed, domain, place // images, images)[place % images] for place in places])

    def _augment(self, schedule: Tensor, *parts: Tensor) -> Batch:
        source, labels, source_changes, *source_mask = parts[:5]
        target, indices, target_changes, *target_mask = parts[5:]
        weak_target, strong_target = self._views(target, target_changes)
        return Batch(
            source=self._views(source, source_changes)[1],
            source_labels=labels,
            source_mask=Mask(*source_mask) if self.settings.mask_source else None,
            target=strong_target,
            weak_target=weak_target,
            target_indices=indices,
            target_mask=Mask(*target_mask),
            progress=schedule[0],
            reversal=schedule[1],
        )

    def _views(self, pixels: Tensor, changes: Tensor) -> tuple[Tensor, Tensor]:
        images = to_images(pixels, self.device)
        if len(images) == 0:
            return images, images
        weak = weak_view(images, changes)
        return weak, strong_view(weak, changes) if self.settings.colour else weak


@lru_cache(maxsize=8)
def _shuffled(seed: int, domain: int, epoch: int, images: int) -> np.ndarray:
    return np.random.default_rng([seed, 2 + domain, epoch]).permutation(images)
