"""The time per call of a warmed-up case, measured in short batches of calls ("turns").

Unlike `timeit`, this module does not disable garbage collection.
"""

from __future__ import annotations

import resource
from itertools import repeat
from time import perf_counter, process_time
from types import FrameType

from .. import system
from ..cases import BuiltCase
from ..clocks import thread_time
from ..observer import Observer
from ..protocol import Turn

# The CPU time of all other threads at the end of this fork's previous turn.
_others_before: float | None = None


def turn(case: BuiltCase, calls: int, lead_in: int = 0) -> Turn:
    """Make `lead_in` untimed calls and then `calls` timed calls, and return the timings."""
    global _others_before
    outside = 0.0 if _others_before is None else max(0.0, process_time() - thread_time() - _others_before)
    if lead_in:
        _timed(case, lead_in)
    queued = system.queued_seconds()
    children = system.children_seconds()
    others = process_time() - thread_time()
    observing, clock_reads = Observer.totals()
    wall, cpu, waits = _timed(case, calls)
    _others_before = process_time() - thread_time()
    queued_after = system.queued_seconds()
    children = system.children_seconds() - children
    observing_after, clock_reads_after = Observer.totals()
    taken = Turn(calls, wall, wall, 1, 0.0, lead_in, outside=outside)
    taken.helpers = max(0.0, _others_before - others) + children
    taken.observing = observing_after - observing
    taken.clock_reads = clock_reads_after - clock_reads
    # A system without scheduler statistics may also have a coarse CPU clock, so it reports only wall time.
    if queued is not None and queued_after is not None:
        taken.cpu = min(cpu, wall)
        taken.waits = waits
        taken.queued = queued_after - queued
        taken.ran_children = children > 0
    return taken


def single_call(case: BuiltCase) -> float:
    """Time one call of the case, and return the duration in seconds.

    On Linux, a call that never blocked is timed by CPU time, to exclude interruptions by other processes.
    """
    wall, cpu, waits = _timed(case, 1)
    return wall if waits or not system.LINUX else min(wall, cpu)


def is_in_a_timed_call(frame: FrameType | None) -> bool:
    while frame:
        frame = frame.f_back
        if frame and frame.f_code is _in_a_row.__code__:
            return True
    return False


def _timed(case: BuiltCase, calls: int) -> tuple[float, float, int]:
    """Time `calls` calls, and return their wall time, CPU time and number of voluntary context switches.

    Setups are not timed. The CPU time includes child processes that have exited.
    """
    if case.between is None:
        return _in_a_row(case, calls)
    each = []
    for _ in range(calls):
        case.between()
        case.pending.wait()
        each.append(_in_a_row(case, 1))
    walls, cpus, waits = zip(*each)
    return sum(walls), sum(map(min, walls, cpus)), sum(waits)


def _in_a_row(case: BuiltCase, calls: int) -> tuple[float, float, int]:
    step = case.step
    counter = repeat(None, calls)
    waits = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
    children = system.children_seconds()
    cpu = process_time()
    start = perf_counter()
    for _ in counter:
        step()
    wall = perf_counter() - start + case.pending.wait()
    cpu = process_time() - cpu + (system.children_seconds() - children)
    return wall, cpu, resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - waits
