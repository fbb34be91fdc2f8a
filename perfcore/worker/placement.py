"""Keeping a parallel case's threads on separate cores while it is stopped for the other side's turn.

The kernel would wake several of them on one core, where a thread that spins then stalls another for some
milliseconds. A plain run is never stopped, and has no such stalls.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle

from . import system

_HOST_SECONDS = 0.0005


class Placement:
    """The threads of this process and of its children, each pinned between two turns and free during one."""

    def __init__(self) -> None:
        self._usual_cores: dict[int, set[int]] = {}
        self._nanoseconds: dict[int, int] = {}

    @contextmanager
    def released(self) -> Iterator[None]:
        # The host has just asked for the turn. While it still runs, the kernel would move a thread aside.
        time.sleep(_HOST_SECONDS)
        for thread, cores in self._usual_cores.items():
            with suppress(OSError):
                os.sched_setaffinity(thread, cores)
        yield
        if system.LINUX:
            self._spread()

    def _spread(self) -> None:
        """Deal the threads out over their cores, the busiest of the last turn first."""
        before = self._nanoseconds
        self._nanoseconds = system.nanoseconds_by_thread()
        busiest_first = sorted(
            self._nanoseconds, key=lambda each: before.get(each, 0) - self._nanoseconds[each]
        )
        # Each thread keeps its core from turn to turn, as long as the same ones are the busiest.
        cores = system.usable_cores()
        order = [*sorted(busiest_first[: len(cores)]), *busiest_first[len(cores) :]]
        self._usual_cores = {}
        for thread, core in zip(order, cycle(cores)):
            with suppress(OSError):
                usual = os.sched_getaffinity(thread)
                # The code may have bound a thread to cores of its own choice.
                if core in usual:
                    self._usual_cores[thread] = usual
                    os.sched_setaffinity(thread, {core})
