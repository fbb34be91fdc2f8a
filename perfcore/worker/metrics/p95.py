"""The 95th percentile of the durations of single calls."""

from __future__ import annotations

from time import perf_counter

from ..cases import BuiltCase, SkipCase
from ..protocol import MetricValue
from .time import single_call

_WARM_UP_SECONDS = 0.01
_SECONDS = 0.15
# Calls are made in batches of 20, so that the slowest 5% is always a whole number of calls.
_BATCH = 20


def read(case: BuiltCase) -> MetricValue:
    if case.first.clocks:
        raise SkipCase("a whole program has no single calls. For p95, time a function: FILE:function")
    end = perf_counter() + _WARM_UP_SECONDS
    while perf_counter() < end:
        single_call(case)
    seconds: list[float] = []
    end = perf_counter() + _SECONDS
    while perf_counter() < end:
        seconds += [single_call(case) for _ in range(_BATCH)]
    return MetricValue(sorted(seconds)[-(len(seconds) // _BATCH)])
