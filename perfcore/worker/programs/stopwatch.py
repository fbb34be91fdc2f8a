"""Times a program's stretches from inside it. The program pays for what this imports, so that is little."""

from __future__ import annotations

import sys
from resource import RUSAGE_SELF, getrusage
from time import process_time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Callable

# Its name in the program's modules.
STOPWATCH = "_perfcore_stopwatch"


class _Total:
    """A stretch so far. `began` has the clocks at each open start. It counts while no call is `lacking`."""

    def __init__(self, name: str, is_local: bool, calls: int, by_timeit: bool) -> None:
        self.name = name
        self.is_local = is_local
        self.lacking = calls
        self.by_timeit = by_timeit
        self.began: dict[int, list[float]] = {}
        self.wall = self.cpu = self.waits = 0.0
        self.starts = self.ends = self.passes = 0
        self.spans: list[tuple[float, float]] = []


class Stopwatch:
    """Is called with the number of each point that the program passes, for which it has the `events`.

    Its own work lies outside the stretches. `own_seconds` is what that added to the whole program.
    `on_start` and `on_end` are for a tracer. For a sampler it `keeps_spans`: when each pass began and ended.
    """

    def __init__(
        self,
        clock: Callable[[], float],
        stretches: Sequence[Any],
        events: Sequence[Sequence[tuple[str, int]]],
    ) -> None:
        self._clock = clock
        self._totals = [_Total(*each) for each in stretches]
        self._events = [[(kind, self._totals[index]) for kind, index in each] for each in events]
        self._timeit: Any = None
        self.own_seconds = 0.0
        self.keeps_spans = False
        self.on_start: Callable[[], None] | None = None
        self.on_end: Callable[[int], None] | None = None

    def __call__(self, point: int) -> None:
        self._pass(self._clock(), self._events[point], id(sys._getframe(1)), 1)

    def __reduce__(self) -> Any:
        # In another process it is something that takes a number and does nothing.
        return getattr, (range(0), "count")

    def totals(self) -> dict[str, tuple[float, ...]]:
        """For each stretch that has ended: its passes, wall and processor seconds, waits, starts and ends."""
        return {
            t.name: (t.passes, t.wall, t.cpu, t.waits, t.starts, t.ends) for t in self._totals if t.passes
        }

    def spans(self) -> dict[str, list[tuple[float, float]]]:
        return {each.name: sorted(each.spans) for each in self._totals}

    def _pass(self, wall: float, events: Sequence[tuple[str, _Total]], frame: int, passes: int) -> None:
        cpu = process_time()
        waits = getrusage(RUSAGE_SELF).ru_nvcsw
        # Filled in last. A stretch goes on from its end, in case that comes again before another start.
        now = [0.0, 0.0, waits]
        for kind, total in events:
            key = frame if total.is_local else 0
            if kind in ("enter", "leave"):
                self._cross(total, kind == "enter")
            elif kind == "start" and total.lacking <= 0:
                total.began[key] = now
                total.starts += 1
                if self.on_start:
                    self.on_start()
            elif kind == "end" and total.lacking <= 0 and key in total.began:
                began, total.began[key] = total.began[key], now
                # Another thread may be between the two steps of a start.
                if began[0]:
                    total.wall += wall - began[0]
                    total.cpu += cpu - began[1]
                    total.waits += waits - began[2]
                    if self.keeps_spans:
                        total.spans.append((began[0], wall))
                total.passes += passes
                total.ends += 1
                if self.on_end:
                    self.on_end(total.ends)
        now[1] = process_time()
        now[0] = end = self._clock()
        self.own_seconds += end - wall

    def _cross(self, total: _Total, entering: bool) -> None:
        total.lacking += -1 if entering else 1
        if total.by_timeit and not self._timeit and "timeit" in sys.modules:
            timer = sys.modules["timeit"].Timer
            self._timeit, timer.timeit = timer.timeit, self._watching_timeit()

    def _watching_timeit(self) -> Callable[..., Any]:
        """`Timer.timeit`, with its two readings as points. They leave out the setup, as it does."""

        def timeit(timer: Any, number: int = 1_000_000) -> Any:
            counting = [each for each in self._totals if each.by_timeit and each.lacking <= 0]
            events = [[(kind, total) for total in counting] for kind in ("end", "start")]
            clock = timer.timer

            def read() -> Any:
                reading = clock()
                self._pass(self._clock(), events.pop() if events else (), 0, number)
                return reading

            timer.timer = read
            try:
                return self._timeit(timer, number)
            finally:
                timer.timer = clock

        return timeit
