"""A sampling profiler that records the call stack whenever a timer signal fires.

Its overhead is low, but it can take a sample only between bytecode instructions.
"""

from __future__ import annotations

import random
import signal
import sys
from collections import defaultdict
from collections.abc import Sequence
from time import perf_counter
from types import FrameType
from typing import Any, Callable

from .. import system
from .naming import Names
from .tracer import StolenTime

_INTERVAL = 0.0002


class Sampler:
    """A collector of stack samples.

    Each sample is weighted by the time since the previous sample, so a long native call counts in full.
    """

    def __init__(self, names: Names) -> None:
        self._names = names
        self._idle = StolenTime()
        self._rng = random.Random()
        self._stacks: dict[tuple[int, ...], float] = defaultdict(float)
        self._top: FrameType | None = None
        self._armed_at = 0.0
        self._is_paused = False

    def pause(self, is_paused: bool) -> None:
        self._armed_at = perf_counter()
        self._is_paused = is_paused

    def run(self, step: Callable[[], Any], calls: int) -> None:
        # Do not sample if the measured code uses SIGALRM itself.
        if signal.getsignal(signal.SIGALRM) != signal.SIG_DFL:
            return
        signal.signal(signal.SIGALRM, self._take_sample)
        signal.siginterrupt(signal.SIGALRM, False)
        system.handle_on_alternate_stack(signal.SIGALRM)
        self._top = sys._getframe()
        self._idle.stolen(0)
        self._arm()
        try:
            for _ in range(calls):
                step()
        finally:
            self._top = None
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)

    def _arm(self) -> None:
        self._armed_at = perf_counter()
        signal.setitimer(signal.ITIMER_REAL, self._rng.uniform(0.5, 1.5) * _INTERVAL)

    def _take_sample(self, number: int, frame: FrameType | None) -> None:
        seconds = perf_counter() - self._armed_at
        if self._top is None:
            return
        stack = []
        while frame and frame is not self._top:
            stack.append(self._names.of_frame(frame).index)
            frame = frame.f_back
        if not self._is_paused:
            self._stacks[tuple(reversed(stack))] += seconds - self._idle.stolen(seconds)
        self._arm()

    def report(self) -> list[tuple[Sequence[int], float]]:
        return list(self._stacks.items())
