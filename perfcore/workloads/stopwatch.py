"""A clock that can be paused, for timing a case's first call."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

_stopped: list[float] = []


def now() -> float:
    return perf_counter() - sum(_stopped)


@contextmanager
def not_counted() -> Iterator[None]:
    """Pause the clock for work that is not part of a first call.

    Examples are a C++ build, which is cached, and the start of an interpreter.
    """
    start = now()
    try:
        yield
    finally:
        _stopped.append(now() - start)
