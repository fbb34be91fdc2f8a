"""Why a function was traced or compiled more than once: it was made anew, or its arguments changed."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Callable, NamedTuple

_MOST_TRACES = 200


class RetracingWords(NamedTuple):
    """A framework's name for an array, and its advice: on a function made anew, a shape, and a Python value.

    Where Python numbers are traced like arrays, one is blamed only if no array's shape can be.
    """

    array: str
    made_anew: str
    on_shape: str
    on_value: str
    traces_numbers: bool = False


@dataclass
class _Trace:
    """One trace of a function: the identity of what keeps its traces, and what its arguments were."""

    owner: int | None = None
    arguments: dict[str, str] = field(default_factory=dict)


class Retracing:
    """The traces that were seen in one profile, by their function's name."""

    def __init__(self, words: RetracingWords) -> None:
        self._words = words
        self._traces: dict[str, list[_Trace]] = {}
        # Kept alive, so that a new object cannot pass for an old one by its address.
        self._seen: list[Any] = []

    def add(self, name: str) -> bool:
        """Counts a trace, unless there are enough to know."""
        if sum(map(len, self._traces.values())) >= _MOST_TRACES:
            return False
        self._traces.setdefault(name, []).append(_Trace())
        return True

    def describe(self, name: str, owner: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        """Records the call that led to the name's last trace."""
        trace = self._traces[name][-1]
        self._seen.append(owner)
        trace.owner = id(owner)
        given = inspect.signature(function).bind(*args, **kwargs)
        trace.arguments = {name: self._signature(value) for name, value in given.arguments.items()}

    def notes(self) -> dict[str, tuple[int, str]]:
        return {name: (len(traces), " ".join(self._reasons(name))) for name, traces in self._traces.items()}

    def _signature(self, value: Any, depth: int = 0) -> str:
        """What a framework tells one argument from another by."""
        if hasattr(value, "shape") and hasattr(value, "dtype") and "Variable" not in type(value).__name__:
            return f"{self._words.array} {getattr(value.dtype, 'name', value.dtype)}{list(value.shape)}"
        if value is None or isinstance(value, (numbers.Number, str, bytes)):
            return f"the Python value {value!r}"[:80]
        if depth < 3 and isinstance(value, (list, tuple, Mapping)):
            items = list(value.values() if isinstance(value, Mapping) else value)
            shown = ", ".join(self._signature(each, depth + 1) for each in items[:20])
            return f"({shown}; {len(items)} items)"
        self._seen.append(value)
        return f"the {type(value).__name__} at {id(value):#x}"

    def _reasons(self, name: str) -> Iterator[str]:
        traces = self._traces[name]
        words = self._words
        if traces[0].owner and len({each.owner for each in traces}) > max(1, len(traces) / 2):
            yield words.made_anew.format(name=name)
        changes: dict[bool, list[str]] = {True: [], False: []}
        for argument in traces[0].arguments:
            values = list(dict.fromkeys(each.arguments.get(argument, "absent") for each in traces))
            if len(values) > 1:
                shaped = all(value.lstrip("(").startswith(words.array) for value in values)
                change = f"The argument {argument} of {name} changes: {values[0]}, then {values[1]}."
                changes[shaped].append(f"{change} {words.on_shape if shaped else words.on_value}")
        yield from changes[True]
        yield from () if changes[True] and words.traces_numbers else changes[False]


def callers_of(frame: FrameType) -> Iterator[FrameType]:
    """The nearest first."""
    above = frame.f_back
    while above:
        yield above
        above = above.f_back
