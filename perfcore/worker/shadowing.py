"""Keeps the checkout in which a suite lies from hiding the side's own copy of the package under test.

Otherwise every side would import the same working tree, and any two releases would look alike.
"""

from __future__ import annotations

import importlib
import os
import re
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder

from .prelude import first_paths, module_files

# Modules and packages so named are the suite's own, even inside the package that it tests.
_OF_THE_SUITE = re.compile(r"conftest|tests?|(asv_)?bench(es|marks?)?|(test|bench)_\w+|\w+_tests?")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


class SideFirst:
    """A finder that gives the side's copy of a package of which a folder added later has the sources."""

    def __init__(self, other_script: str) -> None:
        in_store = sys.prefix.startswith(os.environ.get("PERFCORE_HOME", os.sep))
        self._other_script = "" if in_store else other_script
        self._side = list(sys.path)
        self._loaded_before = set(sys.modules)
        # The checkout's folder of each package that has been taken from the side.
        self._passed_over: dict[str, str] = {}

    @classmethod
    def installed(cls, other_script: str) -> SideFirst:
        """Call it before any of the user's folders is put on the import path.

        In the user's own environment, a checkout is left alone if the other side's script lies outside it.
        """
        finder = cls(other_script)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
        return finder

    def find_spec(
        self, name: str, path: Iterable[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        top, *inner = name.split(".")
        if not inner:
            return self._sides_copy(name, [each for each in sys.path if each not in self._side])
        if not getattr(sys.modules.get(name.rpartition(".")[0]), "__file__", None):
            return self._in_namespace(name, list(path or ()))
        if top in self._passed_over and _OF_THE_SUITE.fullmatch(inner[-1]):
            return PathFinder.find_spec(name, [os.path.join(self._passed_over[top], *inner[:-1])])
        return None

    def import_package_around(self, path: str) -> None:
        """Imports the side's copy of a package that this path lies in, before anyone loads it by its file."""
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        top = ""
        while os.path.exists(os.path.join(folder, "__init__.py")) and folder != os.path.dirname(folder):
            folder, top = os.path.split(folder)
        if top and self._sides_copy(top, [folder]):
            importlib.import_module(top)

    def hidden(self) -> list[str]:
        """The packages that were loaded from a checkout all the same."""
        found = []
        for name, file in module_files().items():
            if "." not in name and name not in self._loaded_before and file.endswith("__init__.py"):
                folder = os.path.dirname(os.path.dirname(file))
                found += [name] if folder not in self._side and self._sides_copy(name, [folder]) else []
        return found

    def _sides_copy(self, name: str, folders: list[str]) -> ModuleSpec | None:
        local = None if _OF_THE_SUITE.fullmatch(name) else PathFinder.find_spec(name, folders)
        if not (local and local.origin and local.has_location):
            return None
        own = self._on_the_side(name)
        if not (own and own.origin and own.has_location) or os.path.samefile(own.origin, local.origin):
            return None
        root = _project_around(_folder_of(local))
        if not _is_same_package(name, root, _folder_of(own)):
            return None
        if self._is_this_sides_alone(root) and _folder_of(own) not in first_paths():
            return None
        if local.submodule_search_locations:
            self._passed_over[name] = os.path.dirname(local.origin)
        return own

    def _in_namespace(self, name: str, portions: list[str]) -> ModuleSpec | None:
        """A namespace package lies in several folders, of which the side's are searched first."""
        inner = name.split(".")[:-1]
        own = [each for each in (os.path.join(folder, *inner) for folder in self._side) if each in portions]
        if len(own) == len(portions) or self._other_script or _OF_THE_SUITE.fullmatch(inner[0]):
            return None
        found = PathFinder.find_spec(name, own)
        return found if found and found.has_location else None

    def _is_this_sides_alone(self, root: str) -> bool:
        return bool(self._other_script) and not self._other_script.startswith(os.path.join(root, ""))

    def _on_the_side(self, name: str) -> ModuleSpec | None:
        # An editable install may have a finder of its own, after Python's.
        later = (each for each in sys.meta_path[sys.meta_path.index(PathFinder) + 1 :])
        found = (each.find_spec(name, None) for each in later if hasattr(each, "find_spec"))
        return PathFinder.find_spec(name, self._side) or next(filter(None, found), None)


def _folder_of(spec: ModuleSpec) -> str:
    """The folder of the import path in which it was found."""
    folder = os.path.dirname(spec.origin or "")
    return os.path.dirname(folder) if spec.submodule_search_locations else folder


def _project_around(folder: str) -> str:
    folder = os.path.abspath(folder)
    return os.path.dirname(folder) if os.path.basename(folder) in ("src", "lib", "python") else folder


def _is_same_package(name: str, root: str, own: str) -> bool:
    """Whether the two are copies of one package. A suite's `utils.py` and a stray installed one are not."""
    if not own.endswith("-packages"):
        return not own.startswith(_STANDARD_LIBRARY)
    if any(os.path.exists(os.path.join(root, file)) for file in _PROJECT_FILES):
        return True
    return any(entry.lower().startswith(f"{name.lower()}-") for entry in os.listdir(own))
