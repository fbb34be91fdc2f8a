"""Protecting the user's folders from benchmarks that write files.

A benchmark sees a private copy of each protected folder. This module chooses those folders, and reports the
files that were written to the copies.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from perfcore.sides.side import ResolvedSide
from perfcore.support.files import home
from perfcore.support.scratch import scratch_root
from perfcore.support.units import first_few

_MOST_NAMED = 5
# Only so many entries of a folder are checked for symlinks.
_MOST_ENTRIES = 2000


def protected_folders(side: ResolvedSide) -> list[Path]:
    """Return the folders that a side's benchmarks must not modify.

    These are the current directory, the script's folder and the project's folder. The repositories that
    contain those folders are protected too, as are the targets of symlinks in them and perfcore's cached copy
    of the project.
    """
    spec = side.spec
    folders = [Path.cwd(), *spec.subject.folders()]
    if spec.project:
        folders.append(spec.project.folder)
    folders = [folder.resolve() for folder in folders]
    repositories = [next(filter(_is_repository, (each, *each.parents)), each) for each in folders]
    # The side's own copy of the project lies in the store, and later commands use it too.
    copies = [path.resolve() for path in side.paths if spec.project and path.is_relative_to(home())]
    linked = [each for folder in dict.fromkeys(folders) for each in _linked_from(folder)]
    # Nothing can be mounted over the top of the file system.
    return [
        each for each in dict.fromkeys([*folders, *copies, *repositories, *linked]) if each != each.parent
    ]


def _linked_from(folder: Path) -> list[Path]:
    """Return the folders outside `folder` that its symlinks point to, such as a linked data folder.

    Only the top two levels of `folder` are searched, and only targets that the user owns are returned.
    """
    found = []
    for entry in islice(chain(folder.glob("[!.]*"), folder.glob("[!.]*/[!.]*")), _MOST_ENTRIES):
        with suppress(OSError):
            if not (entry.is_symlink() and entry.is_dir()):
                continue
            target = entry.resolve()
            is_apart = not (target.is_relative_to(folder) or scratch_root().path.is_relative_to(target))
            if is_apart and target.stat().st_uid == os.geteuid():
                found.append(target)
    return sorted(found)


def written_in(scratch: Path) -> set[str]:
    """Return the files that a side's benchmarks wrote, which its workers log in `scratch`."""
    with suppress(FileNotFoundError):
        return set(map(_shown, filter(None, os.fsdecode((scratch / "written").read_bytes()).split("\0"))))
    return set()


def written_files_message(written: Iterable[str]) -> str:
    # The working folder's files come first.
    names = sorted(written, key=lambda name: (name.startswith(("~", "/", "..")), name))
    return (
        f"The code wrote {first_few(names, _MOST_NAMED)}. Each run had its own copy, and yours are unchanged."
    )


def _shown(written: str) -> str:
    path = Path(written)
    copies = home().resolve() / "projects"
    if path.is_relative_to(copies):
        return str(Path(*path.relative_to(copies).parts[2:]))
    if path.is_relative_to(Path.cwd()):
        return str(path.relative_to(Path.cwd()))
    if path.is_relative_to(Path.home()):
        return f"~/{path.relative_to(Path.home())}"
    return written


def _is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git")
