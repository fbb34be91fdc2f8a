"""The functions and constants that differ between two versions of a file, and the edits that undo them."""

import ast
import builtins
import difflib
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from perfcore.analyses.explain.sources import SourceFile, meaning_of, name_of, span_of

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign)
_METADATA_NAMES = ("__all__", "__version__")


@dataclass(eq=False)
class Definition:
    """A statement that binds a name in a module or class. `top` is the top-level statement around it."""

    name: str
    node: ast.stmt
    top: ast.stmt
    file: "DefiningFile"

    @property
    def can_be_undone(self) -> bool:
        return isinstance(self.node, (*_FUNCTIONS, *_ASSIGNMENTS)) and self.name not in _METADATA_NAMES

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @property
    def short_name(self) -> str:
        return getattr(self.node, "name", self.name.rpartition(".")[2])

    @cached_property
    def mentions(self) -> set[str]:
        """The names and attribute names that the definition's code uses."""
        return set(map(name_of, ast.walk(self.node))) - {""}

    def lines(self, indent: bytes = b"") -> list[bytes]:
        """Return the definition's source lines at the given indentation.

        For an import of several names, return an import of only the name that this definition binds.
        """
        if self.is_import:
            return [indent + ast.unparse(self.node).encode() + b"\n"]
        own = self.indent
        lines = [self.file.lines[number - 1] for number in span_of(self.node)]
        return [
            indent + line.removeprefix(own) if line.strip() and line.startswith(own) else line
            for line in lines
        ]

    @property
    def indent(self) -> bytes:
        line = self.file.lines[self.node.lineno - 1]
        return line[: len(line) - len(line.lstrip())]


class DefiningFile:
    """A Python file's definitions, by dotted name. A file that cannot be read or parsed has none."""

    def __init__(self, path: Path) -> None:
        body = SourceFile(path).tree.body
        contents = path.read_bytes() if body else b""
        self.start = BOM_UTF8 if contents.startswith(BOM_UTF8) else b""
        self.lines = contents.removeprefix(BOM_UTF8).splitlines(keepends=True)
        found = (Definition(name, node, top, self) for top in body for name, node in _bindings(top, ""))
        self.definitions = {each.name: each for each in found}

    def imports_above(self, statement: ast.stmt) -> list[ast.stmt]:
        tops = (each.top for each in self.definitions.values() if each.is_import)
        return sorted((each for each in tops if each.lineno < statement.lineno), key=lambda each: each.lineno)

    def at(self, line: int) -> Definition | None:
        """Return the function or assignment that contains a line."""
        holding = (each for each in self.definitions.values() if line in span_of(each.node))
        return next((each for each in holding if each.can_be_undone), None)


@dataclass(frozen=True)
class Change:
    """The `old` and the `new` version of a definition. `file` is the name of its file on the new side."""

    file: str
    old: Definition
    new: Definition

    @property
    def has_other_parameters(self) -> bool:
        return _parameters(self.old.node) != _parameters(self.new.node)

    def is_related_to(self, other: "Change") -> bool:
        """Return whether either of the two changed definitions mentions the other's name."""
        return any(
            first.new.short_name in second.old.mentions | second.new.mentions
            for first, second in ((self, other), (other, self))
        )


def _parameters(node: ast.stmt) -> list[str]:
    if not isinstance(node, _FUNCTIONS):
        return []
    return [each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)]


def change_between(file: str, old: Definition | None, new: Definition) -> Change | None:
    if not (old and old.can_be_undone and new.can_be_undone) or old.lines() == new.lines():
        return None
    return Change(file, old, new) if meaning_of(old.node) != meaning_of(new.node) else None


def undone(changes: Iterable[Change]) -> dict[str, bytes]:
    """Return the contents of the new side's files with these changes undone, keyed by file name.

    If the restored code uses a definition that the new file lacks, that definition is restored too.
    """
    by_file = defaultdict(list)
    for change in changes:
        by_file[change.file].append(change)
    return {file: _undone_in(own) for file, own in sorted(by_file.items())}


