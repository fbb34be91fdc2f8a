"""Explains why a function was traced or compiled repeatedly: it was recreated, or its arguments changed."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Callable, NamedTuple

_MAX_TRACES = 200


class RetracingWords(NamedTuple):
    """One framework's wording of the advice for a function that is traced and compiled repeatedly.

    - `array` is the framework's word for an array.
    - `made_anew` is the advice if the function is recreated each time.
    - `on_shape` is the advice if the shape of an argument changes.
    - `on_value` is the advice if the value of a plain Python argument changes.
    - `traces_numbers` is true if the framework treats Python numbers like arrays, so that a new number does
      not force a new trace. A changed Python argument may then be harmless, so the user sees `on_value` only
      if no change of shape explains the new trace.
    """

    array: str
    made_anew: str
    on_shape: str
    on_value: str
    traces_numbers: bool = False


@dataclass
class _Trace:
    """One occasion on which a framework traced a function in order to compile it.

    `owner` is the id of the object that caches the result. `arguments` describes each argument, for example
    by its shape and dtype.
    """

    owner: int | None = None
    arguments: dict[str, str] = field(default_factory=dict)


class Retracing:
    """A record of each time that a framework traced a function for compilation during one profile."""

    def __init__(self, words: RetracingWords) -> None:
        self._words = words
        self._traces: dict[str, list[_Trace]] = {}
        # Keep these objects alive, so that a new object cannot reuse the id of an old one.
        self._seen: list[Any] = []

    def add(self, name: str) -> bool:
        """Record that the framework has traced the function `name` once more, and return True.

        Return False without recording anything if there are already `_MAX_TRACES` records.
        """
        if sum(map(len, self._traces.values())) >= _MAX_TRACES:
            return False
        self._traces.setdefault(name, []).append(_Trace())
        return True

    def describe(self, name: str, owner: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        """Record the arguments of the latest call that made the framework trace the function `name`.

        `owner` is the object that caches the compiled function. A different owner on every trace shows
        that the program keeps creating the function anew instead of reusing it.
        """
        trace = self._traces[name][-1]
        self._seen.append(owner)
        trace.owner = id(owner)
        given = inspect.signature(function).bind(*args, **kwargs)
        trace.arguments = {name: self._signature(value) for name, value in given.arguments.items()}

    def notes(self) -> dict[str, tuple[int, str]]:
        return {name: (len(traces), " ".join(self._reasons(name))) for name, traces in self._traces.items()}

    def _signature(self, value: Any, depth: int = 0) -> str:
        """Describe the properties of an argument that decide whether a framework traces again."""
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
        shape_changes = []
        value_changes = []
        for argument in traces[0].arguments:
            values = list(dict.fromkeys(each.arguments.get(argument, "absent") for each in traces))
            if len(values) > 1:
                change = f"The argument {argument} of {name} changes: {values[0]}, then {values[1]}."
                if all(value.lstrip("(").startswith(words.array) for value in values):
                    shape_changes.append(f"{change} {words.on_shape}")
                else:
                    value_changes.append(f"{change} {words.on_value}")
        yield from shape_changes
        if not (shape_changes and words.traces_numbers):
            yield from value_changes


def callers_of(frame: FrameType) -> Iterator[FrameType]:
    """Yield the frames above `frame` on the call stack, nearest first."""
    above = frame.f_back
    while above:
        yield above
        above = above.f_back
