"""A service that has never heard of tams: python consumer.py FORMAT MODEL IMAGE..."""

import json
import sys

import numpy as np
from PIL import Image

sys.modules["tams"] = None  # importing it now fails


def with_timm(folder, images):
    import timm
    import torch

    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    with torch.no_grad():
        return model.pretrained_cfg["label_names"], [model(transform(i)[None]).softmax(1)[0] for i in images]


def with_onnx(file, images):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    metadata = session.get_modelmeta().custom_metadata_map
    size = int(metadata["image_size"])
    resized = (np.float32(image.resize((size, size), Image.Resampling.BICUBIC)) for image in images)
    rows = [session.run(None, {"images": pixels.transpose(2, 0, 1)[None] / 255})[0][0] for pixels in resized]
    return json.loads(metadata["classes"]), rows


if __name__ == "__main__":
    kind, model, *paths = sys.argv[1:]
    run = {"timm": with_timm, "onnx": with_onnx}[kind]
    classes, rows = run(model, (Image.open(path).convert("RGB") for path in paths))
    print(json.dumps([dict(zip(classes, row.tolist(), strict=True)) for row in rows]))
