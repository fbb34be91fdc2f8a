"""Axes: ordered sides, such as a framework's releases, a package's versions or a range of commits."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Generic, TypeVar

from perfcore.sides.pythons import common_pythons, resolver
from perfcore.sides.resolving import resolve
from perfcore.sides.side import ResolvedSide, SideSpec
from perfcore.support.ordering import name_order
from perfcore.support.progress import warn

Point = TypeVar("Point", bound=Hashable)


class Axis(Generic[Point]):
    """Sides in order, each at a point: a release's name, a version, a commit."""

    def __init__(self, sides: Mapping[Point, SideSpec]) -> None:
        self.sides = sides
        self.points = list(sides)
        self._seen: dict[object, ResolvedSide] = {}

    def resolve(self, old: Point, new: Point) -> list[ResolvedSide]:
        """Two of its sides, on one Python if they have one in common. Equal sides are the same object."""
        sides = [self.sides[point] for point in dict.fromkeys([old, new])]
        own = [None if side.environment.python else side.environment.release for side in sides]
        if len(pythons := [release.python for release in own if release]) == len(set(pythons)) == 2:
            # The older Python first: a new release's pins can be moved back, but old pins lack later wheels.
            with resolver() as installer:
                shared = next(common_pythons(sides, pythons, installer), None)
            if not shared:
                warn(f"no Python suits both {old} and {new}, so their ratios include its change")
            sides = [self._on(side, shared) if shared else side for side in sides]
        found = [self._seen.setdefault((s.spec, s.contents, s.paths), s) for s in resolve(sides)]
        return [found[0], found[-1]]

    @staticmethod
    def _on(side: SideSpec, python: str) -> SideSpec:
        release = side.environment.release
        return side.with_environment(python=None if release and release.python == python else python)


def release_axis(sides: Iterable[SideSpec]) -> Axis[str]:
    """The sides in order of framework and version, by their labels."""
    return Axis({side.label: side for side in sorted(sides, key=lambda side: name_order(side.name))})
