"""A lower bound on a network's time: plain matrix products doing as much arithmetic, on one core.

They are written in C++, because a BLAS library that does not recognize the CPU would not use
its widest SIMD instructions.
"""

from __future__ import annotations

import ctypes
from pathlib import Path

import numpy as np

from perfcore.workloads import native
from perfcore.workloads.task import Array, Step

ROWS = 48
WIDTH = 64
_CACHE_LINE = 64


def products(left: Array, right: Array, count: int) -> Step:
    """Return a function to time, which adds up `count` computations of `left @ right` in C++."""
    library = native.library(Path(__file__).with_name("products.cpp"))
    arrays = [_aligned(each) for each in (left, right, left)]
    pointers = [ctypes.c_void_p(each.ctypes.data) for each in arrays]

    def step() -> Array:
        arrays[-1].fill(0)
        library.add_products(*pointers, count)
        return arrays[-1]

    return step


def _aligned(array: Array) -> Array:
    """Return a copy that is aligned to a cache line, so that no vector load spans two lines."""
    memory = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[:] = array
    return copy
