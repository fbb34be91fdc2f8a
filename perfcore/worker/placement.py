"""Pins the threads of a multithreaded case to separate cores while the case is paused.

The two sides are timed in turn, so each side's case is often paused. When an unpinned case resumes, the
kernel may wake several of its threads on one core. A busy-waiting thread can then stall another thread for
milliseconds. These stalls would distort the timing, because the code is never paused in normal use.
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
    """Controls the CPU affinity of all threads of this process and its children.

    Between batches of timed calls, each thread is pinned to one core. During a batch, it may move as usual.
    """

    def __init__(self) -> None:
        self._usual_cores: dict[int, set[int]] = {}
        self._nanoseconds: dict[int, int] = {}

    @contextmanager
    def released(self) -> Iterator[None]:
        """Restore each thread's usual affinity for the block, and pin the threads again afterwards."""
        # Let the host go to sleep first. While it is running, the kernel would move a thread off its core.
        time.sleep(_HOST_SECONDS)
        for thread, cores in self._usual_cores.items():
            with suppress(OSError):
                os.sched_setaffinity(thread, cores)
        yield
        if system.LINUX:
            self._spread()

    def _spread(self) -> None:
        """Pin the threads to cores round-robin, starting with those that recently used the most CPU time."""
        before = self._nanoseconds
        self._nanoseconds = system.nanoseconds_by_thread()
        busiest_first = sorted(
            self._nanoseconds, key=lambda each: before.get(each, 0) - self._nanoseconds[each]
        )
        # Sorting by id keeps each thread on the same core while the set of busiest threads stays the same.
        cores = system.usable_cores()
        order = [*sorted(busiest_first[: len(cores)]), *busiest_first[len(cores) :]]
        self._usual_cores = {}
        for thread, core in zip(order, cycle(cores)):
            with suppress(OSError):
                usual = os.sched_getaffinity(thread)
                # Respect any affinity that the measured code has set.
                if core in usual:
                    self._usual_cores[thread] = usual
                    os.sched_setaffinity(thread, {core})
