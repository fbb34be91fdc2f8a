"""A private copy of the user's folders, for systems without overlay mounts. Large data is symlinked."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress

from . import links
from .paths import is_within
from .trees import WrittenTree, copy_file, remove, stamps_in

# Each worker makes a copy and scans it after every run. These limits keep both to a fraction of a second.
_MAX_ENTRIES = 4000
_MAX_BYTES = 100_000_000
# These folders belong to tools. They are large and programs rarely write to them, so they are not copied.
_TOOL_FOLDERS = ("node_modules", ".tox", ".nox", ".mypy_cache", ".ruff_cache", ".asv", ".perfcore")


class Mirror(WrittenTree):
    """A private copy of the user's folders, in which a file that is not copied is a symlink to the original.

    The copy is empty until `fill` is called.
    """

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        os.makedirs(folder, exist_ok=True)
        # The user's files and folders that were too large to copy.
        self.linked: list[str] = []
        self._saved = folder + "-kept"
        self._link_targets: dict[str, str] = {}

    def fill(self, folders: Sequence[str], scratch: str) -> None:
        """Copy as much of `folders` as the size limits allow, giving priority to earlier folders."""
        links.open_folder(self.folder, "")
        entries: list[str] = []
        for folder in folders:
            entries += self._open_down_to(folder, folders)
        files = [path for path in entries if not os.path.isdir(path)]
        for path in sorted(entries, key=lambda each: os.path.basename(each).startswith(".")):
            if not (os.path.isdir(path) and links.is_placeholder(self.folder, path)):
                continue
            if _is_tool_folder(path) or is_within(scratch, [path]):
                continue
            if _has_more_entries(path, _MAX_ENTRIES - len(files)):
                self.linked.append(path)
            else:
                files += links.open_tree(self.folder, path)
        self._copy_smallest([path for path in files if os.path.isfile(path)])

    def take_baseline(self, expected: Sequence[str] = ()) -> None:
        super().take_baseline(expected)
        linked = (path for path, stamp in self.baseline.items() if stat.S_ISLNK(stamp[0]))
        self._link_targets = {path: os.readlink(self.folder + path) for path in linked}

    def copy_up(self, path: str) -> None:
        links.copy_up(self.folder, path)

    def add_bytecode(self, tree: str) -> None:
        """Copy into this mirror of the user's files the `.pyc` files that earlier runs saved in `tree`."""
        for path in stamps_in(tree):
            package = os.path.dirname(os.path.dirname(self.folder + path))
            if path.endswith(".pyc") and os.path.realpath(package) == package:
                copy_file(tree + path, self.folder + path)
                copy_file(tree + path, self._saved + path)

    def keep(self, changed: Sequence[str]) -> None:
        for path in changed:
            with suppress(FileNotFoundError):
                if stat.S_ISREG(os.lstat(self.folder + path).st_mode):
                    copy_file(self.folder + path, self._saved + path)

    def undo(self, changed: Sequence[str]) -> None:
        removed: set[str] = set()
        for path in changed:
            # Skip paths whose parent has become a symlink, since removing them would delete the user's own
            # files.
            if os.path.realpath(os.path.dirname(self.folder + path)) == os.path.dirname(self.folder + path):
                remove(self.folder + path)
                removed.add(path)
        for path, stamp in sorted(self.baseline.items()):
            if path in removed or not os.path.lexists(self.folder + path):
                self._restore(path, stamp[0])

    def _restore(self, path: str, mode: int) -> None:
        if stat.S_ISDIR(mode):
            os.mkdir(self.folder + path)
        elif stat.S_ISLNK(mode):
            os.symlink(self._link_targets[path], self.folder + path)
        elif stat.S_ISREG(mode):
            source = self._saved + path if os.path.exists(self._saved + path) else path
            # The user may have deleted the original meanwhile.
            with suppress(FileNotFoundError):
                shutil.copy2(source, self.folder + path)

    def _open_down_to(self, folder: str, protected: Sequence[str]) -> list[str]:
        """Create `folder` and its ancestors in the private copy, filled with symlinks to the originals.

        Return the original paths of the newly linked entries that are inside a `protected` folder.
        """
        entries = []
        place = ""
        for name in folder.split(os.sep)[1:]:
            place += os.sep + name
            if links.is_placeholder(self.folder, place) or not os.path.lexists(self.folder + place):
                entries += links.open_folder(self.folder, place)
        return [path for path in entries if is_within(path, protected)]

    def _copy_smallest(self, files: Sequence[str]) -> None:
        total = 0
        for number, (size, path) in enumerate(sorted((os.path.getsize(path), path) for path in files)):
            total += size
            if total <= _MAX_BYTES and number < _MAX_ENTRIES and os.access(path, os.R_OK):
                os.unlink(self.folder + path)
                shutil.copy2(path, self.folder + path)
            else:
                self.linked.append(path)


def _is_tool_folder(folder: str) -> bool:
    is_environment = any(os.path.exists(os.path.join(folder, sign)) for sign in ("pyvenv.cfg", "conda-meta"))
    return is_environment or os.path.basename(folder) in _TOOL_FOLDERS


def _has_more_entries(folder: str, most: int) -> bool:
    """Return whether a folder tree has more than `most` entries, without counting past that limit."""
    waiting = [folder]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                most -= 1
                if most < 0:
                    return True
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
    return False
