"""The clocks that Python lacks. A whole program loads this too, so it imports very little."""

from __future__ import annotations

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

# Python has none on macOS before 3.10. What a step's other threads do then counts as the step's own.
thread_time = getattr(time, "thread_time", time.process_time)


def running_clock(pause_log: str) -> Callable[[], float]:
    """Return a wall clock that stands still while the host has stopped this process.

    Before it lets the process go on, the host writes to the log for how many nanoseconds that has been.
    """
    if not pause_log:
        return time.perf_counter
    descriptor = os.open(pause_log, os.O_RDONLY)

    def stopped() -> int:
        try:
            return int.from_bytes(os.pread(descriptor, 8, 0), "little")
        # A child may close descriptors that it does not know, and its clocks are not reported.
        except OSError:
            return 0

    def clock() -> float:
        while True:
            before = stopped()
            now = time.perf_counter()
            if stopped() == before:
                return now - before / 1e9

    return clock
