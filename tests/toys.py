"""Tiny models and images for tests."""

import numpy as np
import timm
import torch
from PIL import Image
from timm.models._hub import save_for_hf

CLASSES = {"blue": (40, 60, 220), "green": (40, 200, 60), "red": (220, 50, 40)}
TINY = {"image_size": 32, "steps": 4, "batch_size": 4, "device": "cpu", "precision": "float32", "report": False}
TINY_VIT = {"img_size": 32, "patch_size": 8, "embed_dim": 32, "depth": 2, "num_heads": 2}


def tiny_model(name="vit_tiny_patch16_224", classes=3, **changes):
    """Random weights, large enough that every part of the model matters to its output."""
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=classes, **TINY_VIT | changes)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model.eval()


def save_tiny_backbone(folder, name="vit_tiny_patch16_224"):
    save_for_hf(tiny_model(name), folder, model_args=TINY_VIT, safe_serialization=True)
    return folder


def save_tiny_resnet(folder):
    torch.manual_seed(0)
    arguments = {"channels": (8, 8, 16, 32)}
    model = timm.create_model("resnet10t", num_classes=3, **arguments)
    save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
    return folder


def make_image(colour, rng, shifted=False):
    """A coloured square on grey noise. The shifted domain is darker."""
    pixels = rng.normal(128, 20, (40, 40, 3))
    top, left = rng.integers(0, 12, 2)
    pixels[top : top + 28, left : left + 28] = rng.normal(colour, 15, (28, 28, 3))
    return Image.fromarray((pixels * (0.88 if shifted else 1)).clip(0, 255).astype(np.uint8))


def make_domain(folder, per_class, shifted=False, classes=CLASSES, seed=0):
    rng = np.random.default_rng([seed, shifted])
    for name, colour in classes.items():
        (folder / name).mkdir(parents=True)
        for index in range(per_class):
            make_image(colour, rng, shifted).save(folder / name / f"{index}.png")
    return folder


def flags(settings):
    """Keywords as the command's flags."""
    words = []
    for name, value in settings.items():
        flag = name.replace("_", "-")
        words += [f"--{'' if value else 'no-'}{flag}"] if isinstance(value, bool) else [f"--{flag}", str(value)]
    return words
