"""Gives a worker a private view of the user's folders, and its own temporary folder.

The environment variable PERFCORE_PROTECTED lists the user's folders, most important first. The workers of one
side share three entries in the folder PERFCORE_SCRATCH:

- `bytecode` is a folder with the `.pyc` files that they have compiled.
- `written` lists the files that they have modified or deleted.
- `copied` lists the files that they have opened for writing.
"""

from __future__ import annotations

import json
import os
import re
import stat
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress

from .. import system
from . import landlock, links
from .mirror import Mirror
from .overlay import Overlay, can_enter
from .paths import is_within, listed_in, outermost
from .trees import WrittenTree, copy_file, remove

# The name of the mirror inside a worker's folder. The host strips it from every path that it receives.
MIRROR_NAME = "mirror"
# The host creates this file in its scratch folder once overlays have turned out not to work.
NO_OVERLAY = "no-overlay"

_BYTECODE = re.compile(r"(.*)/__pycache__/([^/]+?)\.[^./]+(?:\.opt-\d)?\.pyc")
# File timestamps come from a kernel clock that may lag by one tick.
_TICK_SECONDS = 0.02


class PrivateFiles:
    """A worker's private view of the user's folders, in which writes leave the real files unchanged.

    Creating an instance switches this process to the view. `previous` is the view inherited from the parent
    process, if any.
    """

    current: PrivateFiles | None = None

    def __init__(self, folder: str, previous: PrivateFiles | None) -> None:
        self._shared = os.environ["PERFCORE_SCRATCH"]
        self._bytecode = os.path.join(self._shared, "bytecode")
        self._protected = listed_in("PERFCORE_PROTECTED")
        self._began = time.time() - _TICK_SECONDS
        self._noted: set[tuple[str, str]] = set()
        self._prefix = ""
        if previous and previous._prefix:
            previous._leave_mirror()
        self._folders: WrittenTree = self._overlay(folder, previous) or self._mirror(folder)
        self._temporary = Mirror(os.path.join(folder, "tmp"))
        os.environ["TMPDIR"] = self._temporary.folder
        tempfile.tempdir = None
        self._working_folder = os.getcwd()
        self._folders.take_baseline(self._expected())

    @classmethod
    def enter(cls) -> None:
        """Switch this worker to a private view of the folders in PERFCORE_PROTECTED, if that variable is set.

        The view keeps its files in the worker's TMPDIR, and is available as `PrivateFiles.current`.
        """
        if "PERFCORE_PROTECTED" in os.environ:
            cls.current = cls(os.environ["TMPDIR"], cls.current)

    def relocated(self, text: str) -> str:
        """Rewrite each path in `text` that is inside the user's folders to point to the worker's copy.

        With an overlay mount there is no separate copy, so `text` is returned unchanged.
        """
        if not self._prefix or self._prefix in text:
            return text
        roots = outermost(self._protected)
        # Also match JSON-escaped paths, since a program's `Invocation` is passed as JSON.
        spellings = {spelling for root in roots for spelling in (root, json.dumps(root)[1:-1])}
        pattern = rf"(?<![\w./~-])(?:{'|'.join(map(re.escape, spellings))})(?![\w.-])"
        # Paths of the environment and of perfcore's scratch folder stay unchanged, even inside a protected
        # folder.
        unmoved = (f"{sys.prefix}/lib", f"{sys.prefix}/bin", os.path.dirname(self._shared))

        def moved(found: re.Match[str]) -> str:
            return found[0] if text.startswith(unmoved, found.start()) else self._prefix + found[0]

        return re.sub(pattern, moved, text) if roots else text

    def changes(self) -> list[str]:
        """Return the paths written since `keep()` or `reset()` was last called, ignoring `__pycache__`."""
        changed = [*self._folders.changes(), *self._temporary.changes()]
        return [path for path in changed if "__pycache__" not in path]

    def keep(self) -> None:
        """Make the current state the one that `reset` restores before each later run.

        The state consists of the files written so far and the working directory.
        """
        self._working_folder = os.getcwd()
        changed = self.record()
        if changed:
            self._folders.keep(changed)
            self._folders.take_baseline(self._expected())
        self._temporary.keep(self._temporary.changes())
        self._temporary.take_baseline()
        os.chdir(self._working_folder)

    def reset(self) -> None:
        """Discard everything that the last run wrote, and restore the working directory."""
        changed = self.record()
        if changed:
            self._folders.undo(changed)
            if isinstance(self._folders, Mirror):
                self._folders.add_bytecode(self._bytecode)
            self._folders.take_baseline(self._expected())
        changed = self._temporary.changes()
        if changed:
            self._temporary.undo(changed)
            self._temporary.take_baseline()
        os.chdir(self._working_folder)

    def record(self) -> list[str]:
        """Return the paths that have changed since the last `keep` or `reset`.

        Changed files are also logged in lists that all workers of this side share. New `.pyc` files
        are instead copied to a shared folder, so that the other workers can reuse them.
        """
        changed = self._folders.changes()
        all_changed = set(changed)
        for path in changed:
            compiled = _BYTECODE.fullmatch(path)
            # Do not share the bytecode of a module that the run itself wrote. The next run's module may
            # differ.
            if compiled and f"{compiled[1]}/{compiled[2]}.py" not in all_changed:
                with suppress(OSError):
                    copy_file(self._folders.folder + path, self._bytecode + path)
            elif "__pycache__" not in path:
                self._note_change(path)
        return changed

    def _note_change(self, path: str) -> None:
        try:
            status = os.lstat(self._folders.folder + path)
        except OSError:
            self._note("written", path)
            return
        if stat.S_ISREG(status.st_mode):
            self._note("copied", path)
        # An overlay marks a deleted file with a character device. It also copies a file that was merely
        # opened for writing, so check the modification time.
        is_new = stat.S_ISREG(status.st_mode) and status.st_mtime >= self._began
        if is_new or stat.S_ISCHR(status.st_mode):
            self._note("written", path)

    def _note(self, name: str, path: str) -> None:
        if (name, path) not in self._noted:
            self._noted.add((name, path))
            with open(os.path.join(self._shared, name), "ab") as listing:
                listing.write(os.fsencode(path) + b"\0")

    def _expected(self) -> list[str]:
        """Return the files that earlier runs opened for writing. The next run will probably write them."""
        with suppress(FileNotFoundError), open(os.path.join(self._shared, "copied"), "rb") as listing:
            paths = set(os.fsdecode(listing.read()).split("\0"))
            return [path for path in paths if os.path.isfile(path)]
        return []

    def _overlay(self, folder: str, previous: PrivateFiles | None) -> Overlay | None:
        """Mount and return an overlay that redirects writes away from the user's folders.

        The overlay also covers the home folder if it can, because programs keep caches there. Return
        None if no overlay can be mounted.
        """
        scratch = os.path.dirname(self._shared)
        refused = os.environ.get("PERFCORE_NO_OVERLAY") or os.path.exists(os.path.join(scratch, NO_OVERLAY))
        if refused or not system.LINUX or not all(map(_can_copy_up, self._protected)):
            return None
        inherited = previous._folders if previous and isinstance(previous._folders, Overlay) else None
        home = os.path.realpath(os.path.expanduser("~"))
        for roots in (outermost([*self._protected, home]), outermost(self._protected)):
            overlay = Overlay(folder, roots, [self._bytecode])
            if os.sep not in roots and not is_within(scratch, roots) and can_enter(overlay, inherited):
                overlay.enter(inherited)
                os.environ["PERFCORE_PRIVATE"] = "\n".join(roots)
                return overlay
        return None

    def _mirror(self, folder: str) -> Mirror:
        mirror = Mirror(os.path.join(folder, MIRROR_NAME))
        remove(os.path.join(folder, "upper"))
        mirror.fill(self._protected, os.path.dirname(self._shared))
        mirror.add_bytecode(self._bytecode)
        self._prefix = mirror.folder
        os.chdir(self.relocated(os.getcwd()))
        sys.path[:] = map(self.relocated, sys.path)
        for name, value in os.environ.items():
            if name == "PERFCORE_PATHS" or not (name.startswith("PERFCORE_") or name in ("HOME", "TMPDIR")):
                os.environ[name] = self.relocated(value)
        os.environ["PERFCORE_PRIVATE"] = "\n".join(self._protected)
        os.environ[links.MIRROR] = mirror.folder
        links.Guard.install()
        roots = outermost(self._protected)
        exposed = [root for root in roots if any(is_within(path, [root]) for path in mirror.linked)]
        if exposed and system.LINUX:
            # Allow Python to update the bytecode of the environment's installed packages.
            landlock.make_read_only(exposed, [os.path.dirname(self._shared), os.path.join(sys.prefix, "lib")])
        return mirror

    def _leave_mirror(self) -> None:
        os.chdir(os.getcwd().replace(self._prefix, ""))
        sys.path[:] = [each.replace(self._prefix, "") for each in sys.path]
        for name, value in os.environ.items():
            os.environ[name] = value.replace(self._prefix, "")


def _can_copy_up(folder: str) -> bool:
    """Return whether the folder's owner and group allow an overlay mount to copy its files on write.

    A user other than root mounts the overlay in a user namespace. There the kernel can copy only the files
    that belong to the current user and group.
    """
    status = os.stat(folder)
    is_public = status.st_mode & stat.S_ISVTX
    return bool(
        os.geteuid() == 0 or is_public or (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())
    )


def relocated(texts: Sequence[str]) -> list[str]:
    """Return `texts` with the paths of the user's files rewritten to point to this worker's private copy."""
    files = PrivateFiles.current
    return [files.relocated(text) for text in texts] if files else list(texts)
