"""Copies and builds of the user's files. They are kept in PERFCORE_HOME, within its disk budget."""

import hashlib
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from perfcore.support.errors import system_errors
from perfcore.support.files import file_lock, home, is_sealed, seal

if TYPE_CHECKING:
    from filelock import BaseFileLock

# Part of every key. Raise it when the same key would get other contents.
_FORMAT = 3
_KEPT_SECONDS = 7 * 24 * 3600


def kept_folder(key: object, of: Path, fill: Callable[[Path], None], series: object = None) -> Path:
    """Return the folder for `key`. If it is not there whole, `fill` is given an empty one to fill.

    A new folder replaces the earlier ones of its `series`, such as the copies of one working tree.
    """
    copies = _copies()
    folder = copies / (_digest(key) + (f"-{_digest(series)}" if series else ""))
    with system_errors(f"{of} could not be copied to {copies}"):
        with _lock_of(folder):
            with _lease(copies).open("a") as lease:
                print(folder.name, file=lease)
            is_new = not is_sealed(folder)
            if is_new:
                shutil.rmtree(folder, ignore_errors=True)
                with tempfile.TemporaryDirectory(prefix=f"{folder.name}.", dir=copies) as scratch:
                    result = Path(scratch, "result")
                    result.mkdir()
                    fill(result)
                    seal(result)
                    result.rename(folder)
            os.utime(folder)
        if is_new:
            for each in _folders():
                is_replaced = series and each.name.endswith(f"-{_digest(series)}")
                # Under its lock, a scratch folder is what a kill has left.
                if is_replaced or "." in each.name or _last_use(each) < time.time() - _KEPT_SECONDS:
                    _drop(each)
    return folder


def kept_files(name: str) -> list[Path]:
    """Return the files of that name at the top of the kept folders, the most recently used first."""
    return sorted(_copies().glob(f"*/{name}"), key=lambda file: -_last_use(file.parent))


def size_of_copies() -> int:
    return sum(map(_size, _folders()))


def prune_copies(limit: float) -> int:
    """Drop the least recently used copies that are not in use, down to `limit`. Return the bytes left."""
    sizes = {folder: _size(folder) for folder in sorted(_folders(), key=_last_use)}
    total = sum(sizes.values())
    for folder, size in sizes.items():
        if total > limit and _drop(folder):
            total -= size
    return total


def _drop(folder: Path) -> bool:
    """Remove a folder unless it is being made or used, and return whether it was removed."""
    lock = _lock_of(folder)
    with suppress(TimeoutError), lock.acquire(blocking=False):
        if not _is_in_use(folder):
            shutil.rmtree(folder, ignore_errors=True)
            Path(lock.lock_file).unlink(missing_ok=True)
            return True
    return False


def _is_in_use(folder: Path) -> bool:
    for lease in folder.parent.glob("*.lease"):
        try:
            with file_lock(lease.with_suffix(".held")).acquire(blocking=False):
                lease.unlink(missing_ok=True)
                lease.with_suffix(".held").unlink(missing_ok=True)
        except TimeoutError:
            with suppress(FileNotFoundError):
                if folder.name in lease.read_text().split():
                    return True
    return False


def _lease(copies: Path) -> Path:
    """Return this process's list of the folders that it uses. It counts for as long as the process lives."""
    return Path(_held_lock(copies).lock_file).with_suffix(".lease")


@cache
def _held_lock(copies: Path) -> "BaseFileLock":
    lock = file_lock(copies / f"{uuid.uuid4().hex}.held")
    lock.acquire()
    return lock


def _lock_of(folder: Path) -> "BaseFileLock":
    """Return the lock of a folder and its scratch folders. Filling one folder may need another."""
    return file_lock(folder.with_suffix(".lock"))


def _copies() -> Path:
    return home() / "projects"


def _folders() -> list[Path]:
    return list(filter(Path.is_dir, _copies().glob("*")))


def _digest(described: object) -> str:
    return hashlib.sha256(ascii((_FORMAT, described)).encode()).hexdigest()[:16]


def _last_use(folder: Path) -> float:
    with suppress(FileNotFoundError):
        return folder.stat().st_mtime
    return 0


def _size(folder: Path) -> int:
    size = 0
    for place, _, files in os.walk(folder):
        with suppress(FileNotFoundError):
            size += sum(os.lstat(os.path.join(place, name)).st_size for name in files)
    return size
