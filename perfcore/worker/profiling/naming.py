"""Describes the functions in a profile, for the main process to display and match between sides."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

from ..protocol import FrameworkNotes, Function

_WORKER = os.path.dirname(os.path.dirname(__file__))
# These modules run a notebook's cells, and are not part of the notebook's own call paths.
_RUNNING_CELLS = ("IPython.core.interactiveshell", "IPython.core.async_helpers")
_STANDARD = os.path.dirname(os.__file__)


@dataclass
class SeenFunction:
    """A function seen during profiling. `code` is None for a native function."""

    index: int
    code: CodeType | None
    name: str
    module: str
    kind: str
    calls: int = 0


class Names:
    """A registry of the functions seen in a profile, numbered in order of first appearance."""

    def __init__(self) -> None:
        self._functions: dict[Any, SeenFunction] = {}

    @property
    def seen(self) -> list[SeenFunction]:
        return list(self._functions.values())

    def of_frame(self, frame: FrameType) -> SeenFunction:
        known = self._functions.get(id(frame.f_code))
        return known or self.add(frame.f_code, str(frame.f_globals.get("__name__")))

    def of_native(self, called: Any) -> SeenFunction:
        owner = called.__self__
        if owner is None:
            # A static method, such as an operator of torch 1, refers to its class but does not show it.
            owner = next((each for each in gc.get_referents(called) if isinstance(each, type)), None)
        kind = owner if isinstance(owner, type) else type(owner)
        definers = (each for each in kind.__mro__ if called.__name__ in vars(each) or each is object)
        module = str(called.__module__ or next(definers).__module__)
        key = module, called.__name__
        if key not in self._functions:
            what = "builtin" if module in ("builtins", "sys") else "native"
            name = called.__name__ or "<unnamed>"
            self._functions[key] = SeenFunction(len(self._functions), None, name, module, what)
        return self._functions[key]

    def add(self, code: Any, module: str) -> SeenFunction:
        """Register a Python function if it is new, and return its entry.

        `code` is a code object, or any object with the same name, file and line attributes.
        """
        if id(code) not in self._functions:
            is_ours = code.co_filename.startswith(_WORKER) or module in _RUNNING_CELLS
            kind = "ours" if is_ours else "python"
            self._functions[id(code)] = SeenFunction(len(self._functions), code, code.co_name, module, kind)
        return self._functions[id(code)]

    def labelled(self, hooks: Sequence[Any], steps: int) -> tuple[list[Function], FrameworkNotes]:
        """Return all the functions, labelled by the frameworks' `hooks`, and the notes that the hooks add.

        `steps` is the number of times that the case was called.
        """
        folders = sorted((os.path.join(os.path.abspath(p), "") for p in sys.path), key=len, reverse=True)
        functions = [_described(each, folders) for each in self.seen]
        notes = FrameworkNotes()
        for own in hooks:
            functions = [own.label(each, seen.code) for each, seen in zip(functions, self.seen)]
            own.add_notes(notes, [(each, seen.calls / steps) for each, seen in zip(functions, self.seen)])
        return functions, notes


def _described(function: SeenFunction, folders: list[str]) -> Function:
    code = function.code
    package = function.module.partition(".")[0]
    path = code.co_filename if code else getattr(sys.modules.get(function.module), "__file__", None) or ""
    if "-packages" in path or (path.startswith("<") and "frozen" not in path):
        owner = package
    elif path.startswith((_STANDARD, "<")) or (not path and function.module in sys.builtin_module_names):
        owner = ""
    else:
        owner = "user" if code else package
    file = next((path[len(each) :] for each in folders if path.startswith(each)), os.path.basename(path))
    title = getattr(code, "co_qualname", function.name).rpartition("<locals>.")[2]
    if function.name == "<module>" and function.module != "__main__":
        title = function.module
    if not code:
        return Function("", function.name, title, function.module, 0, owner, function.kind, path=path)
    stem = os.path.splitext(os.path.basename(file.replace(f"{os.sep}__init__.py", "")))[0]
    scope = "" if function.name == "<module>" else title.rpartition(".")[0]
    line = code.co_firstlineno
    return Function(stem, function.name, title, file, line, owner, function.kind, path=path, scope=scope)
