"""Makes a benchmark suite import the side's version of the package under test.

A suite often lives in a checkout of that package, and the checkout could shadow the side's version. Both
sides would then import the same working tree, and would always appear equally fast.
"""

from __future__ import annotations

import importlib
import os
import re
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder

from .prelude import first_paths, module_files

# Modules and packages with these names belong to the suite, even inside the package under test.
_SUITE_MODULE = re.compile(r"conftest|tests?|(asv_)?bench(es|marks?)?|(test|bench)_\w+|\w+_tests?")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


class SideFirst:
    """An import finder that loads the side's version of a package instead of the one in the user's checkout.

    Any folder that is added to `sys.path` after the finder was created is treated as a possible checkout.
    """

    def __init__(self, other_script: str) -> None:
        in_store = sys.prefix.startswith(os.environ.get("PERFCORE_HOME", os.sep))
        self._other_script = "" if in_store else other_script
        self._side = list(sys.path)
        self._loaded_before = set(sys.modules)
        # For each package that was loaded from the side, the folder of its skipped copy in the checkout.
        self._skipped_folders: dict[str, str] = {}

    @classmethod
    def installed(cls, other_script: str) -> SideFirst:
        """Create the import finder and install it. Call this before adding user folders to `sys.path`.

        The finder normally prefers the side's installed package to a copy in a source checkout.

        If each side runs a script from its own checkout, pass the other side's script as
        `other_script`. This side may then import from any checkout that does not contain that script.
        `other_script` is ignored in an environment that perfcore built.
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
        if top in self._skipped_folders and _SUITE_MODULE.fullmatch(inner[-1]):
            return PathFinder.find_spec(name, [os.path.join(self._skipped_folders[top], *inner[:-1])])
        return None

    def import_package_around(self, path: str) -> None:
        """If `path` is inside a package, import the version of that package that this side measures.

        This must happen before pytest loads `path`, or pytest would import the package from the
        user's checkout instead.
        """
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        top = ""
        while os.path.exists(os.path.join(folder, "__init__.py")) and folder != os.path.dirname(folder):
            folder, top = os.path.split(folder)
        if top and self._sides_copy(top, [folder]):
            importlib.import_module(top)

    def hidden(self) -> list[str]:
        """Return the packages that were wrongly imported from the user's checkout, hiding the side's copy."""
        found = []
        for name, file in module_files().items():
            if "." not in name and name not in self._loaded_before and file.endswith("__init__.py"):
                folder = os.path.dirname(os.path.dirname(file))
                if folder not in self._side and self._sides_copy(name, [folder]):
                    found.append(name)
        return found

    def _sides_copy(self, name: str, folders: list[str]) -> ModuleSpec | None:
        """Return the spec of the side's own copy of module `name`, if a copy in `folders` would shadow it.

        Return None if nothing shadows the module, or if the copy in `folders` is the right one to
        import.
        """
        if _SUITE_MODULE.fullmatch(name):
            return None
        local = PathFinder.find_spec(name, folders)
        if not (local and local.origin and local.has_location):
            return None
        own = self._find_in_side(name)
        if not (own and own.origin and own.has_location) or os.path.samefile(own.origin, local.origin):
            return None
        root = _project_around(_folder_of(local))
        if not _is_same_package(name, root, _folder_of(own)):
            return None
        if self._belongs_to_this_side(root) and _folder_of(own) not in first_paths():
            return None
        if local.submodule_search_locations:
            self._skipped_folders[name] = os.path.dirname(local.origin)
        return own

    def _in_namespace(self, name: str, portions: list[str]) -> ModuleSpec | None:
        """Find the submodule `name` of a namespace package, searching only the side's folders.

        `portions` lists all the folders of the namespace package, which may include some in the user's
        checkout. Return None to leave the import to the usual finders.
        """
        inner = name.split(".")[:-1]
        candidates = (os.path.join(folder, *inner) for folder in self._side)
        own = [each for each in candidates if each in portions]
        if len(own) == len(portions) or self._other_script or _SUITE_MODULE.fullmatch(inner[0]):
            return None
        found = PathFinder.find_spec(name, own)
        return found if found and found.has_location else None

    def _belongs_to_this_side(self, root: str) -> bool:
        return bool(self._other_script) and not self._other_script.startswith(os.path.join(root, ""))

    def _find_in_side(self, name: str) -> ModuleSpec | None:
        # An editable install may have its own finder, placed after `PathFinder`.
        later = sys.meta_path[sys.meta_path.index(PathFinder) + 1 :]
        found = (each.find_spec(name, None) for each in later if hasattr(each, "find_spec"))
        return PathFinder.find_spec(name, self._side) or next(filter(None, found), None)


def _folder_of(spec: ModuleSpec) -> str:
    """Return the `sys.path` entry in which the module was found."""
    folder = os.path.dirname(spec.origin or "")
    return os.path.dirname(folder) if spec.submodule_search_locations else folder


def _project_around(folder: str) -> str:
    folder = os.path.abspath(folder)
    return os.path.dirname(folder) if os.path.basename(folder) in ("src", "lib", "python") else folder


def _is_same_package(name: str, root: str, own: str) -> bool:
    """Return whether two modules called `name` are versions of the same package.

    One module is in the user's checkout `root`, and the other is in the side's folder `own`. They may share
    only their name, as a suite's `utils.py` and an unrelated installed `utils.py` do.
    """
    if not own.endswith("-packages"):
        return not own.startswith(_STANDARD_LIBRARY)
    if any(os.path.exists(os.path.join(root, file)) for file in _PROJECT_FILES):
        return True
    return any(entry.lower().startswith(f"{name.lower()}-") for entry in os.listdir(own))
