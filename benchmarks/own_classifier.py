"""Gains from one's own classifier: `python -m benchmarks.own_classifier OUT SOURCE:TARGET...`.

Both are folders of class folders, the target of at most 2,000 images. The classifier is an ImageNet ResNet-18,
briefly fine-tuned on the source with plain PyTorch.
"""

import argparse
from pathlib import Path

import timm
import torch
import torch.nn.functional as F
from sklearn.metrics import accuracy_score
from timm.models._hub import save_for_hf
from torchvision.transforms import v2

import tams
from tams.data import read_source, write_csv

NAME, SIZE, STEPS, BATCH = "resnet18.a1_in1k", 128, 80, 32
BACKBONE_RATE, HEAD_RATE = 5e-4, 1e-2
COLUMNS = ("ResNet-18", "`--init`", "`--teacher`, probabilities", "`--teacher`, labels", "`--keep-architecture`")
SETTINGS = {"precision": "float32", "report": False, "resume": True}


def train_resnet(source: Path, folder: Path) -> None:
    """Saves it as a timm folder."""
    data = read_source(source)
    torch.manual_seed(0)
    model = timm.create_model(NAME, pretrained=True, num_classes=len(data.classes))
    model = model.to(memory_format=torch.channels_last).train()
    crop = v2.RandomResizedCrop(SIZE, scale=(0.6, 1))
    normalise = v2.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    pixels = torch.from_numpy(data.images.batch(range(len(data)), SIZE)).permute(0, 3, 1, 2)
    *backbone, weight, bias = model.parameters()
    optimiser = torch.optim.AdamW([{"params": backbone}, {"params": [weight, bias]}], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [BACKBONE_RATE, HEAD_RATE], STEPS, pct_start=0.1)
    for rows in torch.randint(len(data), (STEPS, BATCH)):
        images = normalise(torch.stack([crop(image) for image in pixels[rows]]) / 255)
        with torch.autocast("cpu"):
            logits = model(images.contiguous(memory_format=torch.channels_last))
        optimiser.zero_grad()
        F.cross_entropy(logits.float(), torch.from_numpy(data.labels)[rows]).backward()
        optimiser.step()
        schedule.step()
    save_for_hf(
        model.to(memory_format=torch.contiguous_format),
        folder,
        model_config={"label_names": data.classes},
        data_config={"input_size": (3, SIZE, SIZE), "crop_pct": 1.0, "crop_mode": "squash"},
        safe_serialization=True,
    )


def scores(out: Path, source: Path, target: Path) -> list[float]:
    """The ResNet's accuracy, then a run's from the model, its probabilities and its labels, and with it kept."""
    if not (model := out / source.name).exists():
        train_resnet(source, model)
    task = out / f"{source.name}-{target.name}"
    runs = [tams.adapt(target, init=model, out=task / "init", **SETTINGS)]
    classes, names, before = runs[0].classes, runs[0].evidence.target_names, runs[0].evidence.probabilities_before
    rows = [[name, classes[p.argmax()], *p.tolist()] for name, p in zip(names, before, strict=True)]
    for kind, header in (("probabilities", ["path", "label", *classes]), ("labels", ["path", "label"])):
        write_csv(file := task / f"{kind}.csv", header, (row[: len(header)] for row in rows))
        runs.append(tams.adapt(target, teacher=file, out=task / kind, **SETTINGS))
    runs.append(tams.adapt(target, init=model, keep_architecture=True, out=task / "kept", **SETTINGS))
    truth = [Path(name).parent.name for name in names]
    said = [[row[1] for row in rows], *([run.classes[label] for label in run.evidence.labels] for run in runs)]
    return [100 * accuracy_score(truth, labels) for labels in said]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.own_classifier", description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the models and runs; finished ones are kept")
    parser.add_argument("tasks", nargs="+", metavar="SOURCE:TARGET")
    options = parser.parse_args()
    print(f"| Task | {' | '.join(COLUMNS)} |\n|---|" + "---:|" * len(COLUMNS))
    for source, target in (map(Path, task.split(":")) for task in options.tasks):
        found = " | ".join(f"{score:.1f}" for score in scores(options.out, source, target))
        print(f"| {source.name} → {target.name} | {found} |", flush=True)


if __name__ == "__main__":
    main()
