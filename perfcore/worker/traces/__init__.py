"""Reading what a framework itself records: its profiler's files, and its retracing."""

from __future__ import annotations

from typing import NamedTuple


class ProfilerSpan(NamedTuple):
    """A stretch of time, in seconds. It is an operator's, or else the runtime's around those."""

    start: float
    seconds: float
    name: str
    is_operator: bool
    # Of very many, only some are read. Each then stands for several.
    weight: int = 1
