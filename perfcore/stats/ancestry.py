"""Commits and their parents: the line from one commit to another, and the branches that a merge brings in."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, order=True, slots=True)
class Commit:
    """A commit. Its `position` is after that of every ancestor, and `subject` is its message's first line."""

    position: int
    hash: str = field(compare=False)
    subject: str = field(compare=False)

    def __str__(self) -> str:
        return self.hash[:8]


# Commits of which each is a parent of the next.
CommitLine = tuple[Commit, ...]


class Ancestry:
    """Commits with all their ancestors. `parents` has the oldest first, and each one's first parent first."""

    def __init__(self, parents: Mapping[Commit, Sequence[Commit]]) -> None:
        self._parents = parents
        self.by_hash = {each.hash: each for each in parents}

    def line(self, first: Commit, last: Commit) -> CommitLine:
        """From an ancestor to `last`: by first parents, wherever those lead to it."""
        descendants = {first}
        for commit, parents in self._parents.items():
            if not descendants.isdisjoint(parents):
                descendants.add(commit)
        line = [last]
        while line[-1] != first:
            line.append(next(each for each in self._parents[line[-1]] if each in descendants))
        return tuple(line[::-1])

    def parents_of(self, commit: Commit) -> Sequence[Commit]:
        return self._parents[commit]

    def is_first_parent(self, parent: Commit, commit: Commit) -> bool:
        return self._parents[commit][0] == parent

    def reached_from(self, commit: Commit, back_to: int = 0) -> set[Commit]:
        """The commit and its ancestors, from that position on."""
        found = {commit}
        waiting = [commit]
        while waiting:
            parents = [p for p in self._parents[waiting.pop()] if p not in found and p.position >= back_to]
            found.update(parents)
            waiting += parents
        return found

    def includes(self, commit: Commit, other: Commit) -> bool:
        """Whether the other is that commit or one of its ancestors."""
        return other in self.reached_from(commit, other.position)

    def branches(self, base: Commit, merge: Commit) -> Iterator[CommitLine]:
        """The lines to the merge's parents other than `base`, each from a commit that `base` includes.

        That is where the branch was forked, or what it last merged in, so no earlier step of the base's own
        is taken for the branch's. One with no such commit starts at its root.
        """
        tips = [each for each in self._parents[merge] if each != base]
        included = self.reached_from(base) if tips else set()
        for tip in (each for each in tips if each not in included):
            line = [tip]
            while line[-1] not in included and (parents := self._parents[line[-1]]):
                line.append(max(included.intersection(parents), default=parents[0]))
            yield tuple(line[::-1])
