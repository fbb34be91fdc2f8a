"""Bisection of a sequence of commits: which to measure first, and how to skip broken ones."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from perfcore.stats.ancestry import Commit
from perfcore.stats.search import Search, Span, inside

# If at most this many commits change code, all are measured. A longer line is divided into `PARTS`.
FEW_COMMITS = 24
PARTS = 16
_MOST_FOR_REVERTS = 8
# How many commits are tried for one planned stop, including the stop itself.
_TRIED_FOR_A_STOP = 3
# Once this many commits of a span are broken, those between broken commits are not tried.
_MOST_BROKEN = 24


@dataclass(frozen=True)
class Hints:
    """Guesses made from the commits' diffs about where the speed may have changed.

    The guesses decide where the search looks first, but never affect a verdict.

    - `empty`: the commits that change no file.
    - `unlikely`: the commits that change none of the project's code.
    - `reverts`: tuples of a commit and a later commit that seems to revert it.
    """

    empty: Container[Commit] = ()
    unlikely: Container[Commit] = ()
    reverts: Sequence[Span[Commit]] = ()


@dataclass(frozen=True)
class CommitSearch(Search[Commit]):
    """A search for changes in speed among commits. Each commit in `points` is a parent of the next."""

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
        # Replace a broken stop with an earlier commit. Do not if a neighbouring stop is broken too, or if the
        # case has run nowhere yet, since more builds would probably be wasted.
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
        """Return the commits to measure first.

        Commits that change none of the project's code are skipped. If few commits remain, all are
        returned. Otherwise an evenly spaced subset is returned. A change that is made and then reverted
        between two chosen commits would go unnoticed, so the commit that made it is chosen too.
        """
        likely = [each for each in self.points[1:] if each not in self.hints.unlikely]
        if len(likely) <= FEW_COMMITS:
            return likely
        chosen = [likely[len(likely) * part // PARTS - 1] for part in range(1, PARTS)]
        for made, undone in self.hints.reverts:
            if len(chosen) < PARTS + _MOST_FOR_REVERTS and not any(made <= each < undone for each in chosen):
                chosen.append(made)
        return chosen

    def _towards(self, end: Commit, working: Commit) -> Iterator[Commit]:
        """Search by bisection for the working commit nearest to `end`, a commit that is broken.

        The search starts from `working`, and yields each midpoint that is not known to be broken. It
        stops after yielding one that has not been measured yet, since the next midpoint depends on
        whether that commit works.
        """
        while between := inside(self.points, *sorted([end, working])):
            middle = between[len(between) // 2]
            if middle in self.broken:
                end = middle
                continue
            working = middle
            yield middle
            if middle not in self._compared:
                return

    def _split(self, old: Commit, new: Commit) -> Commit | None:
        between = inside(self.points, old, new)
        usable = [each for each in between if each not in self.broken]
        # Keep an earlier split of this span, even if other commits have since proved to be broken.
        for each in reversed(usable):
            if (old, each) in self.known:
                return each
        for each in usable:
            if (each, new) in self.known:
                return each
        runs = [list(run) for is_broken, run in groupby(between, self.broken.__contains__) if not is_broken]
        # Commits between two broken ones are likely to be broken too.
        outer = [run for run in runs if run[0] == between[0] or run[-1] == between[-1]]
        if not (outer or (runs and len(between) - len(usable) < _MOST_BROKEN)):
            return None
        run = max(outer or runs, key=len)
        likely = [each for each in run if each not in self.hints.unlikely]
        if not likely and run[-1] == between[-1] and new not in self.hints.unlikely:
            return run[-1]
        candidates = likely or run
        return candidates[len(candidates) // 2]
