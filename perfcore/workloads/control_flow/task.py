"""The tasks of the `control_flow` workload, which count the FizzBuzz categories among n integers.

Each implementation takes n and returns the function to time. That function returns three
counts: fizz (multiples of 2 only), buzz (multiples of 3 only) and fizzbuzz (multiples of both).
"""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from perfcore.workloads.control_flow import oracle
from perfcore.workloads.task import Step, Task, require_close

MATRIX = (128, 128)


class FizzBuzzTask(Task):
    lengths = {"small": 1_000, "full": 100_000}
    counter_shape: tuple[int, ...] = ()

    def start(self, builder: Callable[[np.int32], Step]) -> Step:
        return builder(np.int32(self.lengths[self.size]))

    def check(self, answer: Any) -> float:
        expected = [np.full(self.counter_shape, count) for count in oracle.counts(self.lengths[self.size])]
        return require_close("the counters", answer, expected, tolerance=0)


class AccumulateTask(FizzBuzzTask):
    lengths = {"small": 100, "full": 10_000}
    counter_shape = MATRIX
