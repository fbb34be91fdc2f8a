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
    """Pause the clock that times a case's first call, to leave out work that should not count.

    Examples are compiling C++ code, whose result is cached, and starting an interpreter.
    """
    start = now()
    try:
        yield
    finally:
        _stopped.append(now() - start)
