"""Whether two commits can differ for any case, as far as the names of their files tell."""

from collections.abc import Callable, Mapping
from pathlib import PurePosixPath

from perfcore.reach.files import is_document

# A commit's files: the mode and the hash of each, by its path.
Files = Mapping[str, object]


def can_differ(old: Files, new: Files, is_source: Callable[[str], bool] = bool) -> bool:
    """Whether they differ in a file that `is_source`, other than in a document outside any package."""
    changed = filter(is_source, (path for path in {*old, *new} if old.get(path) != new.get(path)))
    return not all(_is_only_read_by_people(path, old, new) for path in changed)


def _is_only_read_by_people(path: str, old: Files, new: Files) -> bool:
    packages = (f"{folder}/__init__.py" for folder in PurePosixPath(path).parents[:-1])
    # A program in a folder of documents may be what makes a module.
    is_program = path.endswith(".py") and not path.endswith("/conf.py")
    return is_document(path) and not is_program and not any(each in old or each in new for each in packages)
