"""From the differences between two copies of a project to the marks with which each side is watched."""

import ast
import os
import re
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from perfcore.reach.affected import Affected
from perfcore.reach.files import FilePair, is_document
from perfcore.reach.parts import Module, Part, differing_parts
from perfcore.worker.reach import IMPORTED, REACHED, VALUES_DIFFER

# With more changed modules than this, nearly every case is reached, and finding that out would take long.
MOST_MODULES = 100
# An import that may name another file of the same suite, and pytest's list of plugins.
_IMPORT = re.compile(
    rb"^\s*(?:from [\w.]+ import \([^)]*|from .*|import .*|pytest_plugins[^\]]*)", re.MULTILINE
)


@dataclass
class Marks:
    """What a worker watches on one side. All paths are without links.

    `sources` has the code that runs in place of some modules. Any other use of a file that is `watched`, or
    that lies in a folder that is, reaches the change too. Both give the words for that use. Compiled code
    may read the `data` unseen. Files other than those `searched` may mention the changed `names`.
    The `dependent` files do mention them, and are watched in case a changed statement is run.
    A folder in which a file has come or gone must not be `listed`.
    The `leaves` are files of a suite that no other mentions, so only their own cases need what they compute.
    """

    sources: dict[str, str] = field(default_factory=dict)
    watched: dict[str, str] = field(default_factory=dict)
    dependent: list[str] = field(default_factory=list)
    listed: dict[str, str] = field(default_factory=dict)
    data: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    searched: list[str] = field(default_factory=list)
    leaves: list[str] = field(default_factory=list)


@dataclass
class Differences:
    """The marks of the old side and the new. If the sides differ only in comments, it `is_empty`."""

    marks: tuple[Marks, Marks] = field(default_factory=lambda: (Marks(), Marks()))
    is_empty: bool = True


def differences_in(
    files: Sequence[FilePair], suite: Iterable[Path], unused: Container[str] = ()
) -> Differences | None:
    """Compare a project's files. Return nothing if too much differs.

    Both sides run the files of the `suite`. Its `unused` copies in the project are only watched.
    """
    changed = [each for each in files if each.differs]
    if sum(each.name.endswith(".py") for each in changed) > MOST_MODULES:
        return None
    found = Differences()
    shared = list(suite)
    sides = [_Side([each.old for each in files], shared), _Side([each.new for each in files], shared)]
    for file in changed:
        paths = [each and each.resolve() for each in (file.old, file.new)]
        old, new = (side.read(path) if path else None for side, path in zip(sides, paths, strict=True))
        if old and new and ast.dump(old.tree) == ast.dump(new.tree):
            continue
        found.is_empty = False
        is_code = (bool(old), bool(new)) == (bool(file.old), bool(file.new))
        for marks, path in zip(found.marks, paths, strict=True):
            marks.watched |= {str(path): file.name} if path else {}
            marks.data += [] if is_code or is_document(file.name) else [file.name]
        for marks, path in zip(found.marks, (file.old, file.new), strict=True):
            if path and not (file.old and file.new):
                marks.listed[os.path.realpath(path.parent)] = file.name
        if is_code and file.name not in unused:
            olds, news = differing_parts(old, new)
            sides[0].add(old, olds)
            sides[1].add(new, news)
    # A name that only one side sets has another value on the other side too.
    for name in sides[0].affected.names | sides[1].affected.names:
        for side in sides:
            side.affected.add_name(name)
    for side, marks in zip(sides, found.marks, strict=True):
        side.fill(marks)
    return found


def leaves_among(suite: Iterable[Path]) -> list[str]:
    texts = _texts_of(suite)
    # `from packaging.markers import Marker`, in a suite's own markers.py, names no file of the suite.
    packages = b"|".join({re.escape(os.fsencode(path.parent.name)) for path in texts})
    stems = b"|".join({re.escape(os.fsencode(path.stem)) for path in texts})
    own = re.compile(rb"pytest_plugins|(from|import) +(\.|(%s)\b)|\b(%s)[. ]" % (stems, packages))
    imports = b" ".join(
        filter(own.search, (line for text in texts.values() for line in _IMPORT.findall(text)))
    )
    imported = {"__init__", "conftest", *map(bytes.decode, re.findall(rb"\w+", imports))}
    return [str(path) for path in texts if path.stem not in imported]


class _Side:
    """The modules of one side, as far as they have had to be read."""

    def __init__(self, project: Iterable[Path | None], suite: Iterable[Path]) -> None:
        self._paths = [each for each in (*project, *suite) if each and each.suffix == ".py"]
        self._changed: list[Module] = []
        self.read = cache(_module_at)
        self.affected = Affected(partial(_texts_of, self._paths), self.read)

    def add(self, module: Module | None, changed: Iterable[Part]) -> None:
        if module:
            self._changed.append(module)
            for part in changed:
                self.affected.add_part(part, module)

    def fill(self, marks: Marks) -> None:
        affected = self.affected
        edited = set(affected.parts)
        affected.follow_names()
        by_module: dict[Module, list[Part]] = {module: [] for module in self._changed}
        for part, module in affected.parts.items():
            by_module.setdefault(module, []).append(part)
        for module, parts in by_module.items():
            with suppress(RecursionError):
                marks.sources[str(module.path)] = _marked(module, parts, edited, affected.with_unknown_effect)
        for path in (*affected.unreadable, *(module.path for module in by_module)):
            marks.dependent.append(str(path))
        marks.names = sorted({each.name for each in affected.names if not each.is_imported})
        marks.searched = list(map(os.path.realpath, self._paths)) if marks.names else []


def _module_at(path: Path) -> Module | None:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError, OSError):
        return Module(path) if path.suffix == ".py" else None
    return None


def _texts_of(paths: Iterable[Path]) -> dict[Path, bytes]:
    return {path.resolve(): path.read_bytes() for path in paths if path.is_file()}


def _marked(module: Module, parts: Iterable[Part], edited: set[Part], with_unknown_effect: set[Part]) -> str:
    """Return the module's code with a call before each of these parts, which reports that it runs.

    A part that is not `edited` itself does so only once some edited statement has run.
    """
    for part in parts:
        if part.statement:
            function = REACHED if part in with_unknown_effect else IMPORTED
            place = f"{module.path.name}:{part.statement.lineno}"
            at = part.block.index(part.statement)
        else:
            function = REACHED
            place = f"{module.name}.{part.scope}"
            first = part.block[0]
            at = int(isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant))
        condition = "" if part in edited else f"{VALUES_DIFFER} and "
        part.block.insert(at, ast.parse(f"{condition}{function}({place!r})").body[0])
    start = int(ast.get_docstring(module.tree) is not None)
    body = module.tree.body
    body[start:] = sorted(body[start:], key=lambda each: getattr(each, "module", "") != "__future__")
    return ast.unparse(module.tree)
