"""The expected results: copying leaves the array of ones unchanged, and each layer builds exactly once."""

from __future__ import annotations


def expected_x(length: int) -> list[float]:
    return [1.0] * length


RUNS_PER_OBJECT = 1
