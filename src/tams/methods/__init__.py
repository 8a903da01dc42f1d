"""Methods: which terms, with which weights. Importing a method's file registers it."""

from tams.methods import (  # noqa: F401
    alda,
    atdoc,
    bnm,
    cdan,
    cdtrans,
    dan,
    dann,
    dcan,
    ddc,
    jan,
    mcd,
    minent,
    shot,
    source_only,
    ssrt,
    swd,
    tams,
    tvt,
)
from tams.methods.base import Method, Phase, Setup, UnsuitableBackbone, Update
from tams.methods.registry import METHODS, find_method, register

__all__ = ["METHODS", "Method", "Phase", "Setup", "UnsuitableBackbone", "Update", "find_method", "register"]
