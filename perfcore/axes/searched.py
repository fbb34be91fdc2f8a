"""What the axes that `bisect` searches have in common, whether their points are versions or commits."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from perfcore.axes.axis import Axis
from perfcore.environments.store import Environment
from perfcore.sides.resolving import resolve
from perfcore.sides.side import ResolvedSide, SideSpec
from perfcore.stats.search import Point, Search, Span, Strategy
from perfcore.support.errors import PerfcoreError, unless_outage


class UnresolvedPoint(PerfcoreError):
    """A version or a commit that cannot be installed."""

    point: Any


@dataclass(frozen=True)
class Branch(Generic[Point]):
    """The `points` that a `merge` brought to its parent `base`, after the one from which they started.

    It is not `merged_in` if it is the line that the merge was made on, and `base` is what came in.
    """

    base: Point
    merge: Point
    points: Sequence[Point]
    merged_in: bool


class SearchedAxis(Axis[Point], ABC):
    """The points of a `package` between two ends. Each gets the terms and the script of `common`."""

    # What one of its points is called.
    noun = "version"

    def __init__(self, package: str, common: SideSpec, sides: Mapping[Point, SideSpec]) -> None:
        super().__init__(sides)
        self.package = package
        self.common = common
        self._resolved: dict[tuple[Point, str], ResolvedSide | PerfcoreError] = {}

    @abstractmethod
    def search(
        self,
        points: Sequence[Point],
        known: Mapping[Span[Point], float],
        broken: Container[Point],
        strategy: Strategy,
    ) -> Search[Point]:
        """The search along its own points, or along those of a branch."""

    @abstractmethod
    def point_named(self, name: str) -> Point:
        """The point that has this `full_name`."""

    @abstractmethod
    def pythons(self, old: Point, new: Point) -> list[str]:
        """Return the versions of Python on which the two points can be compared."""

    @abstractmethod
    def resolve(self, old: Point, new: Point) -> list[ResolvedSide]:
        """Both sides. Raises UnresolvedPoint if one cannot be had."""

    @abstractmethod
    def terms(self, old: Point, new: Point) -> list[str]:
        """What gives another command the same two sides, beside the terms of `common`."""

    def full_name(self, point: Point) -> str:
        """Return the point's name as JSON has it."""
        return str(point)

    def subject_of(self, point: Point) -> str | None:
        """The first line of a commit's message."""
        return None

    def why_unusable(self, point: Point) -> str | None:
        """What rules a point out before it is tried, if anything does."""
        return None

    def caveat(self, old: Environment, new: Environment) -> str | None:
        """A warning, if two installed versions differ in their build too."""
        return None

    def branches(self, points: Sequence[Point]) -> list[Branch[Point]]:
        """Return the branches that were merged into any of these points but the first."""
        return []

    def includes(self, point: Point, other: Point) -> bool:
        """Whether the other is that point, or comes before it in its history."""
        return not point < other

    def build_ahead(self, spans: Iterable[Span[Point]], jobs: int | None) -> None:
        """Does side by side what resolving these spans would do one after another."""

    def _side_at(self, point: Point, python: str) -> SideSpec:
        return self._on(self.sides[point], python)

    def _like(self, earlier: Sequence[ResolvedSide]) -> Sequence[ResolvedSide]:
        """The sides at whose versions a new one holds what the user left unpinned."""
        return earlier[:1]

    def _resolved_on(self, point: Point, python: str, alone: bool = False) -> ResolvedSide:
        """Unless it is to be `alone`, what the user left unpinned is held as it was before."""
        if (point, python) not in self._resolved:
            earlier = [each for each in self._resolved.values() if isinstance(each, ResolvedSide)]
            with unless_outage() as errors:
                side = self._side_at(point, python)
                (self._resolved[point, python],) = resolve([side], [] if alone else self._like(earlier))
            for error in errors:
                self._resolved[point, python] = fault = UnresolvedPoint(str(error))
                fault.point = point
        if isinstance(found := self._resolved[point, python], PerfcoreError):
            raise found
        return found
