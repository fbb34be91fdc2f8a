"""The sequence of commits that `perfcore bisect` searches.

The commits belong to a user's project, or to perfcore itself if built-in cases are measured.
"""

import os
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

from perfcore.axes.commit_hints import hints_for
from perfcore.axes.searched import Branch, SearchedAxis
from perfcore.environments.commit_log import ancestry_of, changes_of
from perfcore.environments.git import commit_named, git_text, is_shallow, repository_of
from perfcore.environments.projects import ProjectSpec
from perfcore.sides.building import build_side_by_side
from perfcore.sides.locked import with_project_lock
from perfcore.sides.plain import plain_side
from perfcore.sides.pythons import fixed_python, pythons_of, resolver
from perfcore.sides.resolving import with_newest
from perfcore.sides.side import ResolvedSide, SideSpec
from perfcore.stats.ancestry import Ancestry, Commit, CommitLine
from perfcore.stats.commit_search import CommitSearch, Hints
from perfcore.stats.search import Span, Strategy
from perfcore.subjects.builtin import BuiltIn
from perfcore.support.errors import PerfcoreError, suppress_unless_outage
from perfcore.support.progress import say

_WORKLOADS = "perfcore/workloads/"
# A command may be run in a clone with more commits, where a shorter hash is ambiguous.
_DIGITS_IN_A_COMMAND = 12


class CommitAxis(SearchedAxis[Commit]):
    """The sequence of commits (`line`) to search, from the repository that contains `folder`.

    `common` holds the settings that all commits share. If it names a project, the user's project in
    `folder` is measured. Otherwise `folder` is a checkout of perfcore, whose built-in cases are
    measured.
    """

    noun = "commit"

    def __init__(self, folder: Path, ancestry: Ancestry, line: CommitLine, common: SideSpec) -> None:
        self.folder = folder
        self._ancestry = ancestry
        super().__init__(folder.name, common, {each: _at(common, folder, each) for each in line})
        self._pythons: dict[frozenset[object], list[str]] = {}
        # These are cached, since a search asks about the same commits many times.
        self._hints = cache(self._read_hints)
        self._plain = cache(self._read_plain_side)
        self._merged = cache(lambda base, merge: list(ancestry.branches(base, merge)))

    def search(
        self,
        points: Sequence[Commit],
        known: Mapping[Span[Commit], float],
        broken: Container[Commit],
        strategy: Strategy,
    ) -> CommitSearch:
        return CommitSearch(points, known, broken, self.pythons, strategy, self._hints(tuple(points)))

    def point_named(self, name: str) -> Commit:
        return self._ancestry.by_hash[name]

    def full_name(self, point: Commit) -> str:
        return point.hash

    def subject_of(self, point: Commit) -> str:
        return point.subject

    def branches(self, points: Sequence[Commit]) -> list[Branch[Commit]]:
        return [
            Branch(base, merge, line, merged_in=not self._ancestry.is_first_parent(line[-1], merge))
            for base, merge in pairwise(points)
            for line in self._merged(base, merge)
        ]

    def includes(self, point: Commit, other: Commit) -> bool:
        return self._ancestry.includes(point, other)

    def pythons(self, old: Commit, new: Commit) -> list[str]:
        """Return the Python version that `compare` would choose for both commits, as a list of one.

        The list is empty if the two commits would get different versions.
        """
        plain = [side for each in (old, new) if (side := self._plain(each))] or [self._without_project()]
        asked = frozenset((s.environment.requirements, s.environment.pythons, fixed_python(s)) for s in plain)
        if asked not in self._pythons:
            with resolver() as installer:
                chosen = pythons_of([with_newest(each, installer) for each in plain], installer)
            self._pythons[asked] = chosen[:1] if len(set(chosen)) == 1 else []
        return self._pythons[asked]

    def resolve(self, old: Commit, new: Commit) -> list[ResolvedSide]:
        (python,) = self.pythons(old, new)
        return [self._resolved_on(old, python), self._resolved_on(new, python)]

    def terms(self, old: Commit, new: Commit) -> list[str]:
        return [f"commit={each.hash[:_DIGITS_IN_A_COMMAND]}" for each in (old, new)]

    def build_ahead(self, spans: Iterable[Span[Commit]], jobs: int | None) -> None:
        wanted = dict.fromkeys(
            (end, python) for span in spans for python in self.pythons(*span) for end in span
        )
        build_side_by_side([self._side_at(*each) for each in wanted if each not in self._resolved], jobs)

    def _side_at(self, point: Commit, python: str) -> SideSpec:
        side = _at(self.common, self.folder, point)
        return side if fixed_python(side) else self._on(side, python)

    def _like(self, earlier: Sequence[ResolvedSide]) -> Sequence[ResolvedSide]:
        """Return the sides from which a new commit should take the versions of its dependencies.

        All the `earlier` sides are returned, so that no dependency has to be resolved a second time.
        """
        # Where the sides disagree on a version, the last one in the list wins. Let the first side win.
        return [*earlier, *earlier[:1]]

    def _without_project(self) -> SideSpec:
        return plain_side(replace(self.common, project=None))

    def _read_plain_side(self, commit: Commit) -> SideSpec | None:
        """Return a simplified side for a commit, with only the requirements that decide its Python.

        Return None if the commit's requirements cannot be read. That error is reported later, when the
        commit's dependencies are resolved.
        """
        with suppress_unless_outage():
            return plain_side(with_project_lock(_at(self.common, self.folder, commit)))
        return None

    def _read_hints(self, line: CommitLine) -> Hints:
        # A partial clone may lack the commits' trees. Building a commit will say how to fetch them.
        with suppress(PerfcoreError):
            changes = changes_of(self.folder, pairwise(each.hash for each in line))
            own = git_text(self.folder, "rev-parse", "--show-prefix")
            return hints_for(line, changes, own if self.common.project else _WORKLOADS)
        return Hints()


