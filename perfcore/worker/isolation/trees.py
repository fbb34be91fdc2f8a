"""A tree that receives a worker's writes, and what has changed in it."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress


class WrittenTree:
    """A folder in which the file `/a/b` appears as `FOLDER/a/b`. Its methods take and give the former.

    The baseline is the state from which each run starts.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.baseline: dict[str, tuple[int, ...]] = {}

    def changes(self) -> list[str]:
        """Return the paths that have been added, changed or removed since the baseline, parents first."""
        now = stamps_in(self.folder)
        return sorted(path for path in {*now, *self.baseline} if now.get(path) != self.baseline.get(path))

    def take_baseline(self, expected: Sequence[str] = ()) -> None:
        """Make the present state the baseline. The `expected` files are copied now, so that no run pays."""
        for path in expected:
            with suppress(OSError):
                self.copy_up(path)
        self.baseline = stamps_in(self.folder)

    def copy_up(self, path: str) -> None:
        """Give this tree its own copy of one of the user's files."""
        raise NotImplementedError

    def keep(self, changed: Sequence[str]) -> None:
        """Make these changes part of what every later run starts from."""
        raise NotImplementedError

    def undo(self, changed: Sequence[str]) -> None:
        """Take these changes back."""
        raise NotImplementedError


def stamps_in(folder: str) -> dict[str, tuple[int, ...]]:
    """Return a stamp for every path below a folder. Each starts with the mode, and any write changes it."""
    stamps: dict[str, tuple[int, ...]] = {}
    waiting = [folder]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                status = entry.stat(follow_symlinks=False)
                path = entry.path[len(folder) :]
                if stat.S_ISDIR(status.st_mode):
                    stamps[path] = (status.st_mode,)
                    waiting.append(entry.path)
                else:
                    stamps[path] = (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return stamps


def remove(path: str) -> None:
    """Remove a file, a link or a whole folder, if it is there."""
    if os.path.islink(path) or not os.path.isdir(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)
        return
    os.chmod(path, 0o700)
    for name in os.listdir(path):
        remove(os.path.join(path, name))
    os.rmdir(path)


def copy_file(source: str, target: str) -> None:
    """Copy a file with its mode and date, so that another process sees all of it or nothing."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    draft = f"{target}.{os.getpid()}.draft"
    shutil.copy2(source, draft)
    os.replace(draft, target)
