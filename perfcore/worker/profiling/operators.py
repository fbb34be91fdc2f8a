"""A step's operators, from the spans that its framework's own profiler records."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .. import frameworks
from ..cases import BuiltCase
from ..metrics import time as clock
from ..protocol import Operators
from ..traces import ProfilerSpan


def profile(case: BuiltCase, calls: int) -> Operators | None:
    """Those of the first framework whose profiler sees any."""
    turns = []
    for hooks, module in frameworks.imported():
        spans = hooks.operator_spans(module, lambda: turns.append(clock.turn(case, calls)))
        found = spans and added_up(spans, turns[-1].calls)
        if found and (found.operators or found.runtime):
            found.seconds = turns[-1].wall / turns[-1].calls
            return found
    return None


def added_up(spans: Iterable[ProfilerSpan], steps: int) -> Operators:
    """By name, the calls in a step and their own seconds, which are less those of the spans within them.

    That goes for spans on other threads too, for which a span's own thread only waits.
    """
    totals: dict[bool, dict[str, Any]] = {True: {}, False: {}}
    around: list[tuple[ProfilerSpan, list[float]]] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.seconds)):
        while around and not _holds(around[-1][0], span):
            around.pop()
        total = totals[span.is_operator].setdefault(span.name, [0, 0])
        total[0] += span.weight / steps
        total[1] += span.weight * span.seconds / steps
        if around:
            around[-1][1][1] -= span.weight * span.seconds / steps
        around.append((span, total))
    return Operators(totals[True], totals[False])


def _holds(outer: ProfilerSpan, inner: ProfilerSpan) -> bool:
    return inner.start + inner.seconds / 2 < outer.start + outer.seconds
