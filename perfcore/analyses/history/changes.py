"""Deciding from the paths of the changed files whether two commits can differ in speed."""

from collections.abc import Callable, Mapping
from pathlib import PurePosixPath

from perfcore.reach.files import is_document

# A commit's files: the mode and the hash of each, by its path.
Files = Mapping[str, object]


def can_differ(old: Files, new: Files, is_source: Callable[[str], bool] = bool) -> bool:
    """Return whether two commits differ in a file for which `is_source` is true.

    Documentation files are ignored, unless they are inside a Python package.
    """
    changed = filter(is_source, (path for path in {*old, *new} if old.get(path) != new.get(path)))
    return not all(_is_only_read_by_people(path, old, new) for path in changed)


def _is_only_read_by_people(path: str, old: Files, new: Files) -> bool:
    packages = (f"{folder}/__init__.py" for folder in PurePosixPath(path).parents[:-1])
    # A Python file in a folder of documents may generate a module, so only Sphinx's conf.py is ignored.
    is_program = path.endswith(".py") and not path.endswith("/conf.py")
    return is_document(path) and not is_program and not any(each in old or each in new for each in packages)
