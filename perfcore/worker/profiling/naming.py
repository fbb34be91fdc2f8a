"""The functions that a profile met, described so that another process can match and show them."""

from __future__ import annotations

import os
import sys
from types import CodeType, FrameType
from typing import Any

from ..protocol import Message

_WORKER = os.path.dirname(os.path.dirname(__file__))
_STANDARD = os.path.dirname(os.__file__)


class Function:
    """`kind`: python; generated, by AutoGraph; ours; native; or builtin, for the interpreter's own."""

    def __init__(self, index: int, code: CodeType | None, name: str, module: str, kind: str) -> None:
        self.index, self.code, self.name, self.module, self.kind = index, code, name, module, kind
        self.calls = 0


class Names:
    def __init__(self) -> None:
        self._functions: dict[Any, Function] = {}

    def of_frame(self, frame: FrameType) -> Function:
        code = frame.f_code
        if id(code) not in self._functions:
            generated = "ag__" in (*code.co_freevars, *code.co_names) or code.co_name.startswith("tf__")
            kind = "ours" if code.co_filename.startswith(_WORKER) else "generated" if generated else "python"
            module = str(frame.f_globals.get("__name__"))
            self._functions[id(code)] = Function(len(self._functions), code, code.co_name, module, kind)
        return self._functions[id(code)]

    def of_native(self, called: Any) -> Function:
        owner = called.__self__
        kind = owner if isinstance(owner, type) else type(owner)
        module = str(
            called.__module__
            or next(
                each for each in kind.__mro__ if called.__name__ in vars(each) or each is object
            ).__module__
        )
        key = module, called.__name__
        if key not in self._functions:
            what = "builtin" if module in ("builtins", "sys") else "native"
            self._functions[key] = Function(len(self._functions), None, called.__name__, module, what)
        return self._functions[key]

    def report(self) -> list[Message]:
        folders = sorted(
            (os.path.join(os.path.abspath(each), "") for each in sys.path), key=len, reverse=True
        )
        return [_described(function, folders) for function in self._functions.values()]


def _described(function: Function, folders: list[str]) -> Message:
    """`owner` is the package, nothing for the standard library, or `user` for code that is not installed."""
    code, package = function.code, function.module.partition(".")[0]
    path = code.co_filename if code else getattr(sys.modules.get(function.module), "__file__", None) or ""
    if "-packages" in path or (path.startswith("<") and "frozen" not in path):
        owner = package
    elif path.startswith((_STANDARD, "<")) or (not path and function.module in sys.builtin_module_names):
        owner = ""
    else:
        owner = "user" if code else package
    file = next((path[len(each) :] for each in folders if path.startswith(each)), os.path.basename(path))
    return {
        "name": function.name,
        "title": getattr(code, "co_qualname", function.name).rpartition("<locals>.")[2],
        "file": file if code else function.module,
        "line": code.co_firstlineno if code else 0,
        "owner": owner,
        "package": package,
        "kind": function.kind,
        "calls": function.calls,
        "code": id(code),
    }
