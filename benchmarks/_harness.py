"""The base class and helpers of all benchmarks. Each benchmark has one parameter, the case's name."""

from __future__ import annotations

import importlib
import importlib.util
import math
import os
import sys
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, Callable, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])


def case_names(operation: str, modes: list[str], sizes: list[str]) -> list[str]:
    """Return the names of an operation's cases, for every mode and size.

    Pass literal lists. asv identifies a case by its index, so the list must not depend on the commit being
    measured.
    """
    return [f"{operation}/{mode}/{size}" for mode in modes for size in sizes]


@lru_cache(maxsize=None)
def warmed_up(name: str, seed: int, version: str) -> Any:
    """Return the built and warmed-up case. It is cached, as asv calls `setup` before every timed call."""
    if "perfcore" not in sys.modules and not importlib.util.find_spec("perfcore"):
        # Plain asv is running in an existing environment without perfcore, so use the checkout's copy.
        sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    if not importlib.util.find_spec("perfcore.workloads"):
        raise NotImplementedError("this commit has no workloads")
    return importlib.import_module("perfcore.workloads").build(name, seed, version)


def tracked(unit: str, rounds: int = 1) -> Callable[[Method], Method]:
    """Return a decorator that sets the unit and the number of rounds of a `track_` benchmark.

    Give a noisy metric two `rounds`. When perfcore measures a history of commits, it then reads the metric in
    every pair of measurements.
    """

    def mark(method: Method) -> Method:
        vars(method).update(unit=unit, rounds=rounds)
        return method

    return mark


class Cases(ABC):
    """The base class of the benchmarks. It is abstract so that asv does not run it as a benchmark."""

    param_names = ["case"]
    # `setup` has already warmed up the step. Having a `setup` also makes asv time each call separately.
    warmup_time = 0
    # Each of the two rounds makes at least 2 calls, and then stops at 2,000 calls or 0.4 s.
    repeat = (2, 2000, 0.4)
    # The slowest `full` cases take minutes per call.
    timeout = 3600

    @property
    @abstractmethod
    def version(self) -> str:
        """The version of the task. Increase it, here and in the workload, when the task changes."""

    def setup(self, name: str) -> None:
        self.case = warmed_up(name, 0, self.version)
        self.step = self.case.step

    def time_step(self, name: str) -> None:
        self.step()

    def sample(self, metric: str) -> Any:
        """Return a noisy metric as an asv sample.

        With one sample from each round, asv can estimate the noise and does not report it as a regression.
        """
        value = self.case.measure(metric)
        return value if math.isnan(value) else {"samples": [value], "number": 1}

    @tracked("seconds", rounds=2)
    def track_first_call(self, name: str) -> Any:
        return self.sample("first_call")

    @tracked("calls")
    def track_python_calls(self, name: str) -> Any:
        return self.case.measure("python_calls")
