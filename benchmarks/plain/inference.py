"""A plain timm loop. As a command: python -m benchmarks.plain.inference MODEL DEVICE OUT.csv FILE_OR_FOLDER"""

import csv
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

WORKERS, BATCH = 2, 32


class Files(Dataset):
    def __init__(self, paths: Sequence[Path], transform: Callable[[Image.Image], Any]) -> None:
        self.paths, self.transform = paths, transform

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.transform(Image.open(self.paths[index]).convert("RGB")), index


def load(folder: Path, device: torch.device) -> Any:
    return timm.create_model(f"local-dir:{folder}", pretrained=True).eval().to(device)


def loader(model: Any, paths: Sequence[Path]) -> DataLoader:
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    # Nobody starts workers for one image.
    return DataLoader(Files(paths, transform), BATCH, num_workers=WORKERS if len(paths) > 1 else 0)


@torch.inference_mode()
def embed(model: Any, paths: Sequence[Path]) -> Tensor:
    batches = (images.to(model.head.weight.device) for images, _ in loader(model, paths))
    return torch.cat([model.forward_head(model.forward_features(images), pre_logits=True) for images in batches])


@torch.inference_mode()
def predict(model: Any, paths: Sequence[Path]) -> list[tuple[Path, int, float]]:
    best = model.head(embed(model, paths)).softmax(1).max(1)
    return list(zip(paths, best.indices.tolist(), best.values.tolist(), strict=True))


if __name__ == "__main__":
    folder, device, out, images = sys.argv[1:]
    paths = sorted(Path(images).rglob("*.jpg")) if Path(images).is_dir() else [Path(images)]
    with Path(out).open("w", newline="") as file:
        csv.writer(file).writerows(predict(load(Path(folder), torch.device(device)), paths))
