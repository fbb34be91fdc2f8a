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
_FOLDER_MODE = "040000"


class CommitGraph:
    """The commits reachable from a branch, a tag, HEAD or one of the `tips`.

    Commits that a rebase has replaced are no longer reachable, and so are not in the graph.
    """

    def __init__(self, repository: Path, tips: Iterable[str] = ()) -> None:
        self.repository = repository
        self._load([])
        if elsewhere := [tip for tip in tips if tip not in self]:
            self._load(elsewhere)
        self.files = lru_cache(_TREES_KEPT)(partial(files_of, repository))

    def _load(self, tips: list[str]) -> None:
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
            commit = parents[0].hash
            yield commit

    def between(self, old: str, new: str) -> list[str]:
        """Return the commits strictly between `old` and `new` along first parents, oldest first."""
        found = []
        for commit in self.ancestors(new):
            if commit == old:
                break
            found.append(commit)
        return found[::-1]

    def changing(self, paths: Sequence[str], tips: Sequence[str]) -> set[str]:
        """Return the commits that change any of these paths.

        The search starts at the commits `tips` and at every git ref, and follows only first parents.
        """
        newest = set(tips) - {next(self.ancestors(tip), None) for tip in tips}
        listed = git_text(self.repository, "rev-list", "--first-parent", "--all", *newest, "--", *paths)
        return set(listed.split())

    @cached_property
    def depths(self) -> dict[str, int]:
        """A map from each commit to the length of its first-parent history. A root commit has depth 1.

        The map is empty in a shallow clone, where the true lengths are unknown.
        """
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
        """Return whether the repository still stores a commit's files, even if the commit is unreachable.

        git keeps a commit for some weeks after a rebase has replaced it.
        """
        with suppress(PerfcoreError):
            git(self.repository, "cat-file", "-e", "--end-of-options", f"{commit}^{{tree}}")
            return True
        return False

    def subject(self, commit: str) -> str:
        return self.point(commit).subject

    def date(self, commit: str) -> int:
        """Return a commit's author date in milliseconds since the epoch, as asv stores it."""
        return int(git(self.repository, "rev-list", "-n1", "--format=%at", commit, "--").split()[-1]) * 1000


def subjects_in(repository: Path) -> dict[str, str]:
    """Return the subject of each commit reachable from a branch, a tag or HEAD, parents before children.

    The result is empty outside a repository.
    """
    with suppress(PerfcoreError):
        return {name: commit.subject for name, commit in ancestry_of(repository, "--all").by_hash.items()}
    return {}


def mainline_of(repository: Path, branches: Iterable[str]) -> set[str]:
    """Return the first-parent history of HEAD and of the branches, or an empty set in a shallow clone."""
    with suppress(PerfcoreError):
        if not is_shallow(repository):
            options = ["--first-parent", "--ignore-missing", "--end-of-options"]
            return set(git_text(repository, "rev-list", *options, "HEAD", *branches, "--").split())
    return set()


def files_of(repository: Path, commit: str) -> dict[str, tuple[str, str]]:
    """Return the git mode and object hash of each file and submodule in a commit, keyed by path."""
    return {path: each for path, each in tree_of(repository, commit).items() if each[0] != _FOLDER_MODE}
