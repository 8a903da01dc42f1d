"""Adapt an image classifier to a new domain without labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tams.api import adapt, evaluate, export_model, load
from tams.errors import InputError, TamsError

if TYPE_CHECKING:
    from tams.classifier import Classifier, Prediction
    from tams.config import Settings
    from tams.data import inspect
    from tams.run import Run

__all__ = [
    "Classifier",
    "InputError",
    "Prediction",
    "Run",
    "Settings",
    "TamsError",
    "adapt",
    "evaluate",
    "export_model",
    "inspect",
    "load",
]

# Imported on first use, which keeps `tams --help` quick.
_HOMES = {
    "Classifier": "classifier",
    "Prediction": "classifier",
    "Run": "run",
    "Settings": "config",
    "inspect": "data",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tams' has no attribute {name!r}")
    return getattr(import_module(f"tams.{_HOMES[name]}"), name)
