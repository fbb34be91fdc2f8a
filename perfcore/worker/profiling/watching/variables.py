"""Logs each environment variable that Python code reads, with its default and the file that reads it."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

# These modules only forward the lookup, so the real reader is further up the stack.
_FORWARDING_MODULES = ("os", "collections.abc", "_collections_abc", __name__)


def start(write: Callable[[Any], None], arguments: object, clock: object) -> None:
    kind: Any = type(os.environ)
    usual = kind.__getitem__
    seen = set()

    def getitem(variables: Any, name: Any) -> Any:
        frame: FrameType | None = sys._getframe(1)
        default = None
        while frame and frame.f_globals.get("__name__") in _FORWARDING_MODULES:
            default = frame.f_locals.get("default", default)
            frame = frame.f_back
        if frame and isinstance(name, str) and (name, frame.f_code) not in seen:
            seen.add((name, frame.f_code))
            shown = str(default) if isinstance(default, (str, int, float)) else None
            write((str(name), shown, frame.f_code.co_filename))
        return usual(variables, name)

    kind.__getitem__ = getitem
