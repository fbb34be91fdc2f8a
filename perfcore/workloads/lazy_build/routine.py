"""The plain NumPy code that the benchmarked neural network layer runs to initialize itself.

Every implementation of the layer uses this same code.
"""

import time
from typing import Any, Callable, List

import numpy as np

LENGTH = 1000


class DesignJob:
    """The input and the timing log of `design`, the NumPy routine that builds a layer.

    `copies` is how many times the routine copies an array. `seconds` has the duration of each run.
    """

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
