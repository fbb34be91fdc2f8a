"""The search along a line of commits: where it looks first, and how it goes round those that are broken."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from perfcore.stats.ancestry import Commit
from perfcore.stats.search import Search, Span, inside

# Up to this many commits that change code are all measured. More are divided into `PARTS`.
FEW_COMMITS = 24
PARTS = 16
_MOST_FOR_REVERTS = 8
# How many commits are tried for one stop; and how many of one span may be broken before the rest are left.
_TRIED_FOR_A_STOP = 3
_MOST_BROKEN = 24


@dataclass(frozen=True)
class Hints:
    """What a line's changes suggest. It decides only where the search looks first, never a verdict.

    `empty` commits change no file, and `unlikely` ones no code of the project. The commit that ends a span
    of `taken_back` seems to undo the one that starts it.
    """

    empty: Container[Commit] = ()
    unlikely: Container[Commit] = ()
    taken_back: Sequence[Span[Commit]] = ()


@dataclass(frozen=True)
class CommitSearch(Search[Commit]):
    """Each of its `points` is a parent of the next."""

    hints: Hints

    def stops(self) -> list[Commit]:
        first = self.points[0]
        last = self.points[-1]
        if self.strategy == "all":
            changing = (each for each in self.points if each not in self.hints.empty)
            planned = sorted({first, *changing, last})
        else:
            planned = sorted({first, *self._sample(), last})
        if self.strategy == "first" and not (first in self.broken or last in self.broken):
            return [first, last]
        working = {each for each in planned if each not in self.broken}
        # Beside another broken stop, or for a case that has run nowhere yet, more builds would be wasted.
        for before, stop, after in zip(planned, planned[1:], planned[2:], strict=False):
            if self.known and stop in self.broken and {before, after} <= working:
                tried = inside(self.points, before, stop)[:-_TRIED_FOR_A_STOP:-1]
                working.update([each for each in tried if each not in self.broken][:1])
        if not working:
            return []
        return sorted({*working, *self._towards(first, min(working)), *self._towards(last, max(working))})

    @cached_property
    def _compared(self) -> set[Commit]:
        return {end for span in self.known for end in span}

    def _sample(self) -> list[Commit]:
        """Commits at equal distances, and one inside each change that was taken back between two of them."""
        likely = [each for each in self.points[1:] if each not in self.hints.unlikely]
        if len(likely) <= FEW_COMMITS:
            return likely
        chosen = [likely[len(likely) * part // PARTS - 1] for part in range(1, PARTS)]
        for made, undone in self.hints.taken_back:
            if len(chosen) < PARTS + _MOST_FOR_REVERTS and not any(made <= each < undone for each in chosen):
                chosen.append(made)
        return chosen

    def _towards(self, end: Commit, working: Commit) -> Iterator[Commit]:
        """The commits of a binary search for the last that works, from a stop towards a broken end."""
        while between := inside(self.points, *sorted([end, working])):
            middle = between[len(between) // 2]
            if middle in self.broken:
                end = middle
                continue
            yield (working := middle)
            if middle not in self._compared:
                return

    def _split(self, old: Commit, new: Commit) -> Commit | None:
        between = inside(self.points, old, new)
        usable = [each for each in between if each not in self.broken]
        # A span stays divided where it was, whatever has been found broken since.
        earlier = [each for each in usable[::-1] if (old, each) in self.known]
        if earlier := earlier or [each for each in usable if (each, new) in self.known]:
            return earlier[0]
        runs = [list(run) for is_broken, run in groupby(between, self.broken.__contains__) if not is_broken]
        # Commits between two broken ones are likely to be broken too.
        outer = [run for run in runs if run[0] == between[0] or run[-1] == between[-1]]
        if not (outer or (runs and len(between) - len(usable) < _MOST_BROKEN)):
            return None
        run = max(outer or runs, key=len)
        likely = [each for each in run if each not in self.hints.unlikely]
        if not likely and run[-1] == between[-1] and new not in self.hints.unlikely:
            return run[-1]
        return (likely or run)[len(likely or run) // 2]
