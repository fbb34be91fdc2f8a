"""A file or folder of the user's, as it is now or as it was at a commit."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from perfcore.environments.copies import kept_folder
from perfcore.environments.git import SUBMODULE, commit_named, git, lacking_files, repository_of, tree_of
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_limited
from perfcore.support.units import format_bytes

_FOLDER = "040000"
_LINK = "120000"
_MOST_LINKS = 10
_tree_of = lru_cache(maxsize=4)(tree_of)
# Git objects never change, and a project's few settings files are read many times.
_read_objects = lru_cache(maxsize=16)(git)


@dataclass(frozen=True)
class VersionedPath:
    """An absolute path, either in the working tree or at a `commit` of the `repository` that contains it."""

    path: Path
    commit: str | None = None
    repository: Path | None = None

    @classmethod
    def named(cls, word: str | Path) -> Self:
        """Parse FILE or FILE@REV. If the whole word is an existing path, an @ in it is part of the name."""
        word = os.path.expanduser(word)
        # A revision may contain an @ too, as in main@{1}. An @ in an existing folder's name is skipped.
        at_signs = [at for at in range(1, len(word) - 1) if word[at] == "@"]
        at_signs = [at for at in at_signs if not os.path.isdir(word[:at] + word[at:].partition("/")[0])]
        if os.path.lexists(word) or not at_signs:
            return cls(Path(os.path.realpath(word)))
        folder, name = os.path.split(word[: at_signs[0]])
        path = Path(os.path.realpath(folder), name)
        repository = repository_of(path)
        if not repository:
            raise PerfcoreError(f"{word} is neither a file nor FILE@REV in a git repository. Check its path.")
        return cls(path, commit_named(repository, word[at_signs[0] + 1 :]), repository)

    def __str__(self) -> str:
        return f"{self.path}@{self.commit[:8]}" if self.commit else str(self.path)

    def __truediv__(self, relative: str) -> "VersionedPath":
        """Join a relative path to this one, keeping the commit.

        If the joined path is outside the repository, the result has no commit and refers to the file on disk.
        """
        if "\0" in relative:
            raise PerfcoreError(f"The path {relative[:100]!r} has a null character. Take it out.")
        joined = self.path / os.path.expanduser(relative)
        if self.repository and (inside := Path(os.path.normpath(joined))).is_relative_to(self.repository):
            return replace(self, path=inside)
        return VersionedPath(Path(os.path.realpath(joined)))

    @property
    def parent(self) -> "VersionedPath":
        return self / ".." if self.path == self.repository else replace(self, path=self.path.parent)

    @property
    def name(self) -> str:
        """The last component of the path, with @COMMIT if there is a commit. It is safe to publish."""
        return os.path.basename(str(self))

    def exists(self) -> bool:
        return bool(self._entry()) if self.commit else os.path.exists(self.path)

    def is_dir(self) -> bool:
        if not self.commit:
            return os.path.isdir(self.path)
        entry = self._entry()
        return entry is not None and entry[0] in (_FOLDER, SUBMODULE)

    def read_text(self, limit: int) -> str:
        """Return the file's text, with CRLF converted to LF.

        Raise PerfcoreError if the file is unreadable or larger than `limit` bytes.
        """
        try:
            data = self._read_from_commit(limit) if self.commit else read_limited(self.path, limit)
        except OSError as error:
            raise PerfcoreError(f"{self} cannot be read: {error.strerror}.") from None
        # PowerShell writes `pip freeze > FILE` in UTF-16.
        return data.decode(json.detect_encoding(data), "replace").replace("\r\n", "\n")

    def or_untracked(self) -> "VersionedPath":
        """Return this path, or fall back to an untracked file at the same place if the commit lacks the path.

        This imitates `git checkout`, which leaves untracked files in place.
        """
        if not self.repository or self.exists() or not os.path.exists(self.path):
            return self
        is_tracked = git(self.repository, "--literal-pathspecs", "ls-files", "--", str(self.path))
        return self if is_tracked else VersionedPath(self.path)

    def on_disk(self) -> Path:
        """Return a real path with these contents: the path itself, or a cached copy exported from git."""
        if not self.repository:
            return self.path
        entry = self._entry()
        if not entry or self._is_unchanged(entry[1]):
            return self.path
        repository = self.repository
        top = self.path.parent

        def fill(folder: Path) -> None:
            for name, (mode, blob) in _tree_of(repository, str(self.commit)).items():
                if (repository / name).is_relative_to(self.path) and mode not in (_FOLDER, SUBMODULE):
                    file = folder / (repository / name).relative_to(top)
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(self._cat_file("--filters", f"--path={name}", blob))

        return kept_folder((entry[1], self.path.name), self.path, fill) / self.path.name

    def _entry(self) -> tuple[str, str] | None:
        """Return the path's git mode and object hash in the commit, or None if the commit lacks it."""
        assert self.repository
        assert self.commit
        name = os.path.relpath(self.path, self.repository)
        return (_FOLDER, self.commit) if name == "." else _tree_of(self.repository, self.commit).get(name)

    def _is_unchanged(self, blob: str) -> bool:
        if not self.path.is_file():
            return False
        start = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % self.path.stat().st_size)
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, lambda: start).hexdigest() == blob

    def _read_from_commit(self, limit: int, links: int = 0) -> bytes:
        entry = self._entry()
        if not entry:
            raise OSError(0, "that commit has no such file")
        if self.is_dir() or links > _MOST_LINKS:
            raise OSError(0, "it is not an ordinary file")
        if int(self._cat_file("-s", entry[1])) > limit:
            raise OSError(0, f"it is past the limit of {format_bytes(limit)}")
        data = self._cat_file("blob", entry[1])
        if entry[0] != _LINK:
            return data
        target = self.parent / os.fsdecode(data)
        return (
            target._read_from_commit(limit, links + 1) if target.commit else read_limited(target.path, limit)
        )

    def _cat_file(self, *arguments: str) -> bytes:
        assert self.repository
        try:
            return _read_objects(self.repository, "cat-file", *arguments)
        except PerfcoreError as error:
            raise lacking_files(self.repository, str(self.commit), error) from None
