"""Path helpers, mainly for finding out which files an audited operation is about to change.

This module is also loaded into measured programs, so it keeps its imports to a minimum.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

# The audit events that change a file. Each affected path is described by a tuple: the index of its argument,
# the index of its `dir_fd` argument or None, and whether a final symlink is followed.
FILE_EVENTS: dict[str, list[tuple[int, int | None, bool]]] = {
    "open": [(0, None, True)],
    "os.chmod": [(0, 2, True)],
    "os.link": [(0, 2, True), (1, 3, False)],
    "os.mkdir": [(0, 2, False)],
    "os.remove": [(0, 1, False)],
    "os.rename": [(0, 2, False), (1, 3, False)],
    "os.rmdir": [(0, 1, False)],
    "os.symlink": [(1, 2, False)],
    "os.truncate": [(0, None, True)],
    "os.utime": [(0, 3, True)],
    "sqlite3.connect": [(0, None, True)],
}


def changed_by(event: str, arguments: tuple[Any, ...]) -> list[tuple[str, str]]:
    """Return (absolute path, resolved path) for each file that an audit event in `FILE_EVENTS` changes."""
    if event == "open" and not arguments[2] & _WRITING:
        return []
    found = []
    for position, folder_position, follows in FILE_EVENTS[event]:
        if isinstance(arguments[position], int):
            continue
        path = os.fsdecode(arguments[position])
        if event == "sqlite3.connect":
            path = _database_file(path)
            if not path:
                continue
        descriptor = None if folder_position is None else arguments[folder_position]
        if descriptor not in (None, -1):
            path = os.path.join(os.path.realpath(f"/dev/fd/{descriptor}"), path)
        path = os.path.abspath(path)
        parent, name = os.path.split(path)
        real = os.path.realpath(path) if follows else os.path.join(os.path.realpath(parent), name)
        found.append((path, real))
    return found


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(path == folder or path.startswith(folder + os.sep) for folder in folders)


def outermost(folders: Iterable[str]) -> list[str]:
    """Return the folders that are not inside any of the other folders."""
    found: list[str] = []
    for folder in sorted(folders):
        if not is_within(folder, found):
            found.append(folder)
    return found


def listed_in(variable: str) -> list[str]:
    """Return the newline-separated paths in an environment variable."""
    return [line for line in os.environ.get(variable, "").split("\n") if line]


def _database_file(address: str) -> str:
    """Return the file that SQLite opens for writing, or "" if the database is in memory or read-only."""
    path = address
    options = ""
    if address.startswith("file:"):
        path, _, options = address[len("file:") :].partition("?")
    if path == ":memory:" or any(each in options for each in ("mode=ro", "mode=memory", "immutable=1")):
        return ""
    return path
