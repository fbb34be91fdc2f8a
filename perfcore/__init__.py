"""Benchmarks two versions of some code or package, and says whether it got slower."""

# Measured environments import this file too: it must work on Python 3.7, and load host code only on demand.
from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from perfcore.analyses.bisect import bisect
    from perfcore.analyses.blame import blame
    from perfcore.analyses.compare import compare
    from perfcore.support.errors import PerfcoreError

__all__ = ["PerfcoreError", "bisect", "blame", "compare"]

_MODULES = {
    "PerfcoreError": "perfcore.support.errors",
    "bisect": "perfcore.analyses.bisect",
    "blame": "perfcore.analyses.blame",
    "compare": "perfcore.analyses.compare",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'perfcore' has no attribute {name!r}")
    if name != "PerfcoreError":
        importlib.import_module("perfcore.support.errors").require_posix()
    return getattr(importlib.import_module(_MODULES[name]), name)
