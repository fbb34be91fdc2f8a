"""The base class for a sequence of versions or commits (an "axis") that `bisect` searches."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from perfcore.axes.axis import Axis
from perfcore.environments.store import Environment
from perfcore.sides.resolving import resolve
from perfcore.sides.side import ResolvedSide, SideSpec
from perfcore.stats.search import Point, Search, Span, Strategy
from perfcore.support.errors import PerfcoreError, suppress_unless_outage


class UnresolvedPoint(PerfcoreError):
    """The error for a version or a commit that cannot be installed."""

    point: Any


@dataclass(frozen=True)
class Branch(Generic[Point]):
    """The commits of a branch that was merged.

    `merge` is the merge commit, and `base` is its parent that is not on the branch. `points` holds
    the branch's commits, starting with the commit at which it forked. `merged_in` is true if the
    branch was merged into `base`, and false if `base` was merged into the branch.
    """

    base: Point
    merge: Point
    points: Sequence[Point]
    merged_in: bool


class SearchedAxis(Axis[Point], ABC):
    """A sequence of versions or commits of a `package`, which `perfcore bisect` can search.

    Only that package varies. The other packages, the settings and the script come from `common`.
    """

    # The word for one point in messages.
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
        """Return a bisection over `points`, which are all the versions or commits, or one merged branch.

        `known` holds the changes in speed measured so far, and `broken` holds the points to skip.
        """

    @abstractmethod
    def point_named(self, name: str) -> Point:
        """Return the point whose `full_name` is `name`."""

    @abstractmethod
    def pythons(self, old: Point, new: Point) -> list[str]:
        """Return the Python versions on which the versions or commits `old` and `new` can be compared."""

    @abstractmethod
    def resolve(self, old: Point, new: Point) -> list[ResolvedSide]:
        """Return the sides for two versions or commits, with their package versions resolved.

        Raise UnresolvedPoint if either cannot be installed.
        """

    @abstractmethod
    def terms(self, old: Point, new: Point) -> list[str]:
        """Return two command-line arguments, which select the versions or commits `old` and `new`.

        They leave out the settings in `self.common`, which are the same for every version or commit.
        """

    def full_name(self, point: Point) -> str:
        """Return the version number or full commit hash that identifies `point` in JSON output."""
        return str(point)

    def subject_of(self, point: Point) -> str | None:
        """Return the first line of a commit's message, or None if the point is not a commit."""
        return None

    def why_unusable(self, point: Point) -> str | None:
        """Return why a version or commit cannot be measured, if that is known in advance, or else None."""
        return None

    def caveat(self, old: Environment, new: Environment) -> str | None:
        """Return a warning if two installed versions also differ in how they were built, or None."""
        return None

    def branches(self, points: Sequence[Point]) -> list[Branch[Point]]:
        """Return the git branches merged by the commits in `points[1:]`. Versions have no branches."""
        return []

    def includes(self, point: Point, other: Point) -> bool:
        """Return whether the version or commit `other` is `point` itself or one of its predecessors."""
        return not point < other

    def build_ahead(self, spans: Iterable[Span[Point]], jobs: int | None) -> None:
        """Build both ends of each `(old, new)` range in parallel, to save building them one by one later."""

    def _side_at(self, point: Point, python: str) -> SideSpec:
        return self._on(self.sides[point], python)

    def _like(self, earlier: Sequence[ResolvedSide]) -> Sequence[ResolvedSide]:
        """Choose which of the `earlier` sides to copy package versions from, when resolving another.

        Only packages without an exact version requirement are affected.
        """
        return earlier[:1]

    def _resolved_on(self, point: Point, python: str, alone: bool = False) -> ResolvedSide:
        """Choose the package versions for the version or commit `point`, on the given Python.

        Unless `alone` is true, unpinned packages keep the versions chosen for points resolved earlier.
        Both results and errors are cached.
        """
        if (point, python) not in self._resolved:
            earlier = [each for each in self._resolved.values() if isinstance(each, ResolvedSide)]
            with suppress_unless_outage() as errors:
                side = self._side_at(point, python)
                (self._resolved[point, python],) = resolve([side], [] if alone else self._like(earlier))
            for error in errors:
                fault = UnresolvedPoint(str(error))
                fault.point = point
                self._resolved[point, python] = fault
        if isinstance(found := self._resolved[point, python], PerfcoreError):
            raise found
        return found
