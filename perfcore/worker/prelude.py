"""Prepares a side's interpreter, mainly its import path, before the measured code runs.

This module is also loaded into measured programs, so it keeps its imports to a minimum.
"""

from __future__ import annotations

import os
import sys
from codecs import BOM_UTF8
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from types import CodeType, ModuleType


def first_paths() -> list[str]:
    """Return the folders that go first on `sys.path`.

    They hold the side's copy of the project, and any packages that override the installed versions.
    """
    return list(filter(None, os.environ.get("PERFCORE_PATHS", "").split(os.pathsep)))


def add_fallback_packages() -> None:
    """Append the folder with perfcore's spare copy of pytest or IPython to `sys.path`, if one was provided.

    The folder goes last, so a copy that is installed in the side's environment takes priority.
    """
    folder = os.environ.get("PERFCORE_LENT")
    if folder:
        sys.path.append(folder)


def extend_namespaces() -> None:
    """Let already imported namespace packages, such as `google`, find the side's own modules.

    A `.pth` file can import such a package before the folders in `first_paths()` are on `sys.path`.
    This function adds their matching subfolders to the front of the package's `__path__`.
    """
    for folder in first_paths()[::-1]:
        for name in os.listdir(folder):
            if hasattr(sys.modules.get(name), "__path__"):
                sys.modules[name].__path__ = [os.path.join(folder, name), *sys.modules[name].__path__]


class _PriorityFinder:
    """An import finder that loads the given top-level modules from the given folders, ahead of `sys.path`.

    Creating an instance installs it.
    """

    def __init__(self, names: Collection[str], folders: list[str]) -> None:
        self._names = names
        self._folders = folders
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        found = PathFinder.find_spec(name, self._folders) if name in self._names else None
        return found if found and found.has_location else None


def prefer_project() -> None:
    """Make imports use the side's copy of the project, even if the working tree is earlier on the path."""
    names = {entry.partition(".")[0] for folder in first_paths() for entry in os.listdir(folder)}
    if names:
        _PriorityFinder(names, first_paths())


def enter(path: str, arguments: list[str], in_package: bool = False, is_suite: bool = False) -> None:
    """Set `sys.path` and `sys.argv` as `python path arguments...` would.

    Imports use the side's copy of the project, even if the script adds the user's working tree to `sys.path`.
    If `is_suite` is true, this function does not enforce that, and the caller must install the import finder
    `SideFirst` instead.

    If the script is part of a package, its folder goes at the end of `sys.path` instead of the start. The
    files next to the script then cannot shadow other modules.
    """
    folder = os.path.dirname(path)
    first = first_paths()
    root, package = ("", "") if in_package else package_of(path, _source_of(path))
    others = [each for each in sys.path if each not in first]
    if package:
        _PriorityFinder([package.partition(".")[0]], [*first, root])
    # Keep the script from shadowing a module of the same name.
    script_name = os.path.splitext(os.path.basename(path))[0]
    _PriorityFinder([script_name], [*first, *(each for each in others if os.path.abspath(each) != folder)])
    own = [*others, folder] if in_package or package else [folder, *others]
    sys.path[:] = [*first, *own]
    if root:
        sys.path.append(root)
    sys.argv = [path, *arguments]
    if not is_suite:
        prefer_project()


def package_of(path: str, source: bytes) -> tuple[str, str]:
    """Return `(root, package)` for the script at `path`, based on the imports in its `source`.

    `root` is the folder that contains the script's top-level package. `package` is the dotted name of the
    package that contains the script.

    - If the script uses relative imports, it needs both values.
    - If the script imports its own package only with absolute imports, `package` is empty.
    - Otherwise both values are empty, because a plain script may happen to sit next to an `__init__.py`.
    """
    modules = _imported_modules(source)
    levels = max((len(each) - len(each.lstrip(b".")) for each in modules), default=0)
    root = os.path.dirname(path)
    parts: list[str] = []
    while root != os.path.dirname(root) and (
        len(parts) < levels or os.path.exists(os.path.join(root, "__init__.py"))
    ):
        root, name = os.path.split(root)
        parts.append(name)
    if not parts:
        return "", ""
    if levels:
        return root, ".".join(reversed(parts))
    if os.fsencode(parts[-1]) in (each.partition(b".")[0] for each in modules):
        return root, ""
    return "", ""


def _imported_modules(source: bytes) -> list[bytes]:
    """Return the module named by each line of the form `import X` or `from X import ...`."""
    lines = (line.split(None, 3) for line in source.lstrip(BOM_UTF8).splitlines() if b"import" in line)
    return [
        words[1]
        for words in lines
        if len(words) > 1 and (words[0] == b"import" or words[::2] == [b"from", b"import"])
    ]


def run() -> None:
    """Execute the Python code in the environment variable PERFCORE_PRELUDE, if it is set.

    `perfcore explain` uses the variable to test whether a workaround removes a slowdown.
    """
    exec(os.environ.get("PERFCORE_PRELUDE", ""), {})


def new_module(name: str) -> ModuleType:
    """Create an empty module and register it in `sys.modules`, replacing any module of that name."""
    if name == "__main__":
        # Keep the old `__main__` alive, or the worker's startup functions would lose their globals.
        sys.modules.setdefault("_perfcore_start", sys.modules[name])
    module = sys.modules[name] = type(sys)(name)
    return module


def execute(path: str, name: str, code: CodeType | None = None) -> None:
    """Run the file at `path` as the module `name`. If `code` is given, run that instead."""
    module = new_module(name)
    source = _source_of(path)
    module.__file__ = path
    package = package_of(path, source)[1]
    if package:
        own = f"{package}.{os.path.splitext(os.path.basename(path))[0]}"
        module.__package__ = package
        module.__spec__ = ModuleSpec(own, None, origin=path)
        __import__(package.partition(".")[0])
    exec(code or compile(source, path, "exec", dont_inherit=True), vars(module))


def module_files() -> dict[str, str]:
    """Map the name of each loaded module to its file, without triggering the import of lazy modules."""
    modules = {name: each for name, each in sys.modules.copy().items() if issubclass(type(each), type(sys))}
    files = {
        name: object.__getattribute__(each, "__dict__").get("__file__") for name, each in modules.items()
    }
    return {name: file for name, file in files.items() if isinstance(file, str)}


def _source_of(path: str) -> bytes:
    """Return a file's contents, or empty bytes if `path` is a notebook, a folder or does not exist.

    Code that is given on the command line has a placeholder path that does not exist.
    """
    if path.endswith(".ipynb") or not os.path.isfile(path):
        return b""
    with open(path, "rb") as source:
        return source.read()
