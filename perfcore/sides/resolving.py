"""Resolving sides to exact versions.

There are three stages: choose a Python version, collect each side's requirements (a `PackageRequest`), and
choose each package's version (a `Recipe`).
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from perfcore.environments.installer import Installer
from perfcore.environments.own import forget_interpreters
from perfcore.releases.index import newest
from perfcore.sides import locked
from perfcore.sides.locking import recipe_of
from perfcore.sides.plain import plain_side
from perfcore.sides.pythons import for_side, pythons_of, resolver
from perfcore.sides.requests import request_of
from perfcore.sides.side import ResolvedSide, SideSpec
from perfcore.support.progress import bar, say


def resolve(sides: Sequence[SideSpec], like: Sequence[ResolvedSide] = ()) -> list[ResolvedSide]:
    """Choose the Python version and every package version for each side.

    If a side leaves a package's version open, it gets the same version as a side in `like`, or as
    an earlier one in `sides`. The network is not used if every side is just one of perfcore's
    predefined framework releases or the user's own environment.
    """
    if not like:
        forget_interpreters()
    sides = list(map(locked.with_project_lock, sides))
    if not any(side.custom or side.project for side in sides):
        return list(map(_as_it_is, sides))
    with resolver() as installer, bar:
        names = dict.fromkeys(side.display_name for side in sides)
        bar.show(f"Choosing the versions for {' and '.join(names)}")
        sides = [with_newest(side, installer) for side in sides]
        sides = [locked.with_fresh_lock(side, installer) for side in sides]
        pythons = pythons_of(list(map(plain_side, sides)), installer)
        resolved = dict[int, ResolvedSide]()
        # A file or a commit has no date, so its side is resolved after the sides that have one.
        for at in sorted(range(len(sides)), key=lambda at: bool(sides[at].environment.references)):
            resolved[at] = _resolved(sides[at], installer, pythons[at], [*like, *resolved.values()])
        return [resolved[at] for at in range(len(sides))]


def _as_it_is(side: SideSpec, paths: tuple[Path, ...] = ()) -> ResolvedSide:
    """Resolve a side that needs no packages beyond a framework release or the user's interpreter."""
    source = side.environment.source
    assert source
    recipe = source if isinstance(source, Path) else source.recipe(side.settings.device)
    return ResolvedSide(side, recipe, paths)


def _resolved(
    side: SideSpec, resolving: Installer, python: str, earlier: Sequence[ResolvedSide]
) -> ResolvedSide:
    if not (side.custom or side.project):
        return _as_it_is(side)
    request = request_of(side, resolving, python)
    # A project is only put on the import path. If it needs no more packages, the environment is unchanged.
    if side.environment.source and not replace(request.side, project=None).custom:
        return _as_it_is(request.side, request.paths)
    return ResolvedSide(request.side, recipe_of(request, resolving, earlier), request.paths)


def with_newest(side: SideSpec, installer: Installer) -> SideSpec:
    """Return the side with a name such as torch-nightly or torch-latest replaced by exact versions.

    The versions are looked up on the package index. A side without such a name is not changed.
    """
    wanted = side.environment
    if not wanted.newest:
        return side
    found = newest(wanted.newest, for_side(installer, side).settings, side.settings.device, wanted.asof)
    say(f"{wanted.newest} is {' '.join(found)}")
    return side.with_environment(requirements=(*found, *wanted.requirements))