def _at(side: SideSpec, folder: Path, commit: Commit) -> SideSpec:
    if side.project:
        return replace(side, project=ProjectSpec(folder, commit.hash))
    assert isinstance(side.subject, BuiltIn)
    return replace(side, subject=replace(side.subject, checkout=folder, commit=commit.hash))


def repository_folder(word: str) -> Path:
    """Return the folder that the user named. Raise an error unless it is in a git repository."""
    folder = Path(os.path.expanduser(word)).resolve()
    if not folder.is_dir():
        raise PerfcoreError(
            f"{word} is not a folder. Give the folder of a git repository on this machine, such as `.`. "
            "For a remote repository, run `git clone` first."
        )
    if not repository_of(folder):
        git_text(folder, "--version")
        raise PerfcoreError(
            f"{folder} is not in the working tree of a git repository, so it has no commits to search. "
            "Give a clone's folder, or for a package's releases its name, without a slash."
        )
    return folder


def commits_between(folder: Path, first: str, last: str) -> tuple[Ancestry, CommitLine]:
    """Return the graph of `last` and its ancestors, and one path through it from `first` to `last`."""
    start, end = (commit_named(folder, each) for each in (first, last))
    if start == end:
        raise PerfcoreError(
            f"{first} and {last} are the same commit, so there is nothing to compare. "
            f"Give an older one first, such as {first}~20."
        )
    ancestry = ancestry_of(folder, end)
    if start not in ancestry.by_hash:
        raise PerfcoreError(f"{first} is not an ancestor of {last}. {_why_not(folder, start, end)}")
    line = ancestry.line(ancestry.by_hash[start], ancestry.by_hash[end])
    if turns := [new for old, new in pairwise(line) if not ancestry.is_first_parent(old, new)]:
        say(
            f"First parents do not lead from {last} back to {first}, so at the merge {turns[-1]} the search "
            "follows another parent, and treats the first parent as the merged branch."
        )
    return ancestry, line


def _why_not(folder: Path, start: str, end: str) -> str:
    """Explain why `start` is not an ancestor of `end`, and what the user can do."""
    fork = None
    with suppress(PerfcoreError):
        fork = git_text(folder, "merge-base", start, end)
    if fork == end:
        return "It is the later of the two: put the older commit first."
    if fork:
        return (
            f"They parted at {fork[:8]}: search from there, or compare just the two with `perfcore compare` "
            "and commit=."
        )
    if is_shallow(folder):
        return "This clone is shallow, and may lack the commits between them: run `git fetch --unshallow`."
    return "They have no history in common. Compare just the two with `perfcore compare` and commit=."
