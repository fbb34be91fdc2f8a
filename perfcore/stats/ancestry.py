"""The commit graph: the path from one commit to another, and the branches that a merge brings in."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, order=True, slots=True)
class Commit:
    """A commit, ordered by `position`, which is greater than the position of every ancestor.

    `subject` is the first line of the commit message.
    """

    position: int
    hash: str = field(compare=False)
    subject: str = field(compare=False)

    def __str__(self) -> str:
        return self.hash[:8]


# A sequence of commits in which each is a parent of the next.
CommitLine = tuple[Commit, ...]


class Ancestry:
    """A commit graph in which every commit's ancestors are also present.

    `parents` maps each commit to its parents, with the first parent first. Its keys are ordered
    from the oldest commit to the newest.
    """

    def __init__(self, parents: Mapping[Commit, Sequence[Commit]]) -> None:
        self._parents = parents
        self.by_hash = {each.hash: each for each in parents}

    def line(self, first: Commit, last: Commit) -> CommitLine:
        """Return the commits from the ancestor `first` to `last`, following first parents where possible."""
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
        """Return `commit` and its ancestors, leaving out ancestors whose position is below `back_to`."""
        found = {commit}
        waiting = [commit]
        while waiting:
            parents = [p for p in self._parents[waiting.pop()] if p not in found and p.position >= back_to]
            found.update(parents)
            waiting += parents
        return found

    def includes(self, commit: Commit, other: Commit) -> bool:
        """Return whether `other` is `commit` itself or one of its ancestors."""
        return other in self.reached_from(commit, other.position)

    def branches(self, base: Commit, merge: Commit) -> Iterator[CommitLine]:
        """Yield each branch that `merge` brings into `base`, as a sequence of commits with the oldest first.

        Each sequence starts at a commit that is already in the history of `base`. That is the branch's fork
        point, or the last commit of `base` that was merged into the branch. Starting there keeps an earlier
        change in speed on `base` from being blamed on the branch. A branch that shares no history with `base`
        starts at its root commit.
        """
        tips = [each for each in self._parents[merge] if each != base]
        included = self.reached_from(base) if tips else set()
        for tip in tips:
            if tip in included:
                continue
            line = [tip]
            while line[-1] not in included and (parents := self._parents[line[-1]]):
                line.append(max(included.intersection(parents), default=parents[0]))
            yield tuple(line[::-1])
