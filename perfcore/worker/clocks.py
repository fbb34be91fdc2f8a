"""Clocks that the standard library does not provide.

This module is also loaded into measured programs, so it keeps its imports to a minimum.
"""

from __future__ import annotations

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

# `time.thread_time` is missing on macOS before Python 3.10. With the fallback, the CPU time of other threads
# is attributed to the calling thread.
thread_time = getattr(time, "thread_time", time.process_time)


def running_clock(pause_log: str) -> Callable[[], float]:
    """Return a wall clock that excludes the time for which perfcore has paused this process.

    Before resuming this process, the main perfcore process writes the total paused time, in
    nanoseconds, to the file `pause_log`. Without a `pause_log`, the clock is `time.perf_counter`.
    """
    if not pause_log:
        return time.perf_counter
    descriptor = os.open(pause_log, os.O_RDONLY)

    def stopped() -> int:
        try:
            return int.from_bytes(os.pread(descriptor, 8, 0), "little")
        # A child process may have closed the descriptor. Its clocks are not reported anyway.
        except OSError:
            return 0

    def clock() -> float:
        while True:
            before = stopped()
            now = time.perf_counter()
            if stopped() == before:
                return now - before / 1e9

    return clock
