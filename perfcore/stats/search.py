"""The search for steps along an axis: which points to compare next. It has no state, so it can resume."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any, Generic, Literal, Protocol, TypeVar

from packaging.version import Version


class Ordered(Protocol):
    """A point of an axis that can be searched: a version or a commit."""

    def __lt__(self, other: Any, /) -> bool: ...

    def __hash__(self) -> int: ...


Point = TypeVar("Point", bound=Ordered)
Span = tuple[Point, Point]
# Versions are searched by `minors`, and commits are `sampled`, unless it is one of the other two.
Strategy = Literal["minors", "sampled", "all", "first"]

# An inconclusive change this large is followed up too: only the last comparison has to be sure.
_SUSPECT = 1.15
# The binary search goes left if that part holds this much of the change, so that a ripple cannot mislead it.
_ENOUGH = 0.25


@dataclass
class SearchState(Generic[Point]):
    """Spans by what has become of them.

    `located`: moved, with nothing usable between. `diffuse`: moved, though none of its parts did.
    `apart`: neighbours with no Python in common. `narrowing`: moved, and its parts are still due.
    """

    due: list[Span[Point]] = field(default_factory=list)
    quiet: list[Span[Point]] = field(default_factory=list)
    located: list[Span[Point]] = field(default_factory=list)
    diffuse: list[Span[Point]] = field(default_factory=list)
    apart: list[Span[Point]] = field(default_factory=list)
    narrowing: list[Span[Point]] = field(default_factory=list)


@dataclass(frozen=True)
class Search(ABC, Generic[Point]):
    """One case's search along ascending `points`. `known` gives the `change` of each span compared so far."""

    points: Sequence[Point]
    known: Mapping[Span[Point], float]
    broken: Container[Point]
    shared_pythons: Callable[[Point, Point], Sequence[str]]
    strategy: Strategy

    @abstractmethod
    def stops(self) -> list[Point]:
        """The points that are each compared with the one before, whatever those comparisons show."""

    @abstractmethod
    def _split(self, old: Point, new: Point) -> Point | None:
        """Where to divide a span, if anything between its ends is left to try."""

    def _continues(self, old: Point, new: Point) -> bool:
        """Whether a span may be joined to the one before it, in a stretch whose ends are compared."""
        return True

    def state(self) -> SearchState[Point]:
        found = SearchState[Point]()
        stops = self.stops()
        for old, new in pairwise(stops[:1] + stops[1:][-1:] if self.strategy == "first" else stops):
            self._walk(old, new, found)
        if self.strategy in ("all", "sampled") and not found.due:
            # Changes that are each too small to see may add up, so the ends of a stretch are compared too.
            for span in self._stretches(found.quiet):
                moved = self.known.get(span)
                (found.due if moved is None else found.diffuse if moved else found.quiet).append(span)
        return found

    def _stretches(self, quiet: Sequence[Span[Point]]) -> list[Span[Point]]:
        """The longest spans of two or more `quiet` ones in a row."""
        joined: list[Span[Point]] = []
        for old, new in quiet:
            follows = joined and joined[-1][1] == old and self._continues(old, new)
            if follows and self.shared_pythons(joined[-1][0], new):
                joined[-1] = joined[-1][0], new
            else:
                joined.append((old, new))
        return [span for span in joined if span not in quiet]

    def _walk(self, old: Point, new: Point, found: SearchState[Point]) -> None:
        moved = self.known.get((old, new))
        comparable = self.shared_pythons(old, new)
        if comparable and not moved:
            (found.due if moved is None else found.quiet).append((old, new))
            return
        if (middle := self._split(old, new)) is None:
            (found.located if comparable else found.apart).append((old, new))
            return
        left = self.known.get((old, middle))
        before = len(found.due + found.located + found.diffuse)
        if self.strategy == "first" and moved and left is not None and left / moved < _ENOUGH:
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
    """The search along versions, which goes by their minor releases."""

    def stops(self) -> list[Version]:
        """The first version, and each minor release's last patch, or the one before if that is broken."""
        if self.strategy == "all":
            return [each for each in self.points if each not in self.broken]
        minors = [list(patches) for _, patches in groupby(self.points, _minor)]
        chosen = [self.points[:1], *(patches[:-3:-1] for patches in minors)]
        working = (next((each for each in tried if each not in self.broken), None) for tried in chosen)
        return list(dict.fromkeys(filter(None, working)))

    def _continues(self, old: Version, new: Version) -> bool:
        return _minor(old) == _minor(new)

    def _split(self, old: Version, new: Version) -> Version | None:
        """At a minor release's first version, where most steps are, or in the middle."""
        if not (between := [each for each in inside(self.points, old, new) if each not in self.broken]):
            return None
        opening = next(each for each in (*between, new) if _minor(each) == _minor(new))
        earlier = [each for each in between if each < opening]
        if self.strategy != "first" and opening != new and _minor(old) != _minor(new) and not earlier:
            return opening
        return between[len(between) // 2]


def inside(points: Sequence[Point], old: Point, new: Point) -> Sequence[Point]:
    """Those of the ascending points that lie between the two."""
    return points[bisect_right(points, old) : bisect_left(points, new)]


def change(ratio: float | None, verdict: str | None) -> float:
    """The logarithm of the ratio, or 0 if it is not worth following."""
    size = math.log(ratio or 1)
    suspect = verdict == "inconclusive" and abs(size) > math.log(_SUSPECT)
    return size if suspect or verdict in ("slower", "faster") else 0


def _minor(version: Version) -> tuple[int, int]:
    return version.major, version.minor
