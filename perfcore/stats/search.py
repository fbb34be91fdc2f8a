"""Decides which versions or commits to compare next, when searching for changes in speed.

The decision depends only on the comparisons made so far, so an interrupted search can resume.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any, Generic, Literal, Protocol, TypeVar

from packaging.version import Version


class Ordered(Protocol):
    """A value that can be sorted, so that a search can bisect a list of them: a version or a commit."""

    def __lt__(self, other: Any, /) -> bool: ...

    def __hash__(self) -> int: ...


Point = TypeVar("Point", bound=Ordered)
Span = tuple[Point, Point]
# The default is `minors` for versions and `sampled` for commits. `all` and `first` apply to both.
Strategy = Literal["minors", "sampled", "all", "first"]

# An inconclusive ratio this large is narrowed down too, since only the last comparison has to be certain.
_SUSPECT_RATIO = 1.15
# The binary search enters the left half only if that half holds this fraction of the change. A small
# fluctuation therefore cannot mislead it.
_SHARE_TO_GO_LEFT = 0.25


@dataclass
class SearchState(Generic[Point]):
    """The ranges of versions or commits in a bisection, grouped by what is known about each.

    - `due`: the two ends are still to be compared.
    - `quiet`: there is no change in speed that is worth narrowing down.
    - `located`: the speed changed, and nothing that can be measured is left between the ends.
    - `diffuse`: the speed changed across the whole range, but not detectably in any part of it.
    - `apart`: the ends are neighbours, but cannot be compared because no Python version runs both.
    - `narrowing`: the speed changed, and the parts of the range are still to be compared.
    """

    due: list[Span[Point]] = field(default_factory=list)
    quiet: list[Span[Point]] = field(default_factory=list)
    located: list[Span[Point]] = field(default_factory=list)
    diffuse: list[Span[Point]] = field(default_factory=list)
    apart: list[Span[Point]] = field(default_factory=list)
    narrowing: list[Span[Point]] = field(default_factory=list)


@dataclass(frozen=True)
class Search(ABC, Generic[Point]):
    """One case's search for changes in speed along `points`: versions or commits, the oldest first.

    `known` maps each `(old, new)` pair of points compared so far to log(new time / old time),
    or to 0 if the comparison found no change.
    """

    points: Sequence[Point]
    known: Mapping[Span[Point], float]
    broken: Container[Point]
    shared_pythons: Callable[[Point, Point], Sequence[str]]
    strategy: Strategy

    @abstractmethod
    def stops(self) -> list[Point]:
        """Return the versions or commits to measure before bisecting. Each is compared with the next."""

    @abstractmethod
    def _split(self, old: Point, new: Point) -> Point | None:
        """Return the version or commit to try between `old` and `new`, or None if none is left."""

    def _may_merge(self, old: Point, new: Point) -> bool:
        """Return whether the range of versions `old` to `new` may be joined to the range just before it.

        This is asked only when neither range showed a change in speed. Comparing the two ends of the
        joined range can reveal small changes that add up.
        """
        return True

    def state(self) -> SearchState[Point]:
        found = SearchState[Point]()
        stops = self.stops()
        if self.strategy == "first" and len(stops) > 2:
            stops = [stops[0], stops[-1]]
        for old, new in pairwise(stops):
            self._walk(old, new, found)
        if self.strategy in ("all", "sampled") and not found.due:
            # Changes that are each too small to detect may add up, so compare the ends of merged spans too.
            for span in self._merged_spans(found.quiet):
                moved = self.known.get(span)
                if moved is None:
                    found.due.append(span)
                elif moved:
                    found.diffuse.append(span)
                else:
                    found.quiet.append(span)
        return found

    def _merged_spans(self, quiet: Sequence[Span[Point]]) -> list[Span[Point]]:
        """Join adjacent ranges of versions or commits in which the speed did not change.

        For example, (a, b) and (b, c) in `quiet` give (a, c). Only the joined ranges are returned.
        """
        joined: list[Span[Point]] = []
        for old, new in quiet:
            follows = joined and joined[-1][1] == old and self._may_merge(old, new)
            if follows and self.shared_pythons(joined[-1][0], new):
                joined[-1] = joined[-1][0], new
            else:
                joined.append((old, new))
        return [span for span in joined if span not in quiet]

    def _walk(self, old: Point, new: Point, found: SearchState[Point]) -> None:
        moved = self.known.get((old, new))
        comparable = self.shared_pythons(old, new)
        if comparable and not moved:
            spans = found.due if moved is None else found.quiet
            spans.append((old, new))
            return
        if (middle := self._split(old, new)) is None:
            spans = found.located if comparable else found.apart
            spans.append((old, new))
            return
        left = self.known.get((old, middle))
        before = len(found.due + found.located + found.diffuse)
        if self.strategy == "first" and moved and left is not None and left / moved < _SHARE_TO_GO_LEFT:
            found.quiet.append((old, middle))
        else:
            self._walk(old, middle, found)
        if self.strategy != "first" or len(found.due + found.located + found.diffuse) == before:
            self._walk(middle, new, found)
        if moved and len(found.due + found.located + found.diffuse) == before:
            found.diffuse.append((old, new))
        elif moved and {(old, middle), (middle, new)} & set(found.due):
            found.narrowing.append((old, new))


class VersionSearch(Search[Version]):
    """A search for the package versions at which a case's speed changed.

    It first compares one version of each minor release, and then narrows down any change.
    """

    def stops(self) -> list[Version]:
        """Return the versions to measure first: the earliest version, and the last of each x.y series.

        If the last version of a series cannot be measured, the one before it is used instead. With the
        strategy `all`, every version that is not known to be broken is returned.
        """
        if self.strategy == "all":
            return [each for each in self.points if each not in self.broken]
        minors = [list(patches) for _, patches in groupby(self.points, _minor)]
        chosen = [self.points[:1], *(patches[:-3:-1] for patches in minors)]
        working = (next((each for each in tried if each not in self.broken), None) for tried in chosen)
        return list(dict.fromkeys(filter(None, working)))

    def _may_merge(self, old: Version, new: Version) -> bool:
        return _minor(old) == _minor(new)

    def _split(self, old: Version, new: Version) -> Version | None:
        """Return the version to test next between `old` and `new`, or None if no working one exists.

        The choice is normally the middle version. But most changes in speed come with a new minor
        release. So 1.5.0 is chosen between 1.4.2 and 1.5.3, if no working version lies between 1.4.2
        and 1.5.0.
        """
        if not (between := [each for each in inside(self.points, old, new) if each not in self.broken]):
            return None
        opening = next(each for each in (*between, new) if _minor(each) == _minor(new))
        earlier = [each for each in between if each < opening]
        if self.strategy != "first" and opening != new and _minor(old) != _minor(new) and not earlier:
            return opening
        return between[len(between) // 2]


def inside(points: Sequence[Point], old: Point, new: Point) -> Sequence[Point]:
    """Return the `points` strictly between `old` and `new`. The points must be sorted."""
    return points[bisect_right(points, old) : bisect_left(points, new)]


def change(ratio: float | None, verdict: str | None) -> float:
    """Return the logarithm of `ratio`, or 0 if the comparison counts as showing no change.

    An inconclusive `verdict` counts as a change only if the ratio is far from 1.
    """
    size = math.log(ratio or 1)
    suspect = verdict == "inconclusive" and abs(size) > math.log(_SUSPECT_RATIO)
    return size if suspect or verdict in ("slower", "faster") else 0


def _minor(version: Version) -> tuple[int, int]:
    return version.major, version.minor
