"""The base class for an "axis", which is a sequence of versions to compare.

Examples are a framework's releases, a package's versions and a range of commits.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import Generic, TypeVar

from perfcore.sides.pythons import common_pythons, resolver
from perfcore.sides.resolving import resolve
from perfcore.sides.side import ResolvedSide, SideSpec
from perfcore.support.ordering import name_order
from perfcore.support.progress import warn

Point = TypeVar("Point", bound=Hashable)


class Axis(Generic[Point]):
    """An ordered set of sides, each keyed by a point such as a release's name, a version or a commit."""

    def __init__(self, sides: Mapping[Point, SideSpec]) -> None:
        self.sides = sides
        self.points = list(sides)
        self._seen: dict[object, ResolvedSide] = {}

    def resolve(self, old: Point, new: Point) -> list[ResolvedSide]:
        """Return the sides for the two versions `old` and `new`, with all package versions chosen.

        Both sides get the same Python version if one suits both. Equal sides are cached, so repeated
        calls return the same objects.
        """
        sides = [self.sides[point] for point in dict.fromkeys([old, new])]
        own = [None if side.environment.python else side.environment.release for side in sides]
        pythons = [release.python for release in own if release]
        if len(set(pythons)) == 2:
            # Try the older Python first. A new release's pins can be moved back, but old pins have no wheels
            # for a later Python.
            with resolver() as installer:
                shared = next(common_pythons(sides, pythons, installer), None)
            if shared:
                sides = [self._on(side, shared) for side in sides]
            else:
                warn(f"no Python suits both {old} and {new}, so their ratios include the change of Python")
        found = [self._seen.setdefault((s.spec, s.contents, s.paths), s) for s in resolve(sides)]
        return [found[0], found[-1]]

    @staticmethod
    def _on(side: SideSpec, python: str) -> SideSpec:
        """Return a copy of the side that runs on the Python version `python`.

        If the side is a framework release that uses this version by default, the copy leaves it unset.
        """
        release = side.environment.release
        return side.with_environment(python=None if release and release.python == python else python)


def release_axis(sides: Iterable[SideSpec]) -> Axis[str]:
    """Return the sides as an `Axis`: a sequence keyed by label, sorted by framework and version."""
    return Axis({side.label: side for side in sorted(sides, key=lambda side: name_order(side.name))})
