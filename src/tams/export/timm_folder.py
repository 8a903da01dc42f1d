"""A folder that stock timm loads, and that the Hugging Face Hub shows with a model card."""

import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import timm
import torch
import yaml
from PIL import Image

from tams.data.unknown import unknown_position
from tams.models.folder import CONFIG, WEIGHTS, SavedModel
from tams.models.transformer import Transformer
from tams.runtime.errors import InputError
from tams.runtime.files import write_text
from tams.runtime.intensity import Scale

CARD = """\
---
{header}---

# Image classifier for {count} classes

A `{architecture}` that `tams` adapted to a new domain without labels.
{scope}

## Use

```python
{imports}import timm
import torch
from PIL import Image, ImageOps

model = timm.create_model("local-dir:FOLDER", pretrained=True).eval()  # from the Hub: "hf-hub:OWNER/NAME"
transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
{reading}
with torch.no_grad():
    probabilities = model(transform(image)[None]).softmax(1)[0]
print(model.pretrained_cfg["label_names"][probabilities.argmax()], probabilities.max().item())
```

The transform resizes the whole image to {size} × {size} pixels, bicubically and without cropping.
Put transparent images on white first. {depth}

## Classes

In the order of the outputs:

```json
{classes}
```
"""

READING = 'image = ImageOps.exif_transpose(Image.open("photo.jpg")).convert("RGB")'
SCALED_READING = """\
black, white = {black!r}, {white!r}  # also in config.json, as intensity_range
samples = np.asarray(ImageOps.exif_transpose(Image.open("frame.tif")), np.float64)
levels = np.nan_to_num((samples.clip(black, white) - black) * (255 / (white - black)))
image = Image.fromarray(levels.round().astype(np.uint8)).convert("RGB")"""
# Licences of timm's weights that the Hub knows by name. It rejects a card with a name that it does not know.
HUB_LICENCES = frozenset(
    {
        "apache-2.0",
        "mit",
        "bsd-3-clause",
        "cc-by-4.0",
        "cc-by-nc-4.0",
        "apple-ascl",
        "apple-amlr",
        "gemma",
        "unknown",
    }
)


def write(saved: SavedModel, model_folder: Path, out: Path) -> None:
    """`tams.json` stays behind: it holds digests of the user's images."""
    if isinstance(saved.network, Transformer) and saved.network.gated:
        raise InputError(
            "This model was trained with --attention gated: its last block weighs patches with a discriminator "
            "that timm does not have, so timm would predict differently. Use --format onnx."
        )
    out.mkdir()
    for name in (CONFIG, WEIGHTS):
        shutil.copyfile(model_folder / name, out / name)
    write_text(out / "README.md", _model_card(saved))


@torch.no_grad()
def probabilities(folder: Path, images: Sequence[Image.Image]) -> np.ndarray:
    """What a service gets by following the model card."""
    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    return torch.cat([model(transform(image)[None]).softmax(1) for image in images]).numpy()


def _model_card(saved: SavedModel) -> str:
    config = saved.network.model.pretrained_cfg
    header = {"library_name": "timm", "pipeline_tag": "image-classification", "tags": ["domain-adaptation"]}
    if licence := re.sub(r"[^a-z0-9.]+", "-", str(config.get("license") or "").lower()):  # the backbone's
        header |= (
            {"license": licence} if licence in HUB_LICENCES else {"license": "other", "license_name": licence}
        )
    scale = saved.intensity if isinstance(saved.intensity, Scale) else None
    return CARD.format(
        imports="import numpy as np\n" if scale else "",
        reading=SCALED_READING.format(**scale._asdict()) if scale else READING,
        depth="An 8-bit image needs no scaling. Read 16-bit colour with tifffile: Pillow drops its low bits."
        if scale
        else "Scale 16-bit images to 8 bits.",
        header=yaml.safe_dump(header),
        scope="It knows only the classes below, and gives one of them to any image."
        if (position := unknown_position(saved.classes)) is None
        else f"Its answer `{saved.classes[position]}` is for an image of none of the other classes below.",
        count=len(saved.classes),
        architecture=config["architecture"],
        size=saved.network.image_size,
        classes=json.dumps(saved.classes, indent=1, ensure_ascii=False),
    )
