"""The profiler: runs a step in short stretches, as it is, under the tracer, and under the sampler."""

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

# Short, so that the traced and the plain calls meet the same machine.
_STRETCH = 0.005
_SLOW_STEP = 0.5
# Sampling needs more calls than tracing for the same precision.
_SAMPLED = 8


@contextmanager
def _no_collection() -> Iterator[None]:
    """A collection would be charged to whichever function met it. It is timed by itself, when it comes."""
    collecting = gc.isenabled()
    gc.disable()
    yield
    if collecting:
        gc.enable()


class Profiler:
    def __init__(self, case: BuiltCase, step_seconds: float) -> None:
        self._case = case
        self._step_seconds = step_seconds
        self._tracer = Tracer()
        self._sampler = Sampler(self._tracer.names)
        # A step that is set up for each call may be shorter than the sampler's interval.
        self._sampled = 0 if case.between else max(1, min(_SAMPLED, round(_SLOW_STEP / 2 / step_seconds)))
        self._plain = self._collecting = self._collection_start = self._shared = self._in_kernel = 0.0
        self._was_tracing = False

    def advance(self, seconds: float) -> None:
        with self._collections_timed():
            self._advance(perf_counter() + seconds)

    def _advance(self, end: float) -> None:
        while True:
            # A fixed number could keep in time with a periodic cost.
            calls = max(1, round(random.uniform(0.5, 1.5) * _STRETCH / self._step_seconds))
            # The collection that was held back during the last trace has run by now, outside this turn.
            collected = self._collecting
            in_kernel = getrusage(RUSAGE_SELF).ru_stime
            turn = clock.turn(self._case, calls)
            self._plain += (turn.wall if turn.blocked else turn.cpu) - (self._collecting - collected)
            self._in_kernel += getrusage(RUSAGE_SELF).ru_stime - in_kernel
            # The time for which it waited, or for which other threads or children worked.
            waited = turn.wall - turn.queued - turn.cpu if turn.blocked else 0
            self._shared += max(waited, turn.helpers)
            self._trace(calls)
            if perf_counter() > end:
                break

    def sample(self, seconds: float) -> None:
        """Only samples, for a step whose calls an earlier profile has traced."""
        calls = max(1, round(random.uniform(0.5, 1.5) * seconds / self._step_seconds))
        with self._collections_timed(), _no_collection():
            self._sampler.run(self._case.step, calls)
            self._case.pending.wait()

    @contextmanager
    def _collections_timed(self) -> Iterator[None]:
        gc.callbacks.append(self._collection)
        yield
        gc.callbacks.remove(self._collection)

    @_no_collection()
    def _trace(self, calls: int) -> None:
        between = self._case.between
        for _ in range(calls if between else 1):
            if between:
                between()
            self._tracer.run(self._case.step, 1 if between else calls)
        if self._sampled:
            self._sampler.run(self._case.step, self._sampled * calls)
        # Or the next plain stretch would pay for it.
        self._case.pending.wait()

    def _collection(self, phase: str, details: Any) -> None:
        """Time a collection. One that the step asks for runs under the tracer too, and is hidden from it."""
        if phase == "start":
            self._sampler.pause(True)
            self._was_tracing = sys.getprofile() is not None
            sys.setprofile(None)
            self._collection_start = thread_time()
            return
        # A setup's garbage is no part of the call, unless the call itself sets off its collection.
        if not self._case.between or clock.is_in_a_timed_call(sys._getframe(1)):
            self._collecting += thread_time() - self._collection_start
        self._sampler.pause(False)
        if self._was_tracing:
            self._tracer.resume()

    def report(self, memory: bool) -> RawProfile:
        quick = self._step_seconds < _SLOW_STEP and self._tracer.calls
        growth = self._growth() if quick and memory else (0, 0)
        lines = self._lines() if quick else []
        found = self._tracer.report()
        found.bytes_grown, found.objects_grown = growth
        found.lines = lines
        found.samples = self._sampler.report()
        found.plain = max(self._plain, 0.0)
        found.shared = self._shared
        found.kernel_share = self._in_kernel / (found.plain or 1)
        # Without a setup, it is the garbage of the plain, the traced and the sampled calls together.
        found.collection = self._collecting / (1 if self._case.between else 2 + self._sampled)
        return found

    def _lines(self) -> list[float]:
        """Lines run in a step, by function. Time that they cannot account for was spent outside Python."""
        counts: Counter[int] = Counter()

        def count(frame: FrameType, event: str, argument: Any) -> Any:
            counts[id(frame.f_code)] += 1
            return count

        calls = max(1, round(_STRETCH / self._step_seconds))
        sys.settrace(count)
        try:
            clock.turn(self._case, calls)
        finally:
            sys.settrace(None)
        return [counts[id(each.code)] / calls for each in self._tracer.names.seen]

    def _growth(self) -> tuple[float, float]:
        """Bytes and objects kept by a step: the least of three stretches, since a cache may fill up."""
        calls = max(2, round(0.1 / self._step_seconds))
        readings = []
        # One object for each call shows only in many calls, which a short step can afford.
        calls = max(calls, 100) if self._step_seconds < _STRETCH else calls
        for _ in range(4):
            clock.turn(self._case, calls)
            gc.collect()
            readings.append((system.memory()[0], sys.getallocatedblocks()))
        size, objects = (min(b[k] - a[k] for a, b in zip(readings, readings[1:])) for k in (0, 1))
        return size / calls * (size > 100_000), objects / calls * (objects > 50)
