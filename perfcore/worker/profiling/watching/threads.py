"""A sampling profiler for all threads of this process and its forks.

It runs inside the process, because only there can it read each thread's CPU time and garbage
collection time for every sample. Its clock excludes the time for which perfcore has paused the
process. `profiling/samples.py` reads its log.
"""

from __future__ import annotations

import _thread
import gc
import os
import sys
import time
from resource import RUSAGE_SELF, getrusage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

_INTERVAL = 0.001
# The interval grows as a program runs, which keeps the log and the sampling overhead small.
_SAMPLES_BEFORE_DOUBLING = 1000
_SAMPLES_BETWEEN_QUEUES = 12
_MAX_UNWRITTEN = 10
# The seconds for which the sampler waits for the GIL before it demands it. If the program releases the GIL
# during that wait, as NumPy does, the sample wrongly falls on that line. With 100 microseconds, a line that
# took 4% of a loop got all the samples. With 10, the sampler's attempts slowed the loop by 80%.
_GIL_WAIT = 2e-5
_CODE_FIELDS = ("co_filename", "co_name", "co_qualname", "co_firstlineno", "co_freevars", "co_names")


def start(write: Callable[[Any], None], arguments: object, clock: Callable[[], float]) -> None:
    sys.setswitchinterval(_GIL_WAIT)

    def begin() -> None:
        _thread.start_new_thread(_Sampler(write, clock).run, ())

    begin()
    os.register_at_fork(after_in_child=begin)


def _wake_promptly() -> None:
    """Ask Linux to run this thread as soon as its timers expire."""
    try:
        # By default, a timer may fire 50 microseconds late.
        thread = os.readlink("/proc/thread-self").rpartition("/")[2]
        descriptor = os.open(f"/proc/{thread}/timerslack_ns", os.O_WRONLY)
        os.write(descriptor, b"1")
        os.close(descriptor)
        # The flag also keeps `system.move_to` from changing this thread's policy.
        os.sched_setscheduler(0, os.SCHED_OTHER | os.SCHED_RESET_ON_FORK, os.sched_param(0))
    except OSError:
        return


