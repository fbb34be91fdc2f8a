"""Profiles a case by alternating between short batches of unprofiled, traced and sampled calls."""

from __future__ import annotations

import gc
import random
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from resource import RUSAGE_SELF, getrusage
from time import perf_counter
from types import FrameType
from typing import Any

from .. import system
from ..cases import BuiltCase
from ..clocks import thread_time
from ..metrics import time as clock
from ..protocol import RawProfile
from .sampler import Sampler
from .tracer import Tracer

# Batches are short, so that traced and plain calls run under the same machine conditions.
_BATCH_SECONDS = 0.005
_SLOW_CALL_SECONDS = 0.5
# Sampling needs more calls than tracing for the same precision.
_SAMPLED_PER_TRACED = 8
# Growth below these amounts in one batch is treated as noise.
_MIN_LEAKED_BYTES = 100_000
_MIN_LEAKED_OBJECTS = 50


@contextmanager
def _no_collection() -> Iterator[None]:
    """Disable garbage collection for the block.

    Otherwise a collection would be attributed to whichever function triggered it. The postponed collection is
    timed separately when it happens.
    """
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


class Profiler:
    def __init__(self, case: BuiltCase, call_seconds: float) -> None:
        self._case = case
        self._call_seconds = call_seconds
        self._tracer = Tracer()
        self._sampler = Sampler(self._tracer.names)
        # Do not sample a case with a per-call setup: one call may be shorter than the sampling interval.
        self._sampled = (
            0
            if case.between
            else max(1, min(_SAMPLED_PER_TRACED, round(_SLOW_CALL_SECONDS / 2 / call_seconds)))
        )
        self._plain = 0.0
        self._collecting = 0.0
        self._collection_start = 0.0
        self._shared = 0.0
        self._in_kernel = 0.0
        self._was_tracing = False

    def advance(self, seconds: float) -> None:
        """Profile the case for about `seconds` more."""
        with self._collections_timed():
            self._advance(perf_counter() + seconds)

    def _advance(self, end: float) -> None:
        while True:
            # Randomize the batch size, since a fixed size could synchronize with a periodic cost.
            calls = max(1, round(random.uniform(0.5, 1.5) * _BATCH_SECONDS / self._call_seconds))
            # Any collection postponed during the last traced batch has already run, outside this turn.
            collected = self._collecting
            in_kernel = getrusage(RUSAGE_SELF).ru_stime
            turn = clock.turn(self._case, calls)
            self._plain += (turn.wall if turn.blocked else turn.cpu) - (self._collecting - collected)
            self._in_kernel += getrusage(RUSAGE_SELF).ru_stime - in_kernel
            # Add the time that the calls spent blocked, or that other threads and children worked.
            waited = turn.wall - turn.queued - turn.cpu if turn.blocked else 0
            self._shared += max(waited, turn.helpers)
            self._trace(calls)
            if perf_counter() > end:
                break

    def sample(self, seconds: float) -> None:
        """Profile the case for about `seconds` with the sampling profiler alone, without tracing.

        This is for a case whose calls were already traced in an earlier profile.
        """
        calls = max(1, round(random.uniform(0.5, 1.5) * seconds / self._call_seconds))
        with self._collections_timed(), _no_collection():
            self._sampler.run(self._case.step, calls)
            self._case.pending.wait()

    @contextmanager
    def _collections_timed(self) -> Iterator[None]:
        gc.callbacks.append(self._collection)
        try:
            yield
        finally:
            gc.callbacks.remove(self._collection)

    @_no_collection()
    def _trace(self, calls: int) -> None:
        between = self._case.between
        if between:
            for _ in range(calls):
                between()
                self._tracer.run(self._case.step, 1)
        else:
            self._tracer.run(self._case.step, calls)
        if self._sampled:
            self._sampler.run(self._case.step, self._sampled * calls)
        # Finish any queued work now, or the next plain batch would pay for it.
        self._case.pending.wait()

    def _collection(self, phase: str, details: Any) -> None:
        """Time a garbage collection, and pause both profilers until it ends. This is a `gc` callback.

        Automatic collection is disabled during profiling, but the case may still call `gc.collect()` itself.
        """
        if phase == "start":
            self._sampler.pause(True)
            self._was_tracing = sys.getprofile() is not None
            sys.setprofile(None)
            self._collection_start = thread_time()
            return
        # With a per-call setup, count only the collections that a timed call triggers.
        if not self._case.between or clock.is_in_a_timed_call(sys._getframe(1)):
            self._collecting += thread_time() - self._collection_start
        self._sampler.pause(False)
        if self._was_tracing:
            self._tracer.resume()

    def report(self, memory: bool) -> RawProfile:
        quick = self._call_seconds < _SLOW_CALL_SECONDS and self._tracer.calls
        growth = self._growth() if quick and memory else (0, 0)
        lines = self._lines() if quick else []
        found = self._tracer.report()
        found.bytes_grown, found.objects_grown = growth
        found.lines = lines
        found.samples = self._sampler.report()
        found.plain = max(self._plain, 0.0)
        found.shared = self._shared
        found.kernel_share = self._in_kernel / (found.plain or 1)
        # Without a setup, the total covers the plain, traced and sampled calls, so scale it to the plain
        # ones.
        found.collection = self._collecting / (1 if self._case.between else 2 + self._sampled)
        return found

    def _lines(self) -> list[float]:
        """Return how many lines each function executes per call of the case.

        A function that takes far longer than its line count suggests is spending its time in native code.
        """
        counts: Counter[int] = Counter()

        def count(frame: FrameType, event: str, argument: Any) -> Any:
            counts[id(frame.f_code)] += 1
            return count

        calls = max(1, round(_BATCH_SECONDS / self._call_seconds))
        sys.settrace(count)
        try:
            clock.turn(self._case, calls)
        finally:
            sys.settrace(None)
        return [counts[id(each.code)] / calls for each in self._tracer.names.seen]

    def _growth(self) -> tuple[float, float]:
        """Return the bytes and the number of objects that each call leaks.

        The result is the minimum over three batches, because a cache that is still filling up also grows.
        """
        calls = max(2, round(0.1 / self._call_seconds))
        readings = []
        # A leak of one object per call shows only over many calls, which is affordable if calls are short.
        if self._call_seconds < _BATCH_SECONDS:
            calls = max(calls, 100)
        for _ in range(4):
            clock.turn(self._case, calls)
            gc.collect()
            readings.append((system.memory()[0], sys.getallocatedblocks()))
        size = min(after[0] - before[0] for before, after in zip(readings, readings[1:]))
        objects = min(after[1] - before[1] for before, after in zip(readings, readings[1:]))
        bytes_per_call = size / calls if size > _MIN_LEAKED_BYTES else 0.0
        objects_per_call = objects / calls if objects > _MIN_LEAKED_OBJECTS else 0.0
        return bytes_per_call, objects_per_call
