"""Adapt an image classifier to a new domain without labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tams.api import adapt, check, evaluate, export_model, load, refine
from tams.runtime.errors import InputError, TamsError

if TYPE_CHECKING:
    from tams.config.settings import Settings
    from tams.data import inspect
    from tams.features.arrays import adapt_features
    from tams.inference.checking import Check
    from tams.inference.classifier import Classifier, Prediction
    from tams.runs.run import Run
    from tams.runtime import processes

__all__ = [
    "Check",
    "Classifier",
    "InputError",
    "Prediction",
    "Run",
    "Settings",
    "TamsError",
    "adapt",
    "adapt_features",
    "check",
    "evaluate",
    "export_model",
    "inspect",
    "load",
    "processes",
    "refine",
]

# Imported on first use, which keeps `tams --help` quick.
_HOMES = {
    "Check": "inference.checking",
    "Classifier": "inference.classifier",
    "Prediction": "inference.classifier",
    "Run": "runs.run",
    "Settings": "config.settings",
    "adapt_features": "features.arrays",
    "inspect": "data",
}


def __getattr__(name: str) -> Any:
    if name == "processes":
        return import_module("tams.runtime.processes")
    if name not in _HOMES:
        raise AttributeError(f"module 'tams' has no attribute {name!r}")
    return getattr(import_module(f"tams.{_HOMES[name]}"), name)
