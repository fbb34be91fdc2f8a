"""Digests of the files that a case may depend on, computed from their sizes and modification times."""

import hashlib
import os
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from perfcore.support.files import home

# Listing more files than this would delay every command.
_MOST_FILES = 20_000
# A folder that contains one of these is a Python environment, or holds perfcore's own results or site.
_TOOL_FILES = ("pyvenv.cfg", "conda-meta", "benchmarks.json", "perfcore-site.json")


def digest(described: object) -> str:
    return hashlib.sha256(ascii(described).encode()).hexdigest()[:16]


def stamps_of(files: Iterable[str]) -> list[tuple[str, int, int]]:
    """Return the path, size and modification time (in nanoseconds) of each file that exists."""
    stamps = []
    for file in files:
        with suppress(OSError):
            status = os.stat(file)
            stamps.append((file, status.st_size, status.st_mtime_ns))
    return stamps


def digest_of_folder(folder: Path, ignored: Container[str]) -> str | None:
    """Return a digest of the files under `folder`, or None if there are too many to list.

    The `ignored` paths are left out. So are hidden folders, environments and perfcore's own output.
    """
    files = list(islice(_files_in(folder), _MOST_FILES + 1))
    if len(files) > _MOST_FILES:
        return None
    return digest(stamps_of(file for file in files if file not in ignored))


def _files_in(folder: Path) -> Iterator[str]:
    seen = set()
    for place, folders, files in os.walk(folder, followlinks=True):
        # Symlinks are followed, since they may lead to data. They may also form a cycle.
        if (real := os.path.realpath(place)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in sorted(folders) if not _is_tool_folder(Path(place, name))]
        yield from (os.path.join(real, name) for name in sorted(files))


def _is_tool_folder(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in ("__pycache__", "node_modules") or folder == home():
        return True
    return any(os.path.exists(folder / name) for name in _TOOL_FILES)
