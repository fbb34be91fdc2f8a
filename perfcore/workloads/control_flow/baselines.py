"""The FizzBuzz loop without a framework: in Python, NumPy and C++."""

from __future__ import annotations

import ctypes
from pathlib import Path
from typing import Any

import numpy as np

from perfcore.workloads import native
from perfcore.workloads.control_flow.task import MATRIX
from perfcore.workloads.task import Step


def fizzbuzz(indices: Any, fizz: Any, buzz: Any, both: Any) -> Any:
    for i in indices:
        if i % 6 == 0:
            both += 1
        elif i % 3 == 0:
            buzz += 1
        elif i % 2 == 0:
            fizz += 1
    return fizz, buzz, both


def python(n: np.int32) -> Step:
    return lambda: fizzbuzz(range(n), 0, 0, 0)


def numpy_scalars(n: np.int32) -> Step:
    zero = np.int32(0)
    return lambda: fizzbuzz(np.arange(n, dtype=np.int32), zero, zero, zero)


def numpy_matrices(n: np.int32) -> Step:
    return lambda: fizzbuzz(range(n), *np.zeros((3, *MATRIX), np.float32))


def numpy_vectorized(n: np.int32) -> Step:
    def step() -> Any:
        i = np.arange(n, dtype=np.int32)
        # NumPy vectorizes division by a constant, but not the remainder.
        by_two, by_three = i & 1 == 0, i // 3 * 3 == i
        both = np.count_nonzero(by_two & by_three)
        return np.count_nonzero(by_two) - both, np.count_nonzero(by_three) - both, both

    return step


def cpp(n: np.int32) -> Step:
    run = native.library(Path(__file__).with_name("fizzbuzz.cpp")).fizzbuzz
    run.restype = None
    length, counters = ctypes.c_int32(int(n)), (ctypes.c_int32 * 3)()

    def step() -> Any:
        run(length, counters)
        return counters[:]

    return step
