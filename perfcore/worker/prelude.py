"""What a side changes in its interpreter before the measured code runs. A whole program loads this too."""

from __future__ import annotations

import os
import sys
from codecs import BOM_UTF8
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from types import CodeType, ModuleType

_FROM_IMPORT = [b"from", b"import"]


def first_paths() -> list[str]:
    """The folders of a project, or of swapped packages, which come first on the import path."""
    return list(filter(None, os.environ.get("PERFCORE_PATHS", "").split(os.pathsep)))


def add_lent_packages() -> None:
    """Puts the pytest or IPython that the side has been lent on the import path, after its own packages."""
    sys.path += filter(None, [os.environ.get("PERFCORE_LENT")])


def extend_namespaces() -> None:
    """Adds those folders to any namespace, such as `google`, that a `.pth` file has imported already."""
    for folder in first_paths()[::-1]:
        for name in os.listdir(folder):
            if hasattr(sys.modules.get(name), "__path__"):
                sys.modules[name].__path__ = [os.path.join(folder, name), *sys.modules[name].__path__]


class _Preferred:
    """A finder that takes some top-level modules from certain folders, wherever else the path has them."""

    def __init__(self, names: Collection[str], folders: list[str]) -> None:
        self._names = names
        self._folders = folders
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        found = PathFinder.find_spec(name, self._folders) if name in self._names else None
        return found if found and found.has_location else None


def prefer_project() -> None:
    """Keeps the working tree from hiding the side's copy of the project, whatever comes first on the path."""
    names = {entry.partition(".")[0] for folder in first_paths() for entry in os.listdir(folder)}
    if names:
        _Preferred(names, first_paths())


def enter(path: str, arguments: list[str], in_package: bool = False, is_suite: bool = False) -> None:
    """Sets the import path and the arguments as `python path` would.

    A project's commit comes before its working tree, even if the script adds that to the path; a suite sees
    to that by itself. A package's own modules hide no others.
    """
    folder = os.path.dirname(path)
    first = first_paths()
    root, package = ("", "") if in_package else package_of(path, _source_of(path))
    others = [each for each in sys.path if each not in first]
    if package:
        _Preferred([package.partition(".")[0]], [*first, root])
    # The script would otherwise stand in for a module that it is named like.
    namesake = os.path.splitext(os.path.basename(path))[0]
    _Preferred([namesake], [*first, *(each for each in others if os.path.abspath(each) != folder)])
    own = [*others, folder] if in_package or package else [folder, *others]
    sys.path[:] = [*first, *own, *filter(None, [root])]
    sys.argv = [path, *arguments]
    if not is_suite:
        prefer_project()


def package_of(path: str, source: bytes) -> tuple[str, str]:
    """The folder that holds the package which a file lies in and imports from, and that package's name.

    The name is given only if it has relative imports. A script may well lie beside an `__init__.py`.
    """
    lines = (line.split(None, 3) for line in source.lstrip(BOM_UTF8).splitlines() if b"import" in line)
    modules = [each[1] for each in lines if each[1:] and (each[0] == b"import" or each[::2] == _FROM_IMPORT)]
    levels = max((len(each) - len(each.lstrip(b".")) for each in modules), default=0)
    root = os.path.dirname(path)
    parts: list[str] = []
    while root != os.path.dirname(root) and (
        len(parts) < levels or os.path.exists(os.path.join(root, "__init__.py"))
    ):
        root, name = os.path.split(root)
        parts.append(name)
    if not parts or not (levels or os.fsencode(parts[-1]) in (each.partition(b".")[0] for each in modules)):
        return "", ""
    return root, ".".join(parts[::-1]) if levels else ""


def run() -> None:
    """Runs the side's own lines of code, with which `explain` tries a remedy."""
    exec(os.environ.get("PERFCORE_PRELUDE", ""), {})


def new_module(name: str) -> ModuleType:
    """An empty module, in place of any of that name."""
    if name == "__main__":
        # The worker's first functions would lose their globals if their module were dropped.
        sys.modules.setdefault("_perfcore_start", sys.modules[name])
    module = sys.modules[name] = type(sys)(name)
    return module


def execute(path: str, name: str, code: CodeType | None = None) -> None:
    """Runs a file, or other `code` for it, as the module of that name."""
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
    """The file of each loaded module that has one. A lazy module is not made to load by the question."""
    modules = {name: each for name, each in sys.modules.copy().items() if issubclass(type(each), type(sys))}
    files = {
        name: object.__getattribute__(each, "__dict__").get("__file__") for name, each in modules.items()
    }
    return {name: file for name, file in files.items() if isinstance(file, str)}


def _source_of(path: str) -> bytes:
    """Nothing for a folder or a notebook, or for the path that stands for code given on the command line."""
    if path.endswith(".ipynb") or not os.path.isfile(path):
        return b""
    with open(path, "rb") as source:
        return source.read()
