"""Native time by operator, and whether it grew by more operators, by slower ones, or by their dispatch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from perfcore.reports.model import Block, Paragraph, Table
from perfcore.support.units import format_number, format_seconds
from perfcore.worker.protocol import Operators

_MOST_LISTED = 6
_LISTED = 0.02
_PARTS = {
    "more_operators": "more operators",
    "slower_operators": "slower operators",
    "dispatch": "slower dispatch",
}

# By name and by whether it is the runtime's: calls and seconds.
_Spans = dict[tuple[str, bool], tuple[float, float]]


@dataclass(frozen=True)
class OperatorTime:
    """An operator's calls and seconds in a step, or those of a part of the `runtime` around the operators."""

    name: str
    runtime: bool
    old_calls: float | None
    new_calls: float
    old_seconds: float | None
    new_seconds: float


@dataclass(frozen=True)
class NativeTime:
    """The operators that count most, and the `parts` of the native time's growth, which add up to 1."""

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
            rows.append([each.name + " (dispatch)" * each.runtime, *calls, *times])
        yield Table(["in the framework's profiler", *header], rows, header)


def native_time(profiled: Sequence[Operators], seconds: Sequence[float]) -> NativeTime:
    """From each side's operators and its native `seconds` in a step: old and new, or those of one side."""
    sides = list(map(_scaled, profiled, seconds))
    way = 1 if seconds[-1] >= seconds[0] else -1
    fast, slow = [{}, *sides][-2:][::way]
    growth = {key: slow.get(key, (0, 0))[1] - fast.get(key, (0, 0))[1] for key in fast | slow}
    whole = abs(seconds[-1] - seconds[0]) if sides[1:] else seconds[0]
    rows = []
    for key in sorted(growth, key=lambda key: -abs(growth[key]))[:_MOST_LISTED]:
        old = sides[0].get(key, (0, 0)) if sides[1:] else (None, None)
        new = sides[-1].get(key, (0, 0))
        if abs(growth[key]) >= _LISTED * whole:
            rows.append(OperatorTime(*key, old[0], new[0], old[1], new[1]))
    return NativeTime(rows, _parts(fast, slow, sorted(seconds)) if sides[1:] else None)


def _scaled(profiled: Operators, native: float) -> _Spans:
    """The profiler slows a step, so its times are fitted into the `native` time that it has without."""
    spans = {(name, False): each for name, each in profiled.operators.items()}
    spans |= {(name, True): each for name, each in profiled.runtime.items()}
    scale = min(1, native / (sum(seconds for _, seconds in spans.values()) or 1))
    return {key: (calls, max(0, seconds * scale)) for key, (calls, seconds) in spans.items()}


def _parts(fast: _Spans, slow: _Spans, natives: Sequence[float]) -> dict[str, float]:
    """An added call counts at its time on the faster side, with as much dispatch as a call has on both."""
    whole = natives[1] - natives[0] or 1
    counts = []
    dispatch = []
    for spans, native in zip((fast, slow), natives, strict=True):
        operators = [each for (_, is_runtime), each in spans.items() if not is_runtime]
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
