"""A sampler of all threads, in this process and its forks. A stack weighs its thread's processor time."""

from __future__ import annotations

import _thread
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

_INTERVAL = 0.0007
# A long program is sampled less and less often, which keeps its log small.
_SAMPLES_BEFORE_DOUBLING = 3000


def start(write: Callable[[Any], None], arguments: object) -> None:
    # Or the sampler would get its turn only when a busy thread stops, and see nothing but waiting.
    sys.setswitchinterval(5e-5)

    def begin(is_new: bool = True) -> None:
        _thread.start_new_thread(_Sampler(write, is_new).run, ())

    if hasattr(time, "pthread_getcpuclockid") and hasattr(time, "thread_time"):
        begin(is_new=False)
        os.register_at_fork(after_in_child=begin)


class _Sampler:
    """It is made by the main thread. What a process did before, unless it `is_new`, counts as its start."""

    def __init__(self, write: Callable[[Any], None], is_new: bool) -> None:
        self._write, self._main = write, _thread.get_ident()
        self._used = {self._main: time.thread_time()}
        self._numbers: dict[Any, int] = {}
        self._unwritten: dict[int, Any] = {}
        started = 0 if is_new else time.thread_time()
        write((os.getpid(), started, 0, {}, [(True, (), started)]))

    def run(self) -> None:
        wall, cost, count = time.perf_counter(), 0.0, 0
        while True:
            count += 1
            # Not a fixed length, which could keep in time with the step.
            time.sleep(_INTERVAL * (0.5 + count * 0.618 % 1) * (1 + count / _SAMPLES_BEFORE_DOUBLING))
            threads = self._threads()
            before, wall, cost_before, cost = wall, time.perf_counter(), cost, time.thread_time()
            self._write((os.getpid(), wall - before, cost - cost_before, self._unwritten, threads))
            self._unwritten = {}

    def _threads(self) -> list[tuple[bool, tuple[int, ...], float]]:
        """Those that have worked since the last sample: whether each is the main one, its stack, its time."""
        frames, before, found = sys._current_frames(), self._used, []
        del frames[_thread.get_ident()]
        self._used = {}
        for thread in frames:
            try:
                self._used[thread] = time.clock_gettime(time.pthread_getcpuclockid(thread))
            except OSError:
                continue
        for thread, used in self._used.items():
            # A new thread may have the number of one that has ended.
            seconds = used - before[thread] if before.get(thread, used + 1) <= used else used
            if seconds:
                found.append((thread == self._main, self._stack(frames[thread]), seconds))
        return found

    def _stack(self, frame: FrameType | None) -> tuple[int, ...]:
        stack = []
        while frame:
            code = frame.f_code
            if code not in self._numbers:
                number = self._numbers[code] = len(self._numbers)
                module, title = (
                    str(frame.f_globals.get("__name__")),
                    getattr(code, "co_qualname", code.co_name),
                )
                self._unwritten[number] = module, code.co_filename, code.co_name, title, code.co_firstlineno
            stack.append(self._numbers[code])
            frame = frame.f_back
        return tuple(reversed(stack))
