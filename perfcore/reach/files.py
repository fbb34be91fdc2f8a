"""Pairs up the files of two copies of a project, to find the ones that differ."""

import filecmp
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Only people and online services read these files. Builds and compiled code do not.
_DOCUMENT = re.compile(
    r"(docs?|\.github|\.circleci)/.*|.*\.(md|rst)|\.gitignore|\.pre-commit-config\.yaml|\.readthedocs\.ya?ml"
    r"|(README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGE(S|LOG)|NEWS|CONTRIBUTING|CITATION)(\.(txt|cff))?"
)
_METADATA = re.compile(r"-[^-/]*\.dist-info/")


def is_document(name: str) -> bool:
    """Return whether a path, relative to the project's root, is documentation or CI configuration."""
    return bool(_DOCUMENT.fullmatch(name))


@dataclass(frozen=True)
class FilePair:
    """One file in the old and the new copy of a project.

    `name` is its path within the project. `old` and `new` are its full paths, or None if that copy
    lacks the file.
    """

    name: str
    old: Path | None
    new: Path | None

    @property
    def differs(self) -> bool:
        if not (self.old and self.new):
            return True
        if self.old.is_file() and self.new.is_file():
            return not (self.old.samefile(self.new) or filecmp.cmp(self.old, self.new, shallow=False))
        return _link_of(self.old) != _link_of(self.new)


def file_pairs(old: Path, new: Path) -> list[FilePair]:
    """Return a `FilePair` (old path and new path) for each file that is in either folder.

    A symlink to a folder counts as a file.
    """
    olds = dict(_files_in(old))
    news = dict(_files_in(new))
    return [FilePair(name, olds.get(name), news.get(name)) for name in sorted(olds | news)]


def _files_in(top: Path) -> Iterator[tuple[str, Path]]:
    for place, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name != "__pycache__"]
        links = [name for name in folders if os.path.islink(os.path.join(place, name))]
        for path in (Path(place, name) for name in (*files, *links)):
            name, is_metadata = _METADATA.subn(".dist-info/", path.relative_to(top).as_posix())
            # The rest of a package's metadata differs from build to build, and does not affect behaviour.
            if not is_metadata or path.name == "entry_points.txt":
                yield name, path


def _link_of(path: Path) -> Path | None:
    return path.readlink() if path.is_symlink() else None
