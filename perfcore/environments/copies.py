"""A cache of copies and builds of the user's files. It is in PERFCORE_HOME, within the disk budget."""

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

# This is part of every key. Increase it when the same key would get different contents.
_FORMAT = 3
_KEPT_SECONDS = 7 * 24 * 3600


def kept_folder(key: object, of: Path, fill: Callable[[Path], None], series: object = None) -> Path:
    """Return the cached folder for `key`, creating it if it is missing or damaged.

    `fill` is called with an empty folder to write the contents. Creating a folder deletes the unused folders
    that were cached with the same `series`, such as older copies of one working tree. `of` is the path being
    copied, and is used only in error messages.
    """
    copies = _cache_root()
    series_suffix = f"-{_digest(series)}" if series else ""
    folder = copies / (_digest(key) + series_suffix)
    with system_errors(f"{of} could not be copied to {copies}"):
        with _lock_of(folder):
            with _lease_file(copies).open("a") as lease:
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
                is_replaced = series and each.name.endswith(series_suffix)
                # A name with a dot is a scratch folder. If its lock is free, a killed process left it.
                if is_replaced or "." in each.name or _last_use(each) < time.time() - _KEPT_SECONDS:
                    _drop(each)
    return folder


def kept_files(name: str) -> list[Path]:
    """Return the files called `name` at the top of any cached copy or build, last used first."""
    return sorted(_cache_root().glob(f"*/{name}"), key=lambda file: -_last_use(file.parent))


def size_of_copies() -> int:
    return sum(map(_size, _folders()))


def prune_copies(limit: float) -> int:
    """Remove idle folders, least recently used first, until `limit` bytes remain. Return the size left."""
    sizes = {folder: _size(folder) for folder in sorted(_folders(), key=_last_use)}
    total = sum(sizes.values())
    for folder, size in sizes.items():
        if total > limit and _drop(folder):
            total -= size
    return total


def _drop(folder: Path) -> bool:
    """Remove a folder unless it is being filled or used. Return whether it was removed."""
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


def _lease_file(copies: Path) -> Path:
    """Return the path of the file that lists the cached folders in use by this process.

    A listed folder is not removed from the cache while the process is alive.
    """
    return Path(_process_lock(copies).lock_file).with_suffix(".lease")


@cache
def _process_lock(copies: Path) -> "BaseFileLock":
    lock = file_lock(copies / f"{uuid.uuid4().hex}.held")
    lock.acquire()
    return lock


def _lock_of(folder: Path) -> "BaseFileLock":
    """Return the file lock that guards a cached folder and the temporary folders used to create it.

    There is one lock per folder instead of one for the whole cache, because creating one cached folder may
    require creating another.
    """
    return file_lock(folder.with_suffix(".lock"))


def _cache_root() -> Path:
    return home() / "projects"


def _folders() -> list[Path]:
    return list(filter(Path.is_dir, _cache_root().glob("*")))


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
