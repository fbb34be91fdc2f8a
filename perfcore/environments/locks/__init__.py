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

# If a project has several lock files, the first format in this list wins.
FORMATS: tuple[type[Lock], ...] = (UvLock, PoetryLock, StandardLock, PipenvLock, PdmLock)


def lock_in(text: str, file: VersionedPath) -> Lock | None:
    """Parse a lock file, or return None if the file is not one.

    The format is recognised by the file's name, or else by its text, so that a copy may be named old.lock.
    """
    by_name = (each for each in FORMATS if file.path.name == each.usual_name)
    by_text = (each for each in FORMATS if re.search(each.sign, text, re.MULTILINE))
    kind = next(by_name, None) or next(by_text, None)
    return kind(text, file) if kind else None
