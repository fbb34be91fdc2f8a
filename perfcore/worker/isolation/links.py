"""Copy on write for a mirror, in which whatever has not been copied is a link to the user's own file.

A whole program loads this too, so it imports very little.
"""

from __future__ import annotations

import os
import sys

from .paths import FILE_EVENTS, changed_by, is_within, listed_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The variable that holds the mirror's folder.
MIRROR = "PERFCORE_MIRROR"
# Beside the events that change a file: entering a link leads out of the mirror, and `rmtree` refuses one.
_GUARDED = {*FILE_EVENTS, "os.chdir", "shutil.rmtree"}


def is_placeholder(mirror: str, path: str) -> bool:
    """Whether the mirror has only a link to this path. A link of the user's own never leads to itself."""
    return os.path.islink(mirror + path) and os.readlink(mirror + path) == path


def open_folder(mirror: str, folder: str) -> list[str]:
    """Replace a folder's placeholder by a real folder of placeholders, and return their paths."""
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
    """Open a folder and all below it, since `os.walk` passes over links. Return the files' paths."""
    files = []
    for path in open_folder(mirror, folder):
        files += open_tree(mirror, path) if os.path.isdir(path) else [path]
    return files


def copy_up(mirror: str, path: str) -> None:
    """Replace each placeholder on the way to a path, and that of the path itself, by a copy."""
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
    """An audit hook that copies a linked file before Python changes it, and protects the original."""

    _installed: Guard | None = None

    def __init__(self) -> None:
        self._mirror = ""
        self._roots: list[str] = []
        self._scratch = [os.path.dirname(os.environ["PERFCORE_SCRATCH"])]
        self._is_copying = False

    @classmethod
    def install(cls) -> None:
        """Guard this process, which works in a mirror."""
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
            # Python may keep the bytecode of the environment's own packages up to date.
            if "__pycache__" in real and is_within(real, [os.path.realpath(sys.prefix)]):
                continue
            if event == "os.mkdir" and os.path.isdir(real):
                continue
            if is_within(named, [self._mirror]):
                # A placeholder that is moved would no longer be known for one, so it is copied first.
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
