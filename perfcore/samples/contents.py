"""Digests of the files that a case may depend on. A file is known by its size and its time of change."""

import hashlib
import os
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from perfcore.support.files import home

# Listing more than this would delay every command.
_MOST_FILES = 20_000
# A folder with one of these is an environment, or holds perfcore's own results or pages.
_MARKS_OF_A_TOOL = ("pyvenv.cfg", "conda-meta", "benchmarks.json", "perfcore-site.json")


def digest(described: object) -> str:
    return hashlib.sha256(ascii(described).encode()).hexdigest()[:16]


def stamps_of(files: Iterable[str]) -> list[tuple[str, int, int]]:
    """Return each existing file with its size, and the nanosecond at which it was last written."""
    stamps = []
    for file in files:
        with suppress(OSError):
            status = os.stat(file)
            stamps.append((file, status.st_size, status.st_mtime_ns))
    return stamps


def digest_of_folder(folder: Path, ignored: Container[str]) -> str | None:
    """Return a digest of all that a script could read there, or nothing if there are too many files."""
    files = list(islice(_files_in(folder), _MOST_FILES + 1))
    if len(files) > _MOST_FILES:
        return None
    return digest(stamps_of(file for file in files if file not in ignored))


def _files_in(folder: Path) -> Iterator[str]:
    seen = set()
    for place, folders, files in os.walk(folder, followlinks=True):
        # A link may lead to data elsewhere, or round in a circle.
        if (real := os.path.realpath(place)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in sorted(folders) if not _is_of_a_tool(Path(place, name))]
        yield from (os.path.join(real, name) for name in sorted(files))


def _is_of_a_tool(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in ("__pycache__", "node_modules") or folder == home():
        return True
    return any(os.path.exists(folder / name) for name in _MARKS_OF_A_TOOL)
