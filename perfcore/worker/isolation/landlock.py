"""Makes folders read-only for this process and its descendants, using Linux's Landlock sandbox.

The audit hook `links.Guard` protects the user's files only from Python's own file operations. Landlock also
restricts native code and subprocesses. No privileges are needed.
"""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

from .paths import is_within

_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446
_PR_SET_NO_NEW_PRIVS = 38
_PATH_BENEATH = 1
_WRITE_FILE = 1 << 1
# The rights to remove and create each kind of directory entry.
_CHANGE_FOLDER = sum(1 << bit for bit in range(4, 13))
# Landlock versions 2 and 3 added these rights. Without `_REFER`, no file can be moved to another folder.
_REFER = 1 << 13
_TRUNCATE = 1 << 14


def make_read_only(folders: Sequence[str], exceptions: Sequence[str]) -> None:
    """Make `folders` read-only apart from `exceptions`, if the kernel supports Landlock.

    Landlock can only allow paths, so this function allows writing to every other existing path. As a side
    effect, no file can be created directly in a parent or other ancestor of `folders`.
    """
    allow_writing_only([*_paths_outside(os.sep, folders), *exceptions])


def allow_writing_only(paths: Sequence[str]) -> bool:
    """Forbid writing anywhere except under `paths`, as far as the kernel supports that.

    Return whether every kind of write is now restricted.
    """
    call = ctypes.CDLL(None).syscall
    version = call(_CREATE_RULESET, None, 0, 1)
    if version < 2:
        return False
    for_files = _WRITE_FILE | (_TRUNCATE if version > 2 else 0)
    for_folders = for_files | _CHANGE_FOLDER | _REFER
    ruleset = call(_CREATE_RULESET, struct.pack("Q", for_folders), 8, 0)
    for path in paths:
        with suppress(OSError):
            descriptor = os.open(path, os.O_PATH)
            rights = for_folders if os.path.isdir(path) else for_files
            call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
            os.close(descriptor)
    ctypes.CDLL(None).prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    status = call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    return bool(status == 0 and version > 2)


def _paths_outside(place: str, folders: Sequence[str]) -> Iterator[str]:
    """Yield the fewest paths under `place` that together cover everything except `folders`."""
    with suppress(OSError):
        for entry in list(os.scandir(place)):
            if entry.is_symlink() or entry.path in folders:
                continue
            if any(is_within(folder, [entry.path]) for folder in folders):
                yield from _paths_outside(entry.path, folders)
            else:
                yield entry.path
