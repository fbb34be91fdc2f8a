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
    """An operator's call count and seconds per call of the case.

    With `runtime`, the entry is a part of the framework's dispatch code instead of an operator.
    """

    name: str
    runtime: bool
    old_calls: float | None
    new_calls: float
    old_seconds: float | None
    new_seconds: float


@dataclass(frozen=True)
class NativeTime:
    """A breakdown of the time in a framework's native code, listing the `operators` that matter most.

    `parts` splits the added time into three fractions that add up to 1: more operator calls, slower operators
    and slower dispatch. It is None if there is only one side.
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
    """Return the breakdown of native time, from each side's operators and its native `seconds` per call.

    Both arguments hold the old side and then the new, or only one side.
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
    """Return the profiler's timings, scaled down to fit the `native` seconds of an unprofiled call."""
    timings = {(name, False): each for name, each in profiled.operators.items()}
    timings |= {(name, True): each for name, each in profiled.runtime.items()}
    scale = min(1, native / (sum(seconds for _, seconds in timings.values()) or 1))
    return {key: (calls, max(0, seconds * scale)) for key, (calls, seconds) in timings.items()}


def _parts(fast: _Timings, slow: _Timings, natives: Sequence[float]) -> dict[str, float]:
    """Split the growth in native time into more operators, slower operators and slower dispatch.

    An added operator call is priced at its time on the faster side, plus the lower of the two sides' dispatch
    costs per call.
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
