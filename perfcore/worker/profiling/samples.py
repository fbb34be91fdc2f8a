"""Reads the log of `watching/threads.py`, and attributes the elapsed time of the timed code to call stacks.

While the main thread is busy, the time is charged to its own stack. Work in other threads then adds no
elapsed time, so it is ignored. While the main thread waits, the time is charged to a thread that is blocked
on a lock, if there is one. Otherwise it is charged to the threads and child processes that are working.
"""

from __future__ import annotations

import linecache
import math
import opcode
import re
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

from .. import frameworks
from ..protocol import SampledStack, Samples
from .naming import Names

# Processes are not sampled at the same moments, so waits are matched with work over this many samples.
_WINDOW = 8
# The number of runnable threads is averaged over periods of about this many seconds.
_PERIOD = 0.15
# The name of the function in `metrics/time.py` that makes the timed calls.
_TIMING_LOOP = "_in_a_row"
_TAKES_A_LOCK = re.compile(r"\s*with [\w.\[\]\"']+:|.*\.acquire\(")
# The instructions at which a sample counts as native code. From Python 3.10 on, a binary operator is
# interrupted only if it runs compiled code that releases the GIL.
_NATIVE_OPCODES = re.compile("CALL|BINARY" if sys.version_info >= (3, 10) else "CALL")


@dataclass(eq=False)
class _Stack:
    """A call stack of (function index, line) pairs, outermost first.

    `is_timed` is true if the stack was sampled during a timed call of the case. Such a stack omits the outer
    frames that lead to perfcore's timing loop.
    """

    frames: list[tuple[int, int]] = field(default_factory=list)
    is_native: bool = False
    is_timed: bool = False
    is_at_a_lock: bool = False


@dataclass
class _Sample:
    """One sample of one process, covering the `wall` seconds that end at the time `at`.

    - `cost` is the sampler's own CPU time, and `work` is the CPU time of all other threads.
    - `queued` is the time that the threads waited for a core. Only samples with `has_read_queue` measured it.
    - `waits` counts voluntary context switches.
    - `threads` holds each thread's id, stack, CPU time and garbage collection time.
    - `children` holds the samples of other processes in this interval. Only the main process has them.
    """

    pid: int
    at: float
    wall: float
    cost: float
    work: float
    queued: float
    waits: float
    threads: list[tuple[int, _Stack, float, float]]
    has_read_queue: bool
    children: list[_Sample] = field(default_factory=list)

    def part(self, wall: float) -> _Sample:
        """Return a sample that stands for `wall` seconds of this one, with its times scaled to match."""
        share = wall / self.wall
        return replace(
            self,
            wall=wall,
            cost=share * self.cost,
            work=share * self.work,
            queued=share * self.queued,
            waits=share * self.waits,
            threads=[(name, stack, share * used, share * gc) for name, stack, used, gc in self.threads],
        )


