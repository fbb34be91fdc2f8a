"""Prepares a built-in case: creates the function to time, checks its result and warms it up."""

from __future__ import annotations

import gc
import importlib
import math
import sys
from typing import Any, Callable

from perfcore.workloads.declaration import Case
from perfcore.workloads.stopwatch import now
from perfcore.workloads.task import Step, Task

_LEAST_CALLS = 3
# Warm-up ends when two consecutive calls are within a factor of _SETTLED. On a noisy machine that may never
# happen, so the number of calls and their total time are limited too.
_SETTLED = 1.25
_COMPILING = 3
_MOST_CALLS = 30
_MOST_SECONDS = 2.0


class Built:
    """A built-in case that is warmed up and ready to time.

    The results of its first call and its last warm-up call matched the reference implementation.
    """

    def __init__(self, case: Case, seed: int) -> None:
        task: Task = task_class(case)(case.size, seed)
        framework = case.mode.framework if task.starts_framework else None
        versions = framework and importlib.import_module(f"{__package__}.{case.mode.prefix}_versions")
        if versions:
            versions.start(case.mode.name)
        builder = _attribute(case, case.mode.builder)

        start = now()
        self.step: Step = task.start(builder)
        answer = self.step()
        first_call = now() - start

        task.check(answer)
        task.check_training()
        warm_call = first_call
        if task.needs_warm_up:
            answer, warm_call = _warm_up(self.step, case.mode.name.endswith("_eager"))
        error = task.check(answer)
        self._metrics: dict[str, Callable[[], float]] = {
            "first_call": lambda: first_call,
            "warm_call": lambda: warm_call,
            "error": lambda: error,
            "python_calls": lambda: _python_calls(self.step),
            **({"traces": lambda: versions.traces(self.step)} if versions else {}),
            **task.metrics(),
        }

    def measure(self, metric: str) -> float:
        """Return a metric's value, or NaN if this case has no such metric.

        An unknown name is not an error, because benchmarks from a later commit may ask for new metrics.
        """
        return self._metrics[metric]() if metric in self._metrics else math.nan


def task_class(case: Case) -> Any:
    return _attribute(case, f"task.{case.mode.task or case.operation.task}")


def _attribute(case: Case, dotted: str) -> Any:
    module, _, name = dotted.partition(".")
    return getattr(importlib.import_module(f"{__package__}.{case.workload}.{module}"), name)


def _warm_up(step: Step, is_eager: bool) -> tuple[Any, float]:
    """Call `step` repeatedly until any JIT compilation is over.

    Return the result and the duration of the last call.
    """
    seconds: list[float] = []
    while True:
        start = now()
        answer = step()
        seconds.append(now() - start)
        # Eager code has run all its operations in the first call. If the second call is long, more warm-up
        # would cost time and change nothing.
        if is_eager and seconds[0] > _MOST_SECONDS / 2:
            return answer, seconds[0]
        # Subtract 1 for the first call, which was made before the warm-up.
        if len(seconds) >= _LEAST_CALLS - 1:
            settled = max(seconds[-2:]) <= _SETTLED * min(seconds[-2:])
            # A call this much slower than the fastest was a compilation, and another may follow.
            compiling = seconds[-1] > _COMPILING * min(seconds)
            spent = sum(seconds[2:]) > _MOST_SECONDS
            if len(seconds) >= _MOST_CALLS or ((settled or spent) and not compiling):
                return answer, seconds[-1]


def _python_calls(step: Step) -> int:
    """Return the number of Python function calls in `step()`. Unlike a timing, it has no noise."""
    count = 0

    def tally(frame: object, event: str, argument: object) -> None:
        nonlocal count
        count += event == "call"

    # A garbage collection would add the finalizers of unrelated objects to the count.
    collecting = gc.isenabled()
    gc.disable()
    sys.setprofile(tally)
    try:
        step()
    finally:
        sys.setprofile(None)
        if collecting:
            gc.enable()
    return count
