"""A breakdown of the time in a framework's native code by operator, such as a matrix product.

Added time is attributed to more operator calls, to slower operators, or to slower dispatch of operators.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from perfcore.reports.model import Block, Paragraph, Table
from perfcore.support.units import format_number, format_seconds
from perfcore.worker.protocol import Operators

_MOST_LISTED = 6
_MIN_SHARE = 0.02
_PARTS = {
    "more_operators": "more operators",
    "slower_operators": "slower operators",
    "dispatch": "slower dispatch",
}

# Maps (name, whether it is part of the framework's runtime) to (calls, seconds).
_Timings = dict[tuple[str, bool], tuple[float, float]]


@dataclass(frozen=True)
class OperatorTime:
    """How often a framework operator runs during one call of the case, and how long it takes in total.

    If `runtime` is true, the entry is for part of the framework's dispatch code, not an operator.
    """

    name: str
    runtime: bool
    old_calls: float | None
    new_calls: float
    old_seconds: float | None
    new_seconds: float


@dataclass(frozen=True)
class NativeTime:
    """A breakdown of the time in a framework's native code, with the most important `operators`.

    `parts` gives the fractions of the slowdown in native code that are due to more operator calls,
    slower operators and slower dispatch. It is None if only one side was profiled.
    """

    operators: list[OperatorTime]
    parts: dict[str, float] | None

    def blocks(self) -> Iterator[Block]:
        if self.parts:
            most = sorted(self.parts.items(), key=lambda part: -part[1])
            listed = ", ".join(f"{_PARTS[name]} {share:.0%}" for name, share in most).replace("-0%", "0%")
            yield Paragraph(f"The native time grew by: {listed}.")
        header = ["old calls", "new calls", "old", "new"] if self.parts is not None else ["calls", "time"]
        rows = []
        for each in self.operators:
            calls = [format_number(n) for n in (each.old_calls, each.new_calls) if n is not None]
            times = [
                format_seconds(t) if t else "-" for t in (each.old_seconds, each.new_seconds) if t is not None
            ]
            name = f"{each.name} (dispatch)" if each.runtime else each.name
            rows.append([name, *calls, *times])
        yield Table(["in the framework's profiler", *header], rows, header)


def native_time(profiled: Sequence[Operators], seconds: Sequence[float]) -> NativeTime:
    """Return a breakdown of the time spent in native code, by framework operator (such as matmul).

    `profiled` holds the operators' timings, and `seconds` the total native time per call. Each has
    one entry per side, the old side first. There may be only one side.
    """
    sides = list(map(_scaled, profiled, seconds))
    fast, slow = sides if len(sides) > 1 else ({}, sides[0])
    if seconds[-1] < seconds[0]:
        fast, slow = slow, fast
    growth = {key: slow.get(key, (0, 0))[1] - fast.get(key, (0, 0))[1] for key in fast | slow}
    whole = abs(seconds[-1] - seconds[0]) if sides[1:] else seconds[0]
    rows = []
    for key in sorted(growth, key=lambda key: -abs(growth[key]))[:_MOST_LISTED]:
        old = sides[0].get(key, (0, 0)) if sides[1:] else (None, None)
        new = sides[-1].get(key, (0, 0))
        if abs(growth[key]) >= _MIN_SHARE * whole:
            rows.append(OperatorTime(*key, old[0], new[0], old[1], new[1]))
    return NativeTime(rows, _parts(fast, slow, sorted(seconds)) if sides[1:] else None)


def _scaled(profiled: Operators, native: float) -> _Timings:
    """Return each operator's call count and time, with the times scaled to total at most `native`.

    `native` is the number of seconds that one call spends in native code without the profiler.
    """
    timings = {(name, False): each for name, each in profiled.operators.items()}
    timings |= {(name, True): each for name, each in profiled.runtime.items()}
    scale = min(1, native / (sum(seconds for _, seconds in timings.values()) or 1))
    return {key: (calls, max(0, seconds * scale)) for key, (calls, seconds) in timings.items()}


def _parts(fast: _Timings, slow: _Timings, natives: Sequence[float]) -> dict[str, float]:
    """Return the fractions of a slowdown in native code that are due to each of three causes.

    The causes are more operator calls, slower operators and slower dispatch. Each extra call is
    assumed to cost the operator's time per call on the faster side, plus the lower of the two
    sides' dispatch overheads per call.
    """
    whole = natives[1] - natives[0] or 1
    counts = []
    dispatch = []
    for timings, native in zip((fast, slow), natives, strict=True):
        operators = [each for (_, is_runtime), each in timings.items() if not is_runtime]
        counts.append(sum(calls for calls, _ in operators))
        dispatch.append((native - sum(seconds for _, seconds in operators)) / max(counts[-1], 1))
    more = (counts[1] - counts[0]) * min(dispatch)
    slower = 0.0
    for key in (key for key in {*fast, *slow} if not key[1]):
        (calls, seconds) = fast.get(key, (0, 0))
        (slow_calls, slow_seconds) = slow.get(key, (0, 0))
        added = (slow_calls - calls) * (seconds / calls if calls else slow_seconds / slow_calls)
        more = more + added
        slower = slower + slow_seconds - seconds - added
    return dict(zip(_PARTS, (more / whole, slower / whole, 1 - (more + slower) / whole), strict=True))