class SampleReader:
    """A decoder of the sampler's log. It remembers functions and stacks, which later records refer to."""

    def __init__(self) -> None:
        self._names = Names()
        self._known: dict[tuple[int, int], Any] = {}
        self._start = _Stack()

    def samples(
        self, records: Iterable[Any], pid: int, spans: Sequence[tuple[float, float]] | None
    ) -> Samples:
        """Summarize where the process `pid` spent its time, from a sampling profiler's `records`.

        `spans` lists the (start, end) time ranges to include. If it is None, include the samples taken
        while the case was being called. If `pid` is 0, use every sample of the longest-running process.
        """
        every = [self._sample(*record) for batch in records for record in batch]
        if not pid:
            walls: dict[int, float] = defaultdict(float)
            for each in every:
                walls[each.pid] += each.wall
            pid = max(walls, key=walls.__getitem__, default=0)
            spans = [(0, math.inf)]
        own = [each for each in every if each.pid == pid and each.threads]
        _spread_queued(every)
        _attach_children(own, [each for each in every if each.pid != pid])
        timed = [each for each in own if _is_timed(each, spans)]
        functions, notes = self._names.labelled([each() for each in frameworks.hook_classes()], 1)
        found = Samples(functions, self._stacks(timed), len(timed), _periods(timed), notes)
        found.processes_started = len(
            {child.pid for each in timed for child in each.children if not child.wall}
        )
        threads = [{thread[0] for thread in each.threads} for each in timed]
        found.threads_started = sum(len(now - before) for before, now in zip(threads, threads[1:]))
        return found

    def _stacks(self, timed: list[_Sample]) -> list[SampledStack]:
        seconds: dict[tuple[str, _Stack], float] = defaultdict(float)
        working = {thread for each in timed for thread, _, used, _ in each.threads if used}
        for start in range(0, len(timed), _WINDOW):
            waits: list[tuple[_Stack, float]] = []
            others: list[tuple[str, _Stack, float]] = []
            window = timed[start : start + _WINDOW]
            for each in window:
                _, stack, used, collected = each.threads[0]
                wall = max(each.wall - each.cost, min(used, each.wall))
                busy = min(max(used, collected), wall)
                seconds["collection", stack] += min(collected, busy)
                seconds["", stack] += max(busy - collected, 0)
                blocked = [
                    thread_stack
                    for thread, thread_stack, cpu, _ in each.threads
                    if thread_stack.is_at_a_lock and cpu < wall / 4 and thread in working
                ]
                if blocked:
                    seconds["lock", blocked[0]] += wall - busy
                else:
                    waits.append((stack, wall - busy))
                    others += self._work_elsewhere(each)
            waited = sum(wait for _, wait in waits)
            worked = sum(each[2] for each in others)
            filled = min(waited, worked)
            sampling = sum(child.cost for each in window for child in each.children)
            blocked_for = max(waited - filled - sampling - _lost_to_others(window), 0)
            for stack, wait in waits:
                seconds["", stack] += wait * blocked_for / waited if wait else 0
            for place, stack, used in others:
                seconds[place, stack] += used * filled / worked if used else 0
        return [
            SampledStack(place, stack.frames, stack.is_native, time)
            for (place, stack), time in seconds.items()
            if time > 0
        ]

    def _work_elsewhere(self, sample: _Sample) -> list[tuple[str, _Stack, float]]:
        found = [("child", self._start, child.work) for child in sample.children if not child.wall]
        threads = [("thread", each) for each in sample.threads[1:]]
        threads += [("child", each) for child in sample.children for each in child.threads]
        for place, (_, stack, used, collected) in threads:
            found += [("collection", stack, min(collected, used)), (place, stack, max(used - collected, 0))]
        return found

    def _sample(self, pid: int, *record: Any) -> _Sample:
        at, wall, cost, work, queued, waits, described, threads = record
        for number, description in described.items():
            if isinstance(description, list):
                self._known[pid, number] = self._stack(pid, *description)
            else:
                module, code = description
                self._known[pid, number] = self._names.add(SimpleNamespace(**code), module)
        threads = [(name, self._known[pid, stack], *times) for name, stack, *times in threads]
        return _Sample(pid, at, wall, cost, work, queued or 0, waits, threads, queued is not None)

    def _stack(self, pid: int, instruction: int, *numbers: int) -> _Stack:
        frames = [(self._known[pid, each], line) for each, line in zip(numbers[::2], numbers[1::2])][::-1]
        # A sample at a function's first instruction covers time spent before the call, so charge the caller.
        if opcode.opname[instruction] == "RESUME" and len(frames) > 1:
            frames.pop()
        leaf, line = frames[-1]
        names = [function.name for function, _ in frames]
        first = names.index(_TIMING_LOOP) if _TIMING_LOOP in names else 0
        if leaf.module.partition(".")[0] in ("threading", "multiprocessing", "concurrent", "queue"):
            is_at_a_lock = leaf.name in ("__enter__", "acquire")
        else:
            is_at_a_lock = bool(_TAKES_A_LOCK.match(linecache.getline(leaf.code.co_filename, line)))
        is_native = bool(_NATIVE_OPCODES.search(opcode.opname[instruction]))
        kept = [(function.index, line) for function, line in frames[first:]]
        return _Stack(kept, is_native, _TIMING_LOOP in names, is_at_a_lock)


def _spread_queued(samples: Sequence[_Sample]) -> None:
    """Spread each reading of the time spent waiting for a core over the samples since the reading before.

    The sampler reads that time only every few samples, because reading it is slow.
    """
    since_reading: dict[int, list[_Sample]] = defaultdict(list)
    for sample in samples:
        since_reading[sample.pid].append(sample)
        if sample.has_read_queue:
            covered = since_reading.pop(sample.pid)
            share = sample.queued / (sum(each.wall for each in covered) or 1)
            for each in covered:
                each.queued = share * each.wall


def _attach_children(own: Sequence[_Sample], children: Iterable[_Sample]) -> None:
    """Add each sample of a child process to the main process's samples that cover the same time.

    A child's sample is long if compiled code held the GIL, as it does while a large library loads. It is then
    divided among the main process's samples, which would otherwise seem to wait for nothing.
    """
    ends = [each.at for each in own]
    for child in children:
        start = child.at - child.wall
        for parent in own[bisect_left(ends, start) : bisect_left(ends, child.at) + 1]:
            overlap = min(parent.at, child.at) - max(parent.at - parent.wall, start)
            if overlap > 0:
                parent.children.append(child.part(overlap))
            elif not child.wall and overlap == 0:
                # This record marks the start of the process.
                parent.children.append(child)


def _lost_to_others(samples: Sequence[_Sample]) -> float:
    """Return the seconds in which the program was ready to run, but other programs had the cores."""
    every = [each for sample in samples for each in (sample, *sample.children)]
    not_running = sum(each.wall for each in samples) - sum(each.work + each.cost for each in every)
    return min(sum(each.queued for each in every), max(not_running, 0))


def _is_timed(sample: _Sample, spans: Sequence[tuple[float, float]] | None) -> bool:
    if spans is None:
        return sample.threads[0][1].is_timed
    before = bisect_left(spans, (sample.at, 0)) - 1
    return before >= 0 and sample.at - sample.wall / 2 <= spans[before][1]


def _periods(timed: list[_Sample]) -> list[list[float]]:
    """Group the samples into periods of about `_PERIOD` seconds, in the format of `Samples.periods`."""
    periods: list[list[float]] = []
    for start in range(0, len(timed), _WINDOW):
        window = timed[start : start + _WINDOW]
        every = [each for sample in window for each in (sample, *sample.children)]
        wall = sum(each.wall for each in window)
        work = sum(each.work for each in every)
        added = [wall, work, sum(each.queued for each in every), max(wall - work, 0)]
        added.append(sum(each.waits for each in every))
        if periods and periods[-1][0] < _PERIOD:
            added = [a + b for a, b in zip(added, periods.pop())]
        periods.append(added)
    return periods
