"""The source of the functions in a profile, read from their files. Nothing is imported."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path

from perfcore.support.files import read_limited

_MAX_FILE_BYTES = 5_000_000
_MOST_LINES_OF_A_STATEMENT = 6
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Code:
    """A function's numbered `lines`, and the lines of the module `constants` that it reads.

    `meaning` is a fingerprint that stays the same when only comments or layout change.
    """

    constants: list[tuple[int, str]]
    lines: list[tuple[int, str]]
    meaning: str


class SourceFile:
    """A parsed Python file with its functions by dotted name. An unreadable or invalid file has none."""

    def __init__(self, path: str | Path) -> None:
        self.lines: list[str] = []
        self.tree = ast.Module([], [])
        with (
            suppress(OSError, SyntaxError, ValueError, RecursionError),
            warnings.catch_warnings(action="ignore"),
        ):
            self.lines = decode_source(read_limited(Path(path), _MAX_FILE_BYTES)).split("\n")
            self.tree = ast.parse("\n".join(self.lines))
        self._nodes = list(_functions(self.tree))

    def name_at(self, line: int) -> str | None:
        """Return the name of the innermost function that contains a line. Lambdas do not count."""
        holding = [name for name, node in self._nodes if _first_line(node) <= line <= (node.end_lineno or 0)]
        return holding[-1] if holding else None

    def code_of(self, name: str, line: int = 0) -> Code | None:
        """Return a function's code without its docstring, along with the module constants that it reads.

        If several functions have the name, use the one that contains `line`, or else the last.
        """
        if not (nodes := [node for each, node in self._nodes if each == name]):
            return None
        node = next(
            (each for each in nodes if _first_line(each) <= line <= (each.end_lineno or 0)), nodes[-1]
        )
        read = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        constants = [each for each in self.tree.body if not read.isdisjoint(assigned_by(each))]
        docstring = node.body[:1] if ast.get_docstring(node) is not None else []
        read_lines = [(n, self.lines[n - 1]) for n in sorted(_spans(constants))]
        own_lines = [(n, self.lines[n - 1]) for n in sorted(_spans([node]) - _spans(docstring))]
        return Code(read_lines, own_lines, " ".join(map(meaning_of, [*constants, node])))

    def statement_at(self, line: int) -> list[tuple[int, str]]:
        """Return the numbered lines of the statement that contains `line`. For a block, return its header."""
        holding = [
            each for each in ast.walk(self.tree) if isinstance(each, ast.stmt) and line in span_of(each)
        ]
        numbers = range(line, line + 1)
        if node := min(holding, key=lambda each: len(span_of(each)), default=None):
            body = getattr(node, "body", None)
            whole = range(node.lineno, body[0].lineno) if body else span_of(node)
            numbers = whole if line in whole and len(whole) <= _MOST_LINES_OF_A_STATEMENT else numbers
        found = [(n, self.lines[n - 1]) for n in numbers if 0 < n <= len(self.lines)]
        return [(n, text) for n, text in found if text.strip() and not text.lstrip().startswith("#")]


class SourceFiles(dict[str, SourceFile]):
    """A cache of parsed source files, by path."""

    def __missing__(self, path: str) -> SourceFile:
        return self.setdefault(path, SourceFile(path))


def meaning_of(statement: ast.stmt) -> str:
    """Return a fingerprint of a statement that ignores comments, docstrings, annotations and layout."""
    bare = deepcopy(statement)
    for node in ast.walk(bare):
        if isinstance(node, _Function):
            node.returns = None
            if ast.get_docstring(node) is not None:
                node.body = node.body[1:]
        elif isinstance(node, ast.arg):
            node.annotation = None
    return ast.dump(bare)


def assigned_by(statement: ast.AST) -> set[str]:
    """Return the names and attribute names that a statement assigns to."""
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return set()
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    stored = (each for target in targets for each in ast.walk(target))
    return {name_of(each) for each in stored if isinstance(getattr(each, "ctx", None), ast.Store)} - {""}


def name_of(node: ast.AST) -> str:
    """Return a node's name, or the last part of a dotted name. Return "" for any other node."""
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else ""


def _functions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, _Function]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _Function):
            yield prefix + child.name, child
        if isinstance(child, _Function | ast.ClassDef):
            yield from _functions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _functions(child, prefix)


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def span_of(node: ast.stmt) -> range:
    return range(_first_line(node), (node.end_lineno or node.lineno) + 1)


def _spans(nodes: Iterable[ast.stmt]) -> set[int]:
    return {number for node in nodes for number in span_of(node)}
