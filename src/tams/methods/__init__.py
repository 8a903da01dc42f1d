"""Methods: which terms, with which weights. Importing a method's file registers it."""

from tams.methods import dann, source_only, tams
from tams.methods.base import Method, Phase, Setup, Update
from tams.methods.registry import METHODS, find_method, register

__all__ = [
    "METHODS",
    "Method",
    "Phase",
    "Setup",
    "Update",
    "dann",
    "find_method",
    "register",
    "source_only",
    "tams",
]
