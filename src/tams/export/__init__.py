"""Models for services that do not have tams: a timm folder, or an ONNX file."""
