"""Inspecting a file that the user has named, without running it."""

import ast
import json
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_limited
from perfcore.worker.programs.own_files import is_main_guard as is_main_guard

# The largest script, in bytes. A syntax tree takes up to 500 times as much memory as its source.
LARGEST = 1_000_000


@dataclass(frozen=True)
class ScriptFile:
    """A script file as the user named it on the command line.

    `entry` is the function name in FILE:function, or the `::test_a` part of a pytest node id. `arguments` are
    the words given after --.
    """

    path: Path
    entry: str
    arguments: tuple[str, ...]

    @classmethod
    def named(cls, word: str | Path, arguments: Sequence[str]) -> "ScriptFile":
        path = Path(os.path.expanduser(word)).absolute()
        entry = ""
        # The parameters in a pytest node id may hold any text, which `Path` would normalize.
        file, marks, node = str(word).partition("::")
        if marks and not os.path.exists(path):
            path = Path(os.path.expanduser(file)).absolute()
            entry = marks + node
        elif not path.exists() and (named := re.fullmatch(r"(.+):([\w.]+)", str(path), re.DOTALL)):
            path = Path(named[1])
            entry = named[2]
        if not path.exists():
            raise PerfcoreError(
                f"The script {path} cannot be read: No such file or directory. Check its path."
            )
        return cls(path, entry, tuple(arguments))

    @cached_property
    def source(self) -> bytes:
        """The file's bytes. Reading them raises PerfcoreError if the file is unreadable or not text."""
        remedy = "Give a Python file of ordinary size, saved as UTF-8."
        try:
            source = read_limited(self.path, LARGEST)
        except OSError as error:
            raise PerfcoreError(f"{self.path} cannot be read: {error.strerror}. {remedy}") from None
        if b"\0" in source:
            what = "in UTF-16 or UTF-32" if json.detect_encoding(source) != "utf-8" else "not text"
            raise PerfcoreError(f"{self.path} is {what}, so Python cannot run it. {remedy}")
        return source

    @cached_property
    def body(self) -> list[ast.stmt] | None:
        """The file's top-level statements, or None if this Python cannot parse it.

        The file may be written for a later Python, so a syntax error is not reported here.
        """
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.source).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """The statements that importing the file may run, with `if` and `try` blocks flattened."""
        return list(_unnested(self.body or ()))

    def require_not_called(self, names: Sequence[str]) -> None:
        """Raise an error if importing the file would call any of the named functions to be timed."""
        called = {
            node.func.id
            for each in self.statements
            if not isinstance(each, ast.FunctionDef | ast.ClassDef)
            for node in ast.walk(each)
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        }
        if both := sorted(called.intersection(names)):
            raise PerfcoreError(
                f"{self.path.name} has {both[0]} to time, and also calls it as a program would. Write "
                f"{self.path.name}:__main__ to time it whole, or guard that call with `if __name__ == ...`."
            )


def _unnested(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for each in body:
        if isinstance(each, ast.If):
            if not is_main_guard(each):
                yield from _unnested(each.body)
            yield from _unnested(each.orelse)
        elif isinstance(each, ast.Try):
            yield from _unnested([*each.body, *each.orelse, *each.finalbody])
        else:
            yield each


def required_arguments(function: ast.FunctionDef | ast.AsyncFunctionDef) -> int:
    return len(function.args.posonlyargs) + len(function.args.args) - len(function.args.defaults)
