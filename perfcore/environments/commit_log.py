"""Reading a repository's history: its commits, their parents, and the files that each commit changes."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from perfcore.environments.git import git
from perfcore.stats.ancestry import Ancestry, Commit


@dataclass(frozen=True)
class FileChange:
    """A changed file: its path from the repository's root, and the hashes of its old and new contents."""

    path: str
    before: str
    after: str


def ancestry_of(repository: Path, *revisions: str) -> Ancestry:
    """Read the commits reachable from the revisions, which may be `git rev-list` options such as --all."""
    options = ["--date-order", "--reverse", "--encoding=UTF-8", "--format=%x00%H %P%x00%s"]
    _, *fields = git(repository, "rev-list", *options, *revisions, "--").decode(errors="replace").split("\0")
    commits: dict[str, Commit] = {}
    parents: dict[Commit, list[Commit]] = {}
    for position, (hashes, rest) in enumerate(zip(fields[::2], fields[1::2], strict=True)):
        own, *others = hashes.split()
        commits[own] = Commit(position, own, rest.partition("\n")[0])
        parents[commits[own]] = [commits[each] for each in others]
    return Ancestry(parents)


def changes_of(repository: Path, pairs: Iterable[tuple[str, str]]) -> dict[str, list[FileChange]]:
    """Return the files that differ in each (parent, commit) pair, keyed by commit. No contents are read."""
    with tempfile.TemporaryFile() as stdin:
        stdin.write("".join(f"{commit} {parent}\n" for parent, commit in pairs).encode())
        stdin.seek(0)
        options = ["--stdin", "--always", "-r", "-z", "--raw", "--no-abbrev", "--no-renames"]
        words = iter(os.fsdecode(git(repository, "diff-tree", *options, stdin=stdin)).split("\0"))
    found: dict[str, list[FileChange]] = {}
    files: list[FileChange] = []
    for word in filter(None, words):
        if word.startswith(":"):
            files.append(FileChange(next(words), *word.split()[2:4]))
        else:
            files = []
            found[word] = files
    return found


def has_uncommitted_changes(folder: Path) -> bool:
    return bool(
        git(folder, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no", "--", ".")
    )
