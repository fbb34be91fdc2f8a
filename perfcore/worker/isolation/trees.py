"""The base class of folder trees that receive a worker's writes, and helpers for tracking their changes."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress


class WrittenTree:
    """A folder that receives writes in place of the real files: `/a/b` is stored as `FOLDER/a/b`.

    The methods take and return original paths, such as `/a/b`. `baseline` records the state of the
    files that each run of a benchmark starts from.
    """

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.baseline: dict[str, tuple[int, ...]] = {}

    def changes(self) -> list[str]:
        """Return the paths that have been added, changed or removed since the baseline, parents first."""
        now = stamps_in(self.folder)
        return sorted(path for path in {*now, *self.baseline} if now.get(path) != self.baseline.get(path))

    def take_baseline(self, expected: Sequence[str] = ()) -> None:
        """Record the current state of the files, so that `changes()` can report later changes.

        `expected` lists the files that the next run will probably write. Their private copies are made
        now, so that the copying does not slow a timed run.
        """
        for path in expected:
            with suppress(OSError):
                self.copy_up(path)
        self.baseline = stamps_in(self.folder)

    def copy_up(self, path: str) -> None:
        """Copy the user's real file at `path` into the folder that receives the worker's writes."""
        raise NotImplementedError

    def keep(self, changed: Sequence[str]) -> None:
        """Keep the current contents of the `changed` files as the starting state of all later runs."""
        raise NotImplementedError

    def undo(self, changed: Sequence[str]) -> None:
        """Restore the `changed` paths to their baseline state."""
        raise NotImplementedError


def stamps_in(folder: str) -> dict[str, tuple[int, ...]]:
    """Map every path under `folder` to a tuple of `stat` values that changes whenever the file is written.

    The first value is always the mode. A folder's tuple holds only its mode.
    """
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
    """Remove a file, a symlink or a whole folder tree, if it exists."""
    if os.path.islink(path) or not os.path.isdir(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)
        return
    os.chmod(path, 0o700)
    for name in os.listdir(path):
        remove(os.path.join(path, name))
    os.rmdir(path)


def copy_file(source: str, target: str) -> None:
    """Copy a file atomically, preserving its mode and timestamps."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    draft = f"{target}.{os.getpid()}.draft"
    shutil.copy2(source, draft)
    os.replace(draft, target)
