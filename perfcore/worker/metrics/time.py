"""Timing a turn: some calls of a step in a row. The garbage collector stays as the code left it."""

from __future__ import annotations

import resource
from dataclasses import dataclass
from itertools import repeat
from time import perf_counter, process_time
from typing import Any, Callable

from .. import system
from ..protocol import Message


@dataclass
class Subject:
    """`between` runs before every call, untimed, as asv's `setup` does. `finish` tidies up after the last."""

    step: Callable[[], Any]
    between: Callable[[], Any] | None = None
    finish: Callable[[], Any] | None = None


def turn(subject: Subject, calls: int, lead_in: int = 0) -> Message:
    """`lead_in` untimed calls first bring back into the caches what the other side pushed out."""
    if lead_in:
        _timed(subject, lead_in)
    queued = system.queued_seconds()
    wall, cpu, blocked = _timed(subject, calls)
    after = system.queued_seconds()
    # Without the scheduler's figures this is no ordinary Linux, and its processor clock may be coarse.
    if queued is None or after is None:
        return {"calls": calls, "wall": wall, "cpu": wall, "blocked": True, "queued": 0.0}
    return {"calls": calls, "wall": wall, "cpu": min(cpu, wall), "blocked": blocked, "queued": after - queued}


def _timed(subject: Subject, calls: int) -> tuple[float, float, bool]:
    if subject.between is None:
        return _in_a_row(subject.step, calls)
    each = []
    for _ in range(calls):
        subject.between()
        each.append(_in_a_row(subject.step, 1))
    return (
        sum(wall for wall, _, _ in each),
        sum(min(wall, cpu) for wall, cpu, _ in each),
        any(b for _, _, b in each),
    )


def _in_a_row(step: Callable[[], Any], calls: int) -> tuple[float, float, bool]:
    counter = repeat(None, calls)
    waits = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
    cpu = process_time()
    start = perf_counter()
    for _ in counter:
        step()
    wall = perf_counter() - start
    return wall, process_time() - cpu, resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw > waits


def trace(subject: Subject, calls: int, turns: int) -> list[float]:
    """The times of short turns back to back, to show a cost that only some calls pay."""
    timed = [_timed(subject, calls) for _ in range(turns)]
    return [wall if blocked else min(wall, cpu) for wall, cpu, blocked in timed]
