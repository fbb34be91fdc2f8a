"""Readers for what frameworks record about themselves: profiler files and retracing events."""

from __future__ import annotations

from typing import NamedTuple


class ProfilerSpan(NamedTuple):
    """A time interval from a framework's profiler, in seconds.

    It covers either an operator or the framework's runtime code around operators.
    """

    start: float
    seconds: float
    name: str
    is_operator: bool
    # The number of spans that this span represents, when a very large trace is subsampled.
    weight: int = 1