class _Sampler:
    """The loop that samples the threads of one process. It must be created on the main thread.

    The first record that it logs is not a sample. That record holds the CPU time that the process used before
    sampling began.
    """

    def __init__(self, write: Callable[[Any], None], clock: Callable[[], float]) -> None:
        self._write = write
        self._clock = clock
        self._main = _thread.get_ident()
        self._used = {self._main: self._seconds_of(self._main)}
        self._queued: dict[str, int] = {}
        # The ids of all functions and stacks seen so far, and the descriptions that are not yet in the log.
        self._numbers: dict[Any, int] = {}
        self._unwritten: dict[int, Any] = {}
        self._codes: list[object] = []
        self._collection_start = 0.0
        self._collected_here = 0.0
        self._sampling_thread = 0
        self._collected: dict[int, float] = {}
        gc.callbacks.append(self._on_collection)
        self._at = clock()
        self._work = time.process_time()
        self._waits = getrusage(RUSAGE_SELF).ru_nvcsw
        write([(os.getpid(), self._at, 0, 0, self._work, 0, 0, {}, [])])

    def run(self) -> None:
        self._sampling_thread = _thread.get_ident()
        _wake_promptly()
        count = 0
        cost = 0.0
        records = []
        while True:
            count += 1
            # Vary the interval, since a fixed interval could synchronize with the timed calls.
            time.sleep(_INTERVAL * (0.5 + count * 0.618 % 1) * (1 + count / _SAMPLES_BEFORE_DOUBLING))
            # Skip samples during a garbage collection. Its time is counted when it ends.
            if self._collection_start:
                continue
            threads = self._threads(self._stacks())
            work = time.process_time()
            at = self._clock()
            queued = None if count % _SAMPLES_BETWEEN_QUEUES else self._newly_queued()
            own = getattr(time, "thread_time", float)() - self._collected_here - cost
            waits = getrusage(RUSAGE_SELF).ru_nvcsw
            times = at, at - self._at, own, work - self._work - own, queued, waits - self._waits
            records.append((os.getpid(), *times, self._unwritten, threads))
            self._at = at
            self._work = work
            self._waits = waits
            self._unwritten = {}
            cost += own
            # A process may exit without warning. Write often enough to lose at most 1% of the samples.
            if len(records) > min(count // 100, _MAX_UNWRITTEN):
                self._write(records)
                records = []

    def _on_collection(self, phase: str, details: object) -> None:
        if phase == "start":
            self._collection_start = self._clock()
        elif self._collection_start:
            thread = _thread.get_ident()
            seconds = self._clock() - self._collection_start
            # The garbage is the program's, so charge the main thread even if the sampler triggered the
            # collection.
            if thread == self._sampling_thread:
                thread = self._main
                self._collected_here += seconds
            self._collected[thread] = self._collected.get(thread, 0) + seconds
            self._collection_start = 0

    def _stacks(self) -> dict[int, int]:
        """Map the id of every thread except the sampler's to the id of its stack, main thread first."""
        # In Python 3.11, a collection while another thread's frame object is being created corrupts memory.
        # Prevent that through the threshold, because the program may call `gc.disable()` in the meantime.
        threshold = gc.get_threshold()[0]
        gc.set_threshold(0)
        frames = sys._current_frames()
        del frames[self._sampling_thread]
        main = {self._main: frames.pop(self._main)} if self._main in frames else {}
        stacks = {thread: self._stack(frame) for thread, frame in {**main, **frames}.items()}
        if not gc.get_threshold()[0]:
            gc.set_threshold(threshold)
        return stacks

    def _threads(self, stacks: dict[int, int]) -> list[tuple[int, int, float, float]]:
        """Return (thread id, stack id, CPU time, garbage collection time) for each thread.

        Both times cover only the interval since the profiler last sampled the threads.
        """
        before = self._used
        self._used = {thread: self._seconds_of(thread) for thread in stacks}
        collected = self._collected
        self._collected = {}
        found = []
        for thread, used in self._used.items():
            # A new thread may reuse the id of a thread that has ended.
            is_known = thread in before and before[thread] <= used
            seconds = used - before[thread] if is_known else used
            found.append((thread, stacks[thread], seconds, collected.get(thread, 0)))
        return found

    def _seconds_of(self, thread: int) -> float:
        """Return a thread's CPU time.

        On a system without per-thread clocks, return the whole process's CPU time for the main thread, and 0
        for any other thread.
        """
        try:
            return time.clock_gettime(time.pthread_getcpuclockid(thread))
        except (OSError, AttributeError):
            return time.process_time() if thread == self._main else 0

    def _newly_queued(self) -> float:
        """Return how long all threads, including native ones, have waited for a core since the last call."""
        before = self._queued
        self._queued = {}
        if not os.path.exists("/proc/self/schedstat"):
            return 0.0
        for task in os.listdir("/proc/self/task"):
            try:
                descriptor = os.open(f"/proc/self/task/{task}/schedstat", os.O_RDONLY)
                self._queued[task] = int(os.read(descriptor, 100).split()[1])
                os.close(descriptor)
            except OSError:
                continue
        self._queued.pop(str(getattr(_thread, "get_native_id", int)()), None)
        return sum(now - before.get(task, 0) for task, now in self._queued.items()) / 1e9

    def _stack(self, leaf: FrameType) -> int:
        """Return the id of the stack that ends at the frame `leaf`, registering the stack if it is new.

        A stack is stored as the leaf's current opcode, followed by each frame's function id and line.
        """
        stack: list[Any] = [leaf.f_code.co_code[leaf.f_lasti]]
        frame: FrameType | None = leaf
        while frame:
            code = frame.f_code
            # Key by id, because hashing a code object reads all its contents every time.
            if id(code) not in self._numbers:
                self._codes.append(code)
                fields = {name: getattr(code, name, code.co_name) for name in _CODE_FIELDS}
                self._add(id(code), (str(frame.f_globals.get("__name__")), fields))
            stack += (self._numbers[id(code)], frame.f_lineno or 0)
            frame = frame.f_back
        key = tuple(stack)
        if key not in self._numbers:
            self._add(key, stack)
        return self._numbers[key]

    def _add(self, key: Any, description: Any) -> None:
        self._unwritten[len(self._numbers)] = description
        self._numbers[key] = len(self._numbers)
