"""The plain NumPy work that every mode does."""

import time
from typing import Any, Callable, List

import numpy as np

LENGTH = 1000


class DesignJob:
    """For one object: how many copies to make, and how long each run of the routine took."""

    def __init__(self, copies: int) -> None:
        self.copies = copies
        self.seconds: List[float] = []

    def record(self, seconds: float) -> None:
        self.seconds.append(seconds)


# Makes a fresh object for the job, calls it once, and returns its x.
Call = Callable[[DesignJob], Any]


def design(job: DesignJob) -> Any:
    start = time.perf_counter()
    x = np.ones(LENGTH)
    for _ in range(job.copies):
        x = x.copy()
    job.record(time.perf_counter() - start)
    return x


def python() -> Call:
    return design
