"""The user's own files in a program: its main one, and those beside it that this imports."""

from __future__ import annotations

import ast
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from .. import prelude
from .invocation import Invocation, Notebook

# Imports are followed, the nearest first, until this much has been read.
_MOST_BYTES = 2_000_000
_UNREADABLE = (OSError, SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True, eq=False)
class OwnFile:
    """A file and its syntax tree. For a `notebook`, the source is its text."""

    path: str
    source: bytes
    tree: ast.Module
    notebook: Notebook | None = None

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def place(self, line: int) -> str:
        return self.notebook.place(line) if self.notebook else str(line)


def read_own_files(path: str, invocation: Invocation, first: Sequence[str] = ()) -> list[OwnFile]:
    """The main file first, or none if it is not the user's or this Python cannot read it.

    Modules are looked for in the `first` folders, and then beside the path.
    """
    folders = [*first, os.path.dirname(path)]
    if invocation.module:
        paths = list(_files_of([*invocation.module.split("."), "__main__"], folders))
        path = paths[-1] if paths and not paths[-1].endswith("__init__.py") else ""
    main = _read(path, invocation.notebook)
    if not main:
        return []
    folders.append(prelude.package_of(main.path, main.source)[0])
    found = [main]
    seen = {main.path}
    size = len(main.source)
    for file in found:
        for imported in _imported_by(file, folders):
            if imported not in seen and size + os.path.getsize(imported) <= _MOST_BYTES:
                seen.add(imported)
                size += os.path.getsize(imported)
                found.extend(filter(None, [_read(imported)]))
    return found


def parsed_notebook(path: str, notebook: Notebook) -> OwnFile:
    return OwnFile(path, notebook.text.encode(), _parsed(notebook.text, path), notebook)


def _parsed(source: str | bytes, path: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source, path)


def is_future(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def is_main_guard(statement: ast.AST) -> bool:
    """Whether it is `if __name__ == "__main__"`, alone or with other conditions."""
    tests = ast.walk(statement.test) if isinstance(statement, ast.If) else ()
    compared = (each for each in tests if isinstance(each, ast.Compare))
    texts = (ast.dump(each) for each in compared if isinstance(each.ops[0], (ast.Eq, ast.In)))
    return any("id='__name__'" in text and "'__main__'" in text for text in texts)


def _read(path: str, notebook: Notebook | None = None) -> OwnFile | None:
    with suppress(*_UNREADABLE):
        if notebook:
            return parsed_notebook(path, notebook)
        with open(path, "rb") as stream:
            source = stream.read()
        return OwnFile(path, source, _parsed(source, path))
    return None


def _imported_by(file: OwnFile, folders: Sequence[str]) -> Iterator[str]:
    for statement in _statements(file.tree):
        if isinstance(statement, ast.Import):
            for alias in statement.names:
                yield from _files_of(alias.name.split("."), folders)
        elif isinstance(statement, ast.ImportFrom):
            package = os.path.normpath(os.path.join(file.path, *[os.pardir] * statement.level))
            parts = statement.module.split(".") if statement.module else []
            for alias in statement.names:
                yield from _files_of([*parts, alias.name], [package] if statement.level else folders)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


def _files_of(parts: Sequence[str], folders: Sequence[str]) -> Iterator[str]:
    """The files that importing a dotted name runs, from the first folder that has any."""
    for folder in filter(None, folders):
        stems = [os.path.join(folder, *parts[: depth + 1]) for depth in range(len(parts))]
        paths = [path for stem in stems for path in (os.path.join(stem, "__init__.py"), f"{stem}.py")]
        if any(map(os.path.isfile, paths)):
            yield from filter(os.path.isfile, paths)
            return
