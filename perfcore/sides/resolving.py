"""Locks for sides outside the catalogue: one Python that fits them all, and packages of their period."""

import re
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from perfcore.environments import projects
from perfcore.environments.installer import Installer
from perfcore.environments.interpreters import find_python
from perfcore.environments.own import inspect
from perfcore.environments.pip_settings import read_pip_settings
from perfcore.environments.recipe import Recipe, excluded_beside, recipe_for
from perfcore.releases.catalogue import ADDITIONS, Release
from perfcore.releases.index import PYTHONS, newest
from perfcore.releases.locking import SHORTLY, limits_for_gym
from perfcore.sides.side import Side
from perfcore.support.errors import Outage, PerfcoreError, unless_outage
from perfcore.support.progress import say
from perfcore.workloads.needs import version_of


def resolve(sides: Sequence[Side], for_cases: bool, like: Sequence[Side] = ()) -> list[Side]:
    """The sides, each custom one with its recipe. Our own cases need NumPy and gym besides.

    What the user left unpinned is held at the versions of the earlier sides, and of those that it is `like`.
    """
    if not any(side.custom or side.project for side in sides):
        return list(sides)
    with tempfile.TemporaryDirectory() as scratch:
        installer = Installer(Path(sys.executable), read_pip_settings(), Path(scratch))
        sides = [_with_needs(_with_newest(side, installer), projects.declared(side).needs) for side in sides]
        resolved: list[Side] = []
        for side, python in zip(sides, _pythons(sides, installer), strict=True):
            if side.custom or side.project:
                # The interpreter itself, since an old package without a wheel may build on no newer one.
                own = side.source if isinstance(side.source, Path) else find_python(python)
                on_python = replace(_for_side(installer, side), python=own, target=python)
                side = _resolved(side, on_python, for_cases, [*like, *resolved])
            resolved.append(side)
        return resolved


def _resolved(side: Side, installer: Installer, for_cases: bool, earlier: Sequence[Side]) -> Side:
    if side.project:
        paths, needs = projects.built(side, installer)
        side = _with_needs(replace(side, paths=paths), needs)
    if not side.custom:
        return side
    try:
        return replace(side, recipe=_recipe(side, installer, for_cases, _held_equal(side, earlier)))
    except Outage as error:
        raise error.between(f"{side.name} could not be resolved:\n") from None
    except PerfcoreError as error:
        raise error.between(
            f"{side.name} cannot be installed on Python {installer.target}:\n",
            "\nCheck the names and versions, or set python= or asof=.",
        ) from None


def _for_side(installer: Installer, side: Side) -> Installer:
    return replace(installer, settings=installer.settings.with_index(side.index))


def _with_newest(side: Side, installer: Installer) -> Side:
    if not side.newest:
        return side
    requirement = newest(side.newest, _for_side(installer, side).settings, side.device, side.asof)
    say(f"{side.newest} is {requirement}")
    return replace(side, requirements=(requirement, *side.requirements))


def _with_needs(side: Side, needs: Iterable[str]) -> Side:
    """A project's dependencies, where the side has not chosen those packages itself."""
    if isinstance(side.source, Path):
        return side
    chosen = {_name(each): "0" for each in side.requirements}
    chosen |= {side.source.framework: "0"} if side.source else {}
    added = [each for each in needs if not version_of(_name(each).removesuffix("-cpu"), chosen)]
    return replace(side, requirements=(*side.requirements, *added))


def on_one_python(old: Side, new: Side) -> list[Side]:
    """Two releases of the catalogue, so that a change of interpreter is not charged to the framework."""
    pythons = [side.catalogue_python for side in (old, new)]
    if None in pythons or pythons[0] == pythons[1] or old.python or new.python:
        return [old, new]
    shared = shared_python([old, new])
    if shared is None:
        say(f"warning: no Python suits both {old.name} and {new.name}, so their ratios include its change")
    return [
        side if shared in (None, python) else replace(side, python=shared)
        for side, python in zip((old, new), pythons, strict=True)
    ]


def shared_python(sides: Sequence[Side]) -> str | None:
    """One for which each of these releases has a wheel, and if possible one that a release has already."""
    releases = [side.source for side in sides if isinstance(side.source, Release)]
    with tempfile.TemporaryDirectory() as scratch:
        installer = Installer(Path(sys.executable), read_pip_settings(), Path(scratch))
        # The older Python first: a new release's pins can be moved back, but old pins lack later wheels.
        for python in dict.fromkeys([*(release.python for release in releases), *PYTHONS]):
            with unless_outage():
                for release in releases:
                    replace(installer, target=python).published([release.requirement], None, wheels=True)
                return python
    return None


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def _is_pinned(requirement: str) -> bool:
    """Bounded above, so that it names a time."""
    return any(each.operator in ("==", "===", "<", "<=", "~=") for each in Requirement(requirement).specifier)


