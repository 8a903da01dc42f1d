"""Starting and ending sooner. On a few images, most of a command's time goes to importing torch and timm."""

import gc
import sys
from importlib import import_module

_PREDICTING = "tams.inference.classifier"
# Commands that are over in seconds, and where their work begins.
WORK = {"predict": _PREDICTING, "check": _PREDICTING, "evaluate": _PREDICTING, "refine": "tams.refinement.job"}


def import_work(command: str) -> None:
    """Imports make a million lasting objects. The collector would search them again and again, and at exit."""
    if command not in WORK or WORK[command] in sys.modules or not gc.isenabled():
        return
    gc.disable()
    try:
        import_module(WORK[command])
        gc.freeze()
    finally:
        gc.enable()
