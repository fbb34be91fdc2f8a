"""A repository's commits: their order, their first parents, their subjects and their files."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from perfcore.environments.git import git, git_text, tree_of
from perfcore.support.errors import PerfcoreError

_TREES_KEPT = 32
_FOLDER = "040000"


class CommitGraph:
    """The commits that a branch, a tag, HEAD or one of the `tips` leads to. A rebase takes commits out."""

    def __init__(self, repository: Path, tips: Iterable[str] = ()) -> None:
        self.repository = repository
        self._list([])
        if elsewhere := [tip for tip in tips if tip not in self]:
            self._list(elsewhere)
        self.files = lru_cache(_TREES_KEPT)(partial(files_of, repository))

    def _list(self, tips: list[str]) -> None:
        refs = ["--exclude=refs/stash", "--all", *tips]
        listed = git_text(self.repository, "rev-list", "--date-order", "--reverse", "--parents", *refs)
        self._parents = {commit: parents for commit, *parents in map(str.split, listed.splitlines())}
        self.order = {commit: place for place, commit in enumerate(self._parents)}

    def __contains__(self, commit: object) -> bool:
        return commit in self._parents

    def in_order(self, commits: Iterable[str]) -> list[str]:
        """Those of the commits that it has, the oldest first."""
        return sorted(set(filter(self.__contains__, commits)), key=self.order.__getitem__)

    def ancestors(self, commit: str) -> Iterator[str]:
        """Its first parent, and that one's, and so on."""
        while parents := self._parents.get(commit):
            yield (commit := parents[0])

    def between(self, old: str, new: str) -> list[str]:
        """The commits after `old` and before `new` along first parents, oldest first."""
        found = []
        for commit in self.ancestors(new):
            if commit == old:
                break
            found.append(commit)
        return found[::-1]

    def is_merge(self, commit: str) -> bool:
        return len(self._parents.get(commit, ())) > 1

    def still_has(self, commit: str) -> bool:
        """Whether git can give a commit's files, as it can for some weeks after a rebase."""
        with suppress(PerfcoreError):
            git(self.repository, "cat-file", "-e", "--end-of-options", f"{commit}^{{tree}}")
            return True
        return False

    def subject(self, commit: str) -> str:
        return self._shown(commit, "%s").decode(errors="replace")

    def date(self, commit: str) -> int:
        """In milliseconds, and that of its author, as asv has it."""
        return int(self._shown(commit, "%at")) * 1000

    def _shown(self, commit: str, field: str) -> bytes:
        shown = git(self.repository, "rev-list", "-n1", "--encoding=UTF-8", f"--format={field}", commit, "--")
        return shown.partition(b"\n")[2].strip()


def subjects_in(repository: Path) -> dict[str, str]:
    """The subject of each commit that a branch, a tag or HEAD leads to. Outside a repository, none."""
    try:
        listed = git(repository, "rev-list", "--all", "--encoding=UTF-8", "--format=%H %s")
    except PerfcoreError:
        return {}
    # Every other line is git's own header.
    lines = (line.partition(" ") for line in listed.decode(errors="replace").split("\n")[1::2])
    return {commit: subject for commit, _, subject in lines}


def files_of(repository: Path, commit: str) -> dict[str, tuple[str, str]]:
    """The mode and the contents' hash of each file and submodule, by its path from the top."""
    return {path: each for path, each in tree_of(repository, commit).items() if each[0] != _FOLDER}
