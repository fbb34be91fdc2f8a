"""Other tools' lock files. Each format has a module here, with a subclass of `Lock`."""

import re

from perfcore.environments.locks.lock import Lock
from perfcore.environments.locks.pdm import PdmLock
from perfcore.environments.locks.pipenv import PipenvLock
from perfcore.environments.locks.poetry import PoetryLock
from perfcore.environments.locks.pylock import StandardLock
from perfcore.environments.locks.uv import UvLock
from perfcore.environments.versioned_paths import VersionedPath

__all__ = ["FORMATS", "Lock", "lock_in"]

# A project that has several gets the first.
FORMATS: tuple[type[Lock], ...] = (UvLock, PoetryLock, StandardLock, PipenvLock, PdmLock)


def lock_in(text: str, file: VersionedPath) -> Lock | None:
    """The lock, if the file is one: by its name, or by its text, as for a copy named old.lock."""
    by_name = (each for each in FORMATS if file.path.name == each.usual_name)
    by_text = (each for each in FORMATS if re.search(each.sign, text, re.MULTILINE))
    kind = next(by_name, None) or next(by_text, None)
    return kind(text, file) if kind else None