def patch_of(folder: Path, files: Mapping[str, bytes], paths: Mapping[str, str]) -> str:
    """Return a unified diff from the files now in `folder` to their new contents in `files`.

    `paths` maps each file's name to the path to show for it in the diff.
    """
    lines: list[bytes] = []
    for name, contents in files.items():
        texts = ((folder / name).read_bytes(), contents)
        before, after = (text.splitlines(keepends=True) for text in texts)
        path = paths[name].encode()
        lines += difflib.diff_bytes(difflib.unified_diff, before, after, b"a/" + path, b"b/" + path)
    ended = (each if each.endswith(b"\n") else each + b"\n\\ No newline at end of file\n" for each in lines)
    return b"".join(ended).decode(errors="replace")


def _undone_in(changes: list[Change]) -> bytes:
    file = changes[0].new.file
    # Keep one list of replacement lines for each original line, so that edits do not shift each other.
    replacements = [[line] for line in file.lines]
    before: dict[int, list[bytes]] = defaultdict(list)
    present = set(file.definitions)
    for change in sorted(changes, key=lambda each: each.new.node.lineno):
        span = span_of(change.new.node)
        indent = change.new.indent
        replacements[span.start - 1 : span.stop - 1] = [change.old.lines(indent), *([] for _ in span[1:])]
        for needed in sorted(
            _missing_definitions(change.old, change, present), key=lambda each: each.node.lineno
        ):
            if "." in needed.name:
                before[span.start - 1] += [*needed.lines(indent), b"\n"]
            elif needed.is_import and (imports := file.imports_above(change.new.top)):
                before[span_of(imports[-1]).stop - 1] += needed.lines()
            else:
                before[span_of(change.new.top).start - 1] += [*needed.lines(), b"\n"]
    lines = [line for at, own in enumerate(replacements) for line in (*before[at], *own)]
    ending = b"\r\n" if file.lines[0].endswith(b"\r\n") else b"\n"
    return file.start + b"".join(line.rstrip(b"\r\n") + ending for line in lines)


def _missing_definitions(definition: Definition, change: Change, present: set[str]) -> Iterator[Definition]:
    """Yield the old file's definitions that must be restored along with `definition`.

    A definition is needed if `definition` uses it, directly or indirectly. `present` holds the names that the
    new file already has. Those names are skipped, and each yielded name is added to `present`.
    """
    old_class, new_class = (each.name.rpartition(".")[0] for each in (change.old, change.new))
    for node in ast.walk(definition.node):
        if isinstance(node, ast.Name) and not hasattr(builtins, node.id):
            old_name = new_name = node.id
        elif isinstance(node, ast.Attribute) and name_of(node.value) in ("self", "cls") and new_class:
            old_name = f"{old_class}.{node.attr}"
            new_name = f"{new_class}.{node.attr}"
        else:
            continue
        if new_name not in present and (needed := definition.file.definitions.get(old_name)):
            present.add(new_name)
            yield from _missing_definitions(needed, change, present)
            yield needed


def _bindings(node: ast.stmt, prefix: str) -> Iterator[tuple[str, ast.stmt]]:
    if isinstance(node, _FUNCTIONS):
        # A property's setter has the name of its getter.
        accessors = [
            f" ({each})" for each in map(name_of, node.decorator_list) if each in ("setter", "deleter")
        ]
        yield prefix + node.name + "".join(accessors), node
    elif isinstance(node, ast.ClassDef):
        yield prefix + node.name, node
        for each in node.body:
            yield from _bindings(each, f"{prefix}{node.name}.")
    elif isinstance(node, _ASSIGNMENTS):
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        if isinstance(target, ast.Name) and node.value:
            yield prefix + target.id, node
    elif isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:
            single = copy(node)
            single.names = [alias]
            yield prefix + (alias.asname or alias.name.partition(".")[0]), single
    elif isinstance(node, ast.Try) or (isinstance(node, ast.If) and name_of(node.test) != "TYPE_CHECKING"):
        for each in (*node.orelse, *node.body):
            yield from _bindings(each, prefix)
