"""Copy-on-write for a worker's private copy of the user's folders (the "mirror").

Each file in the mirror starts as a symlink to the original, called a placeholder. It is
replaced by a real copy before it is written to.

This module is also loaded into measured programs, so it keeps its imports to a minimum.
"""

from __future__ import annotations

import os
import sys

from .paths import FILE_EVENTS, changed_by, is_within, listed_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The environment variable that holds the mirror's folder.
MIRROR = "PERFCORE_MIRROR"
# Besides the events that change a file, two more need a real folder: `chdir` into a symlink would leave the
# mirror, and `rmtree` refuses symlinks.
_GUARDED = {*FILE_EVENTS, "os.chdir", "shutil.rmtree"}


def is_placeholder(mirror: str, path: str) -> bool:
    """Return whether the file `path` has not been copied into the folder `mirror` yet.

    Until a file is copied, `mirror` holds a placeholder for it: a symlink to the original path.
    """
    return os.path.islink(mirror + path) and os.readlink(mirror + path) == path


def open_folder(mirror: str, folder: str) -> list[str]:
    """Recreate `folder` inside the worker's private copy, `mirror`, filled with symlinks.

    Each symlink stands for one entry of the original folder. If the copy of `folder` was itself a
    symlink, it becomes a real folder. Return the paths of the original entries, except for those
    that are symlinks.
    """
    try:
        names = os.listdir(folder or os.sep)
    except PermissionError:
        names = []
    if os.path.islink(mirror + folder):
        os.unlink(mirror + folder)
    os.makedirs(mirror + folder, exist_ok=True)
    placeholders = []
    for name in names:
        path = folder + os.sep + name
        if os.path.islink(path):
            target = os.readlink(path)
            os.symlink(mirror + target if os.path.isabs(target) else target, mirror + path)
        else:
            os.symlink(path, mirror + path)
            placeholders.append(path)
    return placeholders


def open_tree(mirror: str, folder: str) -> list[str]:
    """Recreate `folder` and its subfolders under `mirror`, with a symlink to each original file.

    Return the original paths of the files. Subfolders are not symlinked, because `os.walk` would skip them.
    """
    files = []
    for path in open_folder(mirror, folder):
        files += open_tree(mirror, path) if os.path.isdir(path) else [path]
    return files


def copy_up(mirror: str, path: str) -> None:
    """Give the folder `mirror` a real copy of `path`, so that writing there leaves the original unchanged.

    If `path` or one of its ancestors is still a symlink to the original, that symlink is replaced.
    """
    import shutil

    place = ""
    for name in path.split(os.sep)[1:]:
        place += os.sep + name
        if not is_placeholder(mirror, place):
            continue
        if os.path.isdir(place):
            open_tree(mirror, place)
        elif os.path.isfile(place):
            os.unlink(mirror + place)
            shutil.copy2(place, mirror + place)


class Guard:
    """An audit hook that keeps Python code from modifying the user's original files.

    The worker's private copy of the files (the mirror) may hold symlinks to the originals. The hook replaces
    such a symlink with a real copy before it is written to. It raises PermissionError if the code tries to
    modify an original by its own path.
    """

    _installed: Guard | None = None

    def __init__(self) -> None:
        self._mirror = ""
        self._roots: list[str] = []
        self._scratch = [os.path.dirname(os.environ["PERFCORE_SCRATCH"])]
        self._is_copying = False

    @classmethod
    def install(cls) -> None:
        """Install the audit hook that stops this process from writing to the user's original files.

        The hook uses the worker's private copy of those files, in the folder named by PERFCORE_MIRROR.
        If a forked process has inherited the hook, it is updated to use this worker's copy.
        """
        if not cls._installed and sys.version_info >= (3, 8):
            cls._installed = cls()
            sys.addaudithook(cls._installed.hook)
        # A worker that was forked from a shared interpreter has inherited the guard of another mirror.
        if cls._installed:
            cls._installed._mirror = os.environ[MIRROR]
            cls._installed._roots = listed_in("PERFCORE_PROTECTED")

    def hook(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _GUARDED or self._is_copying:
            return
        if event in FILE_EVENTS:
            self._before_change(event, arguments)
        elif not isinstance(arguments[0], int):
            self._copy_if_linked(os.path.realpath(os.fsdecode(arguments[0])))

    def _before_change(self, event: str, arguments: tuple[Any, ...]) -> None:
        for named, real in changed_by(event, arguments):
            # Allow Python to update the bytecode of the environment's installed packages.
            if "__pycache__" in real and is_within(real, [os.path.realpath(sys.prefix)]):
                continue
            if event == "os.mkdir" and os.path.isdir(real):
                continue
            if is_within(named, [self._mirror]):
                # A renamed placeholder would no longer be recognized as one, so it is copied first.
                self._copy_if_linked(real.replace(self._mirror, "", 1) if event == "os.rename" else real)
            elif self._is_protected(real):
                raise PermissionError(
                    f"perfcore runs the code in a copy of its folder, and keeps it from changing {real}. "
                    "Give that path relative to the working folder or to __file__"
                )

    def _copy_if_linked(self, real: str) -> None:
        if self._is_protected(real):
            self._is_copying = True
            try:
                copy_up(self._mirror, real)
            finally:
                self._is_copying = False

    def _is_protected(self, real: str) -> bool:
        return is_within(real, self._roots) and not is_within(real, self._scratch)
