"""Compares two copies of a project, and lists the code and files that a worker must watch on each side.

The worker uses these lists (`Marks`) to detect whether a case uses anything that has changed.
"""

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
# Matches an import statement or `pytest_plugins`, either of which may name another file of the suite.
_IMPORT = re.compile(
    rb"^\s*(?:from [\w.]+ import \([^)]*|from .*|import .*|pytest_plugins[^\]]*)", re.MULTILINE
)


@dataclass
class Marks:
    """The code and files that a worker watches on one side, to detect whether a case uses anything changed.

    All paths have their symlinks resolved. A "changed name" is a variable or class whose value may differ
    between the sides.

    - `sources` maps a module's path to the instrumented source that runs instead of the file.
    - `watched` maps the path of each changed file or folder to its display name. A case uses the change if it
      opens such a path, or loads it without instrumentation.
    - `dependent` lists the files that mention a changed name. Opening such a file counts as a use only if a
      changed import-time statement also runs.
    - `listed` maps each folder that gained or lost a file to the name of that file. Listing such a folder
      counts as a use.
    - `data` names the changed data files. Compiled code may read them without the worker noticing.
    - `names` lists the changed names. The worker searches the user's modules for them as the modules load.
    - `searched` lists the files that were already searched for the changed names. The worker skips them.
    - `leaves` lists the benchmark files that no other file imports. A use during the import of such a file
      counts only for the cases in that file.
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
    """The code and files that differ between the sides.

    `marks` lists them twice, once for the old side and once for the new. A worker uses its side's
    list to detect whether a case uses anything that has changed. `is_empty` is true if the sides
    differ in nothing but comments or formatting.
    """

    marks: tuple[Marks, Marks] = field(default_factory=lambda: (Marks(), Marks()))
    is_empty: bool = True


def differences_in(
    files: Sequence[FilePair], suite: Iterable[Path], unused: Container[str] = ()
) -> Differences | None:
    """Compare two copies of a project, and return the changed code and files on each side.

    Workers watch these to see whether a case uses anything that changed. Return None if more than
    `MOST_MODULES` modules differ.

    `suite` lists the benchmark files that both sides run. `unused` names each copy's own benchmark
    files, which are not run. If one of those changed, workers watch for it being opened, but its
    code is not instrumented.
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
        # The file is code if it could be parsed on every side that has it.
        is_code = bool(old) == bool(file.old) and bool(new) == bool(file.new)
        for marks, path in zip(found.marks, paths, strict=True):
            if path:
                marks.watched[str(path)] = file.name
            if not (is_code or is_document(file.name)):
                marks.data.append(file.name)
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
    """Return the files of a benchmark suite that are not imported by any other file of the suite."""
    texts = _texts_of(suite)
    # Count only imports of the suite's own files: `packaging.markers` is not the suite's markers.py.
    packages = b"|".join({re.escape(os.fsencode(path.parent.name)) for path in texts})
    stems = b"|".join({re.escape(os.fsencode(path.stem)) for path in texts})
    own = re.compile(rb"pytest_plugins|(from|import) +(\.|(%s)\b)|\b(%s)[. ]" % (stems, packages))
    imports = b" ".join(
        filter(own.search, (line for text in texts.values() for line in _IMPORT.findall(text)))
    )
    imported = {"__init__", "conftest", *map(bytes.decode, re.findall(rb"\w+", imports))}
    return [str(path) for path in texts if path.stem not in imported]


class _Side:
    """Finds and instruments the code on one side that is affected by changes between the sides."""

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
                marks.sources[str(module.path)] = _instrumented_source(
                    module, parts, edited, affected.with_unknown_effect
                )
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


def _instrumented_source(
    module: Module, parts: Iterable[Part], edited: set[Part], with_unknown_effect: set[Part]
) -> str:
    """Return the module's source, with a call inserted in each of `parts` to log that it ran.

    A part is a function body, or a statement that runs at import. The parts in `edited` always log.
    The other parts are unchanged, but use a name that an edited statement defines. They log only
    after a changed statement has run.

    A function body logs that changed code was used. So does a statement in `with_unknown_effect`,
    since it may have side effects. Any other statement logs only that some variables may now have
    different values.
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
            has_docstring = isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant)
            at = 1 if has_docstring else 0
        condition = "" if part in edited else f"{VALUES_DIFFER} and "
        part.block.insert(at, ast.parse(f"{condition}{function}({place!r})").body[0])
    # Imports from __future__ must stay ahead of the inserted calls.
    start = 0 if ast.get_docstring(module.tree) is None else 1
    body = module.tree.body
    body[start:] = sorted(body[start:], key=lambda each: getattr(each, "module", "") != "__future__")
    return ast.unparse(module.tree)