def _fixed_python(side: Side) -> str | None:
    if side.python or side.source is None:
        return side.python
    if isinstance(side.source, Release):
        return side.source.python
    return inspect(side.source).python_version.rpartition(".")[0]


def _pythons(sides: Sequence[Side], installer: Installer) -> list[str]:
    """The same for all if one will do, so that the interpreter's effect is not charged to a package."""
    fixed = [_fixed_python(side) for side in sides]
    free = [side for side, python in zip(sides, fixed, strict=True) if not python]
    candidates = list(dict.fromkeys([*filter(None, fixed), *PYTHONS]))

    def first_fit(group: Sequence[Side], wheels: bool) -> str | None:
        for python in candidates:
            with unless_outage():
                for side in group:
                    on_python = replace(_for_side(installer, side), target=python)
                    on_python.published(side.requirements, side.asof, wheels)
                if all(f"{python}.99" in projects.declared(side).pythons for side in group):
                    return python
        return None

    # If nothing fits, resolving on the first candidate gives the reason.
    common = first_fit(free, True)
    return [
        python or common or first_fit([side], True) or first_fit([side], False) or candidates[0]
        for side, python in zip(sides, fixed, strict=True)
    ]


def _held_equal(side: Side, earlier: Iterable[Side]) -> dict[str, str]:
    """What the user left unpinned on this side and on an earlier one, at the version that it got there."""
    return {
        _name(requirement): other.packages()[_name(requirement)]
        for other in earlier
        for requirement in set(side.requirements) & set(other.requirements)
        if not _is_pinned(requirement) and other.asof == side.asof and _name(requirement) in other.packages()
    }


def _recipe(side: Side, installer: Installer, for_cases: bool, equal: Mapping[str, str]) -> Recipe:
    wanted, exclude = (
        list(side.requirements),
        [x for r in side.requirements for x in excluded_beside(_name(r))],
    )
    if isinstance(side.source, Release):
        base = recipe_for(side.source, side.device)
        named = {_name(each).removesuffix("-cpu") for each in wanted}
        kept = [each for each in base.requirements if _name(each).removesuffix("-cpu") not in named]
        exclude += base.exclude if base.requirements[0] in kept else ()
        wanted += kept
        period = {} if side.asof else _pins_on(side.source, installer)
        dated = kept[:1] if side.asof else []
        asof = side.asof
    else:
        period, dated = {}, [each for each in wanted if side.asof or _is_pinned(each)]
        # A local build such as 2.13.0+cpu is of its version's date.
        public = [re.sub(r"(==[\w.]+)\+[\w.]+", r"\1", each) for each in dated]
        asof = side.asof or _shortly_after(installer.published(public, None, wheels=False))
    if asof and dated:
        period = installer.lock(dated, asof=asof, exclude=exclude)
    # Whatever is newer than the period comes in afterwards, and moves only what it must.
    pins = installer.lock(wanted, keep={**period, **equal}, exclude=exclude)
    if for_cases and side.source is None:
        wanted.append("numpy")
        pins = installer.lock(wanted, keep=pins, exclude=exclude)
        # Where the requirements rule gym out, the one workload that needs it is skipped.
        with unless_outage():
            limits = limits_for_gym(pins, str(installer.target))
            pins = installer.lock([*wanted, ADDITIONS[1]], keep=pins, constraints=limits, exclude=exclude)
            wanted.append(ADDITIONS[1])
    say(f"{side.name}: Python {installer.target}" + (f", as of {asof}" if asof else ""))
    cpu_torch = side.device == "cpu" and "torch" in pins
    contents = tuple(sorted(wanted)), _lines(pins), tuple(exclude)
    return Recipe(side.name, str(installer.target), *contents, cpu_torch, side.index, custom=True)


def _pins_on(release: Release, installer: Installer) -> dict[str, str]:
    """On another Python than its own, a pin that has no wheel moves to what that Python had at the time."""
    pins = release.pins()
    if installer.target != release.python:
        with unless_outage():
            then = installer.lock([release.requirement, "numpy"], asof=release.date + SHORTLY)
            for name in (name for name in then if pins.get(name, then[name]) != then[name]):
                try:
                    installer.published([f"{name}=={pins[name]}"], None, wheels=True)
                except Outage:
                    raise
                except PerfcoreError:
                    pins[name] = then[name]
    return pins


def _shortly_after(dates: Sequence[date]) -> date | None:
    return max(dates) + SHORTLY if dates else None


def _lines(pins: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(f"{name}=={version}" for name, version in sorted(pins.items()) if version)
