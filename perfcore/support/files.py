"""Where perfcore keeps its files, and how it reads and writes them."""

import json
import os
import stat
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from platformdirs import user_cache_path

from perfcore.support.errors import PerfcoreError, system_errors
from perfcore.support.progress import say
from perfcore.support.units import format_bytes

if TYPE_CHECKING:
    from filelock import BaseFileLock

PACKAGE = Path(__file__).resolve().parents[1]

_Read = TypeVar("_Read")
# The file that marks a folder as finished.
SEAL = "perfcore-finished"
_LARGEST_DATA = 50_000_000
# The limit is low because the JSON5 parser, which allows comments, is pure Python and slow.
_LARGEST_CONFIGURATION = 100_000


def home() -> Path:
    """Return the folder where perfcore keeps environments, Pythons and compiled code."""
    return Path(os.path.expanduser(os.environ.get("PERFCORE_HOME") or user_cache_path("perfcore"))).absolute()


def read_limited(path: Path, limit: int) -> bytes:
    """Return the bytes of a regular file of at most `limit` bytes, or raise OSError.

    Pipes and devices are refused, because reading one may never end.
    """
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "it is not an ordinary file")
    if status.st_size > limit:
        raise OSError(0, f"it is past the limit of {format_bytes(limit)}")
    return path.read_bytes()


def read_json(path: Path) -> Any:
    """Parse a JSON file. Raise OSError or ValueError if it is unreadable, too large or invalid."""
    try:
        return json.loads(read_limited(path, _LARGEST_DATA))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except MemoryError:
        raise ValueError("it does not fit in memory") from None


def read_all(paths: Iterable[Path], read: Callable[[Path], _Read], problems: list[str]) -> list[_Read]:
    """Apply `read` to each path and return the results. Append each failure's message to `problems`."""
    found = []
    for path in paths:
        try:
            found.append(read(path))
        except PerfcoreError as error:
            problems.append(str(error))
    return found


def read_configuration(path: Path) -> dict[str, Any]:
    """Parse an asv.conf.json, which may contain comments."""
    import json5

    try:
        data = read_limited(path, _LARGEST_CONFIGURATION)
        # Only comments are likely to be in a legacy encoding.
        found = json5.loads(data.decode(json.detect_encoding(data), "replace"))
        if not isinstance(found, dict):
            raise ValueError("it holds no object")
    except (OSError, ValueError, RecursionError) as error:
        raise PerfcoreError(f"{path} is not an asv configuration ({reason_for(error)}). Fix it.") from None
    return found


def reason_for(error: Exception) -> str:
    """Return a short reason, for use in a message, why a file could not be read."""
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return getattr(error, "strerror", None) or str(error)[:200]


def write_atomically(path: Path, text: str) -> None:
    """Replace a file atomically, so that a kill or a full disk leaves the old contents intact."""
    with system_errors(f"{path} could not be written, and is as it was"):
        if path.is_char_device() or path.is_fifo():
            path.write_text(text, encoding="utf-8")
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}.draft")
        try:
            with draft.open("x", encoding="utf-8") as stream:
                stream.write(text)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(path)
        finally:
            if draft.exists():
                draft.unlink()


def count_files(folder: Path) -> int:
    """Count the files under a folder, so that a deleted file can be noticed later.

    Bytecode is not counted, because Python creates and deletes it freely.
    """
    count = 0
    for _, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        count += len(files)
    return count


def seal(folder: Path) -> None:
    """Mark a folder as finished, and record how many files it has."""
    write_atomically(folder / SEAL, str(count_files(folder)))


def is_sealed(folder: Path) -> bool:
    """Return whether a folder was marked as finished and has lost no files since."""
    try:
        return int((folder / SEAL).read_bytes() or 0) < count_files(folder)
    except (OSError, ValueError):
        return False


def file_lock(path: Path) -> "BaseFileLock":
    """Return a file lock that the system releases if its holder dies. Acquiring it creates its folder."""
    # Imported lazily, because it imports asyncio, which is slow to load.
    from filelock import FileLock

    return FileLock(path, thread_local=False)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold an exclusive lock on a folder, so that only one command writes to it at a time.

    The lock is on the folder itself, so there is no lock file that could get published with the folder.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another command, which is writing to {folder}")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        except OSError:
            # NFS can lock only files that are open for writing, and a folder cannot be opened that way.
            pass
        yield
    finally:
        os.close(descriptor)
