"""The correct results, against which the `lazy_build` benchmarks are checked.

Each layer must run its set-up code exactly once, and that code must produce an array of ones.
"""

from __future__ import annotations


def expected_x(length: int) -> list[float]:
    return [1.0] * length


RUNS_PER_OBJECT = 1
