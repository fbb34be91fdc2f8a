"""A repository's commits: their order, their first parents, their subjects and their files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path

from perfcore.environments.commit_log import ancestry_of
from perfcore.environments.git import git, git_text, is_shallow, tree_of
from perfcore.stats.ancestry import Commit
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
        self._ancestry = ancestry_of(self.repository, "--exclude=refs/stash", "--all", *tips)
        self.order = {name: commit.position for name, commit in self._ancestry.by_hash.items()}

    def __contains__(self, commit: object) -> bool:
        return commit in self.order

    def point(self, commit: str) -> Commit:
        return self._ancestry.by_hash[commit]

    def _parents(self, commit: str) -> Sequence[Commit]:
        return self._ancestry.parents_of(self.point(commit)) if commit in self else ()

    def in_order(self, commits: Iterable[str]) -> list[str]:
        """Return the given commits that are in the graph, the oldest first."""
        return sorted(set(filter(self.__contains__, commits)), key=self.order.__getitem__)

    def ancestors(self, commit: str) -> Iterator[str]:
        """Yield the commit's ancestors along first parents, the nearest first."""
        while parents := self._parents(commit):
            yield (commit := parents[0].hash)

    def between(self, old: str, new: str) -> list[str]:
        """The commits after `old` and before `new` along first parents, oldest first."""
        found = []
        for commit in self.ancestors(new):
            if commit == old:
                break
            found.append(commit)
        return found[::-1]

    def changing(self, paths: Sequence[str], tips: Sequence[str]) -> set[str]:
        """Return the commits that change any of these paths, along the first parents of the `tips`."""
        newest = set(tips) - {next(self.ancestors(tip), None) for tip in tips}
        listed = git_text(self.repository, "rev-list", "--first-parent", "--all", *newest, "--", *paths)
        return set(listed.split())

    @cached_property
    def depths(self) -> dict[str, int]:
        """Each commit's number along its first parents, from 1. A shallow clone cannot tell, and has none."""
        if is_shallow(self.repository):
            return {}
        depths: dict[str, int] = {}
        for commit in self.order:
            parent = next(self.ancestors(commit), "")
            depths[commit] = depths.get(parent, 0) + 1
        return depths

    def is_merge(self, commit: str) -> bool:
        return len(self._parents(commit)) > 1

    def still_has(self, commit: str) -> bool:
        """Whether git can give a commit's files, as it can for some weeks after a rebase."""
        with suppress(PerfcoreError):
            git(self.repository, "cat-file", "-e", "--end-of-options", f"{commit}^{{tree}}")
            return True
        return False

    def subject(self, commit: str) -> str:
        return self.point(commit).subject

    def date(self, commit: str) -> int:
        """In milliseconds, and that of its author, as asv has it."""
        return int(git(self.repository, "rev-list", "-n1", "--format=%at", commit, "--").split()[-1]) * 1000


def subjects_in(repository: Path) -> dict[str, str]:
    """Return the subject of each commit that a branch, a tag or HEAD leads to, parents before children.

    Outside a repository there are none.
    """
    with suppress(PerfcoreError):
        return {name: commit.subject for name, commit in ancestry_of(repository, "--all").by_hash.items()}
    return {}


def mainline_of(repository: Path, branches: Iterable[str]) -> set[str]:
    """Return the first parents of HEAD and of the branches. A shallow clone cannot tell, and has none."""
    with suppress(PerfcoreError):
        if not is_shallow(repository):
            options = ["--first-parent", "--ignore-missing", "--end-of-options"]
            return set(git_text(repository, "rev-list", *options, "HEAD", *branches, "--").split())
    return set()


def files_of(repository: Path, commit: str) -> dict[str, tuple[str, str]]:
    """The mode and the contents' hash of each file and submodule, by its path from the top."""
    return {path: each for path, each in tree_of(repository, commit).items() if each[0] != _FOLDER}
