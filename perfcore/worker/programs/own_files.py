"""Finds and parses the user's own files of a program: the main file and the local modules that it imports."""

from __future__ import annotations

import ast
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from .. import prelude
from .invocation import Invocation, Notebook

# Imports are followed breadth-first until this much source has been read.
_MAX_BYTES = 2_000_000
_UNREADABLE = (OSError, SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True, eq=False)
class OwnFile:
    """A source file of the user's and its syntax tree. For a `notebook`, `source` is the converted text."""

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
    """Parse a program's main file and the local modules that it imports. The main file comes first.

    Modules are searched for in the `first` folders, and then next to `path`. Return an empty list if the main
    file is not the user's, or if this Python cannot parse it.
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
            if imported not in seen and size + os.path.getsize(imported) <= _MAX_BYTES:
                seen.add(imported)
                size += os.path.getsize(imported)
                parsed = _read(imported)
                if parsed:
                    found.append(parsed)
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
    """Return whether a statement is `if __name__ == "__main__"`, possibly with further conditions."""
    if not isinstance(statement, ast.If):
        return False
    compared = (each for each in ast.walk(statement.test) if isinstance(each, ast.Compare))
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
    """Yield the files that Python runs to import a module, including its packages' `__init__.py` files.

    `parts` is the module's dotted name, split at the dots. All the files come from the first of `folders`
    that contains any of them.
    """
    for folder in filter(None, folders):
        stems = [os.path.join(folder, *parts[: depth + 1]) for depth in range(len(parts))]
        paths = [path for stem in stems for path in (os.path.join(stem, "__init__.py"), f"{stem}.py")]
        if any(map(os.path.isfile, paths)):
            yield from filter(os.path.isfile, paths)
            return
