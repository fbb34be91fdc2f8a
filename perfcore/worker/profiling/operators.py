"""Measures the time of a case's operators, using the framework's own profiler."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .. import frameworks
from ..cases import BuiltCase
from ..metrics import time as clock
from ..protocol import Operators
from ..traces import ProfilerSpan


def profile(case: BuiltCase, calls: int) -> Operators | None:
    """Call the case `calls` times under a framework's own profiler, and return the time of each operator.

    The imported frameworks are tried in order until one records something. Return None if none does.
    """
    turns = []
    for hooks, module in frameworks.imported():
        spans = hooks.operator_spans(module, lambda: turns.append(clock.turn(case, calls)))
        if not spans:
            continue
        found = sum_spans(spans, turns[-1].calls)
        if found.operators or found.runtime:
            found.seconds = turns[-1].wall / turns[-1].calls
            return found
    return None


def sum_spans(spans: Iterable[ProfilerSpan], steps: int) -> Operators:
    """Sum the spans by name, and return each name's count and self time, averaged over `steps` calls.

    A span's self time excludes the spans nested in it. That includes nested spans on other threads, since the
    outer span's thread is only waiting for them.
    """
    operators: dict[str, Any] = {}
    runtime: dict[str, Any] = {}
    around: list[tuple[ProfilerSpan, list[float]]] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.seconds)):
        while around and not _holds(around[-1][0], span):
            around.pop()
        totals = operators if span.is_operator else runtime
        total = totals.setdefault(span.name, [0, 0])
        total[0] += span.weight / steps
        total[1] += span.weight * span.seconds / steps
        if around:
            _, outer_total = around[-1]
            outer_total[1] -= span.weight * span.seconds / steps
        around.append((span, total))
    return Operators(operators, runtime)


def _holds(outer: ProfilerSpan, inner: ProfilerSpan) -> bool:
    return inner.start + inner.seconds / 2 < outer.start + outer.seconds
