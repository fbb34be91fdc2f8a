"""Measures the sections that a program times itself ("stretches"), from inside the program's process.

This module keeps its imports to a minimum, because they add to the program's run time.
"""

from __future__ import annotations

import sys
from resource import RUSAGE_SELF, getrusage
from time import process_time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Callable

# The name under which instrumented code calls the stopwatch.
STOPWATCH = "_perfcore_stopwatch"


class _Total:
    """The accumulated timings of one section of a program.

    `began` holds the clock readings at the start of each execution in progress.

    Timing can be restricted to one call path, such as only when `main` calls `train` and `train`
    calls the function that contains the section. `missing_calls` counts the calls of that path that
    are not in progress now, so the section is timed only while it is 0.
    """

    def __init__(self, name: str, is_local: bool, calls: int, by_timeit: bool) -> None:
        self.name = name
        self.is_local = is_local
        self.missing_calls = calls
        self.by_timeit = by_timeit
        self.began: dict[int, list[float]] = {}
        self.wall = 0.0
        self.cpu = 0.0
        self.waits = 0.0
        self.starts = 0
        self.ends = 0
        self.passes = 0
        self.spans: list[tuple[float, float]] = []


class Stopwatch:
    """A timer that an instrumented program calls at the start and end of each timed section.

    `stretches` lists the sections. Each call passes a number that identifies a place in the source,
    and `events[number]` lists what happens there, as (kind of event, index of the section). The
    stopwatch's own overhead is excluded from the sections, and is summed in `own_seconds`.

    A tracing profiler can set the callbacks `on_start` and `on_end`. A sampling profiler can set
    `keeps_spans` to record when each execution of a section began and ended.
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
        # Unpickle as a harmless stand-in that accepts a point's number and times nothing.
        return getattr, (range(0), "count")

    def totals(self) -> dict[str, tuple[float, ...]]:
        """Return the total timings of each timed section of the program that has finished at least once.

        Each section's name maps to (executions, wall time, CPU time, voluntary context switches,
        starts, ends). The last two count how often the program reached the section's start and its end.
        """
        return {
            t.name: (t.passes, t.wall, t.cpu, t.waits, t.starts, t.ends) for t in self._totals if t.passes
        }

    def spans(self) -> dict[str, list[tuple[float, float]]]:
        return {each.name: sorted(each.spans) for each in self._totals}

    def _pass(self, wall: float, events: Sequence[tuple[str, _Total]], frame: int, passes: int) -> None:
        cpu = process_time()
        waits = getrusage(RUSAGE_SELF).ru_nvcsw
        # The clocks are filled in last, to exclude this method's time. An end also restarts its stretch, in
        # case another end follows before the next start.
        now = [0.0, 0.0, waits]
        for kind, total in events:
            key = frame if total.is_local else 0
            if kind in ("enter", "leave"):
                self._enter_or_leave(total, kind == "enter")
            elif kind == "start" and total.missing_calls <= 0:
                total.began[key] = now
                total.starts += 1
                if self.on_start:
                    self.on_start()
            elif kind == "end" and total.missing_calls <= 0 and key in total.began:
                began = total.began[key]
                total.began[key] = now
                # Another thread may have registered a start without filling in its clocks yet.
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

    def _enter_or_leave(self, total: _Total, entering: bool) -> None:
        total.missing_calls += -1 if entering else 1
        if total.by_timeit and not self._timeit and "timeit" in sys.modules:
            timer = sys.modules["timeit"].Timer
            self._timeit = timer.timeit
            timer.timeit = self._watching_timeit()

    def _watching_timeit(self) -> Callable[..., Any]:
        """Return a replacement for `timeit.Timer.timeit` that also starts and stops this stopwatch.

        It does so at the moments when `timeit` reads its own clock, so the setup code is not timed.
        """

        def timeit(timer: Any, number: int = 1_000_000) -> Any:
            counting = [each for each in self._totals if each.by_timeit and each.missing_calls <= 0]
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
