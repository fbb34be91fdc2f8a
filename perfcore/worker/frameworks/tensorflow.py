"""What a framework does behind a warm step: tracing or compiling again, and for which arguments."""

from __future__ import annotations

import inspect
import numbers
import sys
from collections.abc import Mapping
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any, Callable

from ..protocol import Message

_MOST_RECORDS = 200
_TRACES = "func_graph_from_py_func"
_FUNCTION_FILES = ("def_function.py", "polymorphic_function.py")


class Watcher:
    """Reads the framework's own frames as the tracer meets them, so nothing of it is patched."""

    def __init__(self) -> None:
        self._traces: list[Message] = []
        self._xla = False
        # Kept alive, so that a new object cannot pass for an old one by its address.
        self._seen: list[Any] = []

    def for_code(self, code: CodeType) -> Callable[[FrameType], None] | None:
        if code.co_name == _TRACES:
            return self._traced
        if code.co_name == "_compile" and code.co_filename.endswith("_dynamo/convert_frame.py"):
            return self._compiled
        return self._called if _is_function_call(code) else None

    def report(self) -> Message:
        return {"traces": self._traces, "xla": self._xla or "jax" in sys.modules}

    def _called(self, frame: FrameType) -> None:
        function = frame.f_locals.get("self")
        self._xla = self._xla or any(
            getattr(function, n, None) for n in ("_jit_compile", "_experimental_compile")
        )

    def _traced(self, frame: FrameType) -> None:
        callers, above = [], frame.f_back
        while above:
            callers.append(above)
            above = above.f_back
        # The body of a loop or a branch is traced as a part of its function.
        if any(each.f_code.co_name == _TRACES for each in callers) or len(self._traces) >= _MOST_RECORDS:
            return
        record: Message = {"function": str(frame.f_locals.get("name")), "object": None, "arguments": {}}
        self._traces.append(record)
        # A framework's private names may change, and the trace itself is still worth knowing of.
        with suppress(Exception):
            known = next(each for each in callers if _is_function_call(each.f_code)).f_locals
            self._seen.append(known["self"])
            record["object"] = id(known["self"])
            given = inspect.signature(known["self"]._python_function).bind(*known["args"], **known["kwds"])
            record["arguments"] = {name: self._signature(value) for name, value in given.arguments.items()}

    def _compiled(self, frame: FrameType) -> None:
        with suppress(Exception):
            code = frame.f_locals["code"]
            failures = sys.modules["torch._dynamo.utils"].guard_failures.get(code, [])
            reason = str(getattr(failures[-1], "reason", failures[-1]))[:200] if failures else None
            self._traces.append({"function": code.co_name, "object": None, "arguments": {}, "reason": reason})

    def _signature(self, value: Any, depth: int = 0) -> str:
        """What tf.function tells one argument from another by."""
        if hasattr(value, "shape") and hasattr(value, "dtype") and "Variable" not in type(value).__name__:
            return f"a tensor {getattr(value.dtype, 'name', value.dtype)}{list(value.shape)}"
        if value is None or isinstance(value, (numbers.Number, str, bytes)):
            return f"the Python value {value!r}"[:80]
        if depth < 3 and isinstance(value, (list, tuple, Mapping)):
            items = list(value.values() if isinstance(value, Mapping) else value)
            return (
                f"({', '.join(self._signature(each, depth + 1) for each in items[:20])}; {len(items)} items)"
            )
        self._seen.append(value)
        return f"the {type(value).__name__} at {id(value):#x}"


def _is_function_call(code: CodeType) -> bool:
    return code.co_name == "__call__" and code.co_filename.endswith(_FUNCTION_FILES)
