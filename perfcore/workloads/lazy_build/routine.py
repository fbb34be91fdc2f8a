"""The plain NumPy routine that a layer runs to build itself, in every mode."""

import time
from typing import Any, Callable, List

import numpy as np

LENGTH = 1000


class DesignJob:
    """One layer's work order: the number of array copies to make, and the time of each run of the routine."""

    def __init__(self, copies: int) -> None:
        self.copies = copies
        self.seconds: List[float] = []

    def record(self, seconds: float) -> None:
        self.seconds.append(seconds)


# A Call creates a new layer for the job, calls the layer once, and returns the layer's array x.
Call = Callable[[DesignJob], Any]


def design(job: DesignJob) -> Any:
    """Copy an array of ones repeatedly, as a stand-in for a layer's set-up work, and record the time."""
    start = time.perf_counter()
    x = np.ones(LENGTH)
    for _ in range(job.copies):
        x = x.copy()
    job.record(time.perf_counter() - start)
    return x


def python() -> Call:
    return design
