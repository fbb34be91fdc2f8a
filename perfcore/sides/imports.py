"""Finding the packages that a script imports, by reading its source."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from perfcore.subjects.script_file import LARGEST, is_main_guard
from perfcore.subjects.scripts import Script
from perfcore.subjects.subject import Subject
from perfcore.support.files import read_limited

_MOST_FILES = 2000
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")
# The fallback for files that `ast` cannot parse: notebooks, and scripts in a later Python's syntax.
_IMPORT = re.compile(
    r"""(?:^|"|\\n)[ \t]*(?:(?:import|%load_ext(?! autoreload)) (\w+)|from (\w+)[\w.]* import)""",
    re.MULTILINE,
)


@dataclass
class Imports:
    """The top-level modules that a script imports.

    `every` holds all third-party modules. `required` holds the ones that are imported unconditionally.
    """

    every: set[str] = field(default_factory=set)
    required: set[str] = field(default_factory=set)
    # The user's own modules, found beside the script or in the searched folders.
    own: set[str] = field(default_factory=set)


def imports_of(subject: Subject, folders: Sequence[Path] = ()) -> Imports:
    """Return the modules that a script imports, directly or through the user's own modules.

    The user's own modules are looked for in the script's folder and in `folders`. Only their top-level
    imports count, whereas in the script itself every import counts.
    """
    found = Imports()
    if not isinstance(subject, Script):
        return found
    path = subject.path
    main = {each for each in subject.files() if path.is_dir() or each == path or each.name == "conftest.py"}
    if "pytest" in subject.form or any(_TEST_FILE.fullmatch(each.name) for each in main):
        found.every.add("pytest")
    beside = [
        path if path.is_dir() else path.parent,
        *(each.parent for each in sorted(main) if each.name == "conftest.py"),
    ]
    waiting = sorted(main)
    seen = set(main)
    while waiting and len(seen) < len(main) + _MOST_FILES:
        file = waiting.pop()
        if file.exists():
            imported = _cached_imports(file, file in main, file.stat().st_ctime_ns)
        else:
            imported = list(_mentioned(subject.function))
        for module, level, required in imported:
            top = module.partition(".")[0]
            roots = file.parents[level - 1 : level] if level else [*folders, *beside, *_package_root(file)]
            if own := next(filter(None, (_files_of(module, root) for root in roots)), None):
                if not level:
                    found.own.add(top)
                waiting += [each for each in own if each not in seen and each.is_file()]
                seen.update(own)
            elif top and not level and top not in sys.stdlib_module_names:
                found.every.add(top)
                if required:
                    found.required.add(top)
    return found


def _package_root(file: Path) -> list[Path]:
    return [next((each for each in file.parents if not (each / "__init__.py").exists()), file.parent)]


def _files_of(module: str, root: Path) -> list[Path]:
    """Return the files under `root` that importing a dotted module name would run."""
    files: list[Path] = []
    for part in filter(None, module.split(".")):
        if (root / f"{part}.py").is_file():
            return [*files, root / f"{part}.py"]
        root = root / part
        # A folder without Python files is data, and must not hide an installed package of the same name.
        if not (root.is_dir() and any(root.glob("*.py"))):
            break
        files.append(root / "__init__.py")
    return files


def _mentioned(text: str) -> Iterator[tuple[str, int, bool]]:
    """Yield every word of `text` as a possible import, in the format of `_imports_in`.

    This is used when the user times a statement or a command, so there is no source file to parse.
    """
    return ((word, 0, False) for word in re.findall(r"[A-Za-z_][\w.]*", text))


@lru_cache(maxsize=2 * _MOST_FILES)
def _cached_imports(file: Path, everywhere: bool, changed_at: int) -> list[tuple[str, int, bool]]:
    """Return a file's imports, with a cache. `changed_at` serves only as part of the cache key."""
    return list(_imports_in(file, everywhere))


def _imports_in(file: Path, everywhere: bool) -> Iterator[tuple[str, int, bool]]:
    """Yield each import of a file: its dotted name, its relative level, and whether it is unconditional.

    Without `everywhere`, only top-level imports count. A file that cannot be parsed is searched as text.
    """
    try:
        source = read_limited(file, LARGEST if file.suffix == ".py" else 50 * LARGEST)
    except OSError:
        return
    try:
        if file.suffix == ".ipynb":
            raise ValueError
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        for imported, imported_from in _IMPORT.findall(source.decode(errors="replace")):
            yield imported or imported_from, 0, True
        return
    waiting: list[tuple[ast.AST, bool]] = [(each, True) for each in tree.body]
    while waiting:
        node, certain = waiting.pop()
        if isinstance(node, ast.Import):
            yield from ((each.name, 0, certain) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module or ''}.{each.name}".lstrip(".") for each in node.names)
            yield from ((name, node.level, certain) for name in names)
        elif everywhere and not isinstance(node, ast.expr):
            is_guard = isinstance(node, ast.Try) or (isinstance(node, ast.If) and not is_main_guard(node))
            waiting += [(each, certain and not is_guard) for each in ast.iter_child_nodes(node)]
    if everywhere:
        for optional in re.findall(rb"""importorskip\(\s*["'](\w+)""", source):
            yield optional.decode(), 0, False
