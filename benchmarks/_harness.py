"""What every class shares: one parameter, the case's name, and the metrics that every case has."""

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
    """From literals: asv sends a case as an index, so the list must not depend on the commit measured."""
    return [f"{operation}/{mode}/{size}" for mode in modes for size in sizes]


@lru_cache(maxsize=None)
def warmed_up(name: str, seed: int, version: str) -> Any:
    """Once in a process, since asv calls `setup` again before every timed call."""
    if "perfcore" not in sys.modules and not importlib.util.find_spec("perfcore"):
        # Stock asv in an existing environment that has no perfcore installed: the checkout's will do.
        sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    if not importlib.util.find_spec("perfcore.workloads"):
        raise NotImplementedError("this commit has no workloads")
    return importlib.import_module("perfcore.workloads").build(name, seed, version)


def tracked(unit: str, rounds: int = 1) -> Callable[[Method], Method]:
    """Marks a figure. One that varies takes two `rounds`, and is read in every pair of a history."""

    def mark(method: Method) -> Method:
        vars(method).update(unit=unit, rounds=rounds)
        return method

    return mark


class Cases(ABC):
    """Abstract, so that asv does not discover it as a benchmark of its own."""

    param_names = ["case"]
    # `setup` has warmed the step, and its presence makes asv time each call alone.
    warmup_time = 0
    # In each of two rounds: at least 2 calls, then up to 2,000 or 0.4 s.
    repeat = (2, 2000, 0.4)
    # The slowest `full` cases take minutes a call.
    timeout = 3600

    @property
    @abstractmethod
    def version(self) -> str:
        """The version of the task. Raise it, here and in the workload, when the task changes."""

    def setup(self, name: str) -> None:
        self.case = warmed_up(name, 0, self.version)
        self.step = self.case.step

    def time_step(self, name: str) -> None:
        self.step()

    def sample(self, metric: str) -> Any:
        """For a noisy metric. With a sample from each round, asv does not call its noise a regression."""
        value = self.case.measure(metric)
        return value if math.isnan(value) else {"samples": [value], "number": 1}

    @tracked("seconds", rounds=2)
    def track_first_call(self, name: str) -> Any:
        return self.sample("first_call")

    @tracked("calls")
    def track_python_calls(self, name: str) -> Any:
        return self.case.measure("python_calls")
