"""Choosing one Python for several sides, so that a change of Python is not blamed on a package."""

import ast
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
from functools import cache, partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from perfcore.environments.installer import ONLY_WHEELS, Chosen, Installer
from perfcore.environments.interpreters import builder_of, find_python
from perfcore.environments.own import inspect
from perfcore.environments.project_settings import project_around
from perfcore.environments.projects import ProjectSpec
from perfcore.releases.index import PYTHONS, pythons_as_of
from perfcore.releases.periods import chosen_as_of, is_pinned
from perfcore.sides.side import SideSpec
from perfcore.support.errors import suppress_unless_outage
from perfcore.support.progress import say_once, warn
from perfcore.support.scratch import scratch_folder


@contextmanager
def resolver() -> Iterator[Installer]:
    """Yield an `Installer` for querying the package index. Its cache is deleted when the block exits."""
    with scratch_folder() as scratch:
        yield Installer(Path(sys.executable), Path(scratch))


def for_side(installer: Installer, side: SideSpec, python: str | None = None) -> Installer:
    """Return the installer set up for the side's indexes, and resolving for the version `python`."""
    wanted = side.environment
    return replace(installer, index=wanted.index or installer.index, places=wanted.places, target=python)


def on_its_python(side: SideSpec, installer: Installer) -> Installer:
    """Return the installer set up to run on the side's own interpreter.

    An old package without a wheel may fail to build on a newer Python.
    """
    source = side.environment.source
    python = source if isinstance(source, Path) else find_python(str(installer.target))
    return replace(installer, python=python)


def common_pythons(
    sides: Sequence[SideSpec], preferred: Iterable[str | None], installer: Installer
) -> Iterator[str]:
    """Yield the Pythons for which all the sides have wheels, starting with the `preferred` versions."""
    for python in _candidates(preferred):
        if all(_versions_on(installer, side, python, True) is not None for side in sides):
            yield python


def shared_python(
    sides: Sequence[SideSpec], preferred: Sequence[str | None], installer: Installer
) -> str | None:
    """Return the best Python version that all the sides can be installed on, or None.

    A version for which every side has wheels is preferred, because a compiled wheel shows that the package
    works on that version. A pure-Python wheel is no such evidence: an old release installs on a new Python
    but may fail to run there. So if a side pins only pure-Python packages, the choice is a Python that was in
    use when those packages were released.
    """
    versions_on = cache(partial(_versions_on, installer))
    candidates = _candidates(preferred)

    def first(pythons: Iterable[str], from_source: Collection[SideSpec]) -> str | None:
        for python in pythons:
            if all(versions_on(side, python, side not in from_source) is not None for side in sides):
                return python
        return None

    from_source: list[SideSpec] = []
    if not (best := first(candidates, from_source)):
        from_source = [
            side for side in sides if all(versions_on(side, each, True) is None for each in candidates)
        ]
        best = first(candidates, from_source)
    if not best or best in preferred:
        return best
    days = (
        _date_if_pure_python(side, versions_on(side, best, side not in from_source) or {}) for side in sides
    )
    then = pythons_as_of(min(filter(None, days), default=None))
    if then == list(PYTHONS) or then[0] == best:
        return best
    usable = (each for each in then if all(_suits_script(each, side) for side in sides))
    of_that_time = first(usable, from_source)
    if of_that_time not in (None, best):
        say_once(
            f"Using Python {of_that_time}, which was current when these packages came out. "
            f"To choose another, add --with python={best}."
        )
    return of_that_time or best


def _candidates(preferred: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys([*filter(None, preferred), *PYTHONS]))


def _versions_on(installer: Installer, side: SideSpec, python: str, wheels: bool) -> dict[str, Chosen] | None:
    """Resolve the side's requirements for a Python version, without their dependencies.

    Return None if they cannot be installed on that Python. With `wheels`, only wheels are accepted.
    """
    wanted = side.environment
    if wanted.pythons is not None and python not in wanted.pythons:
        return None
    if side.project and f"{python}.99" not in side.project.declared()[1]:
        return None
    requirements = wanted.release.recipe().requirements[:1] if wanted.release else wanted.requirements
    options = ["--no-deps", *(ONLY_WHEELS if wheels else ())]
    with suppress_unless_outage():
        return chosen_as_of(requirements, wanted.asof, for_side(installer, side, python), *options)
    return None


def _date_if_pure_python(side: SideSpec, chosen: Mapping[str, Chosen]) -> date | None:
    """Return the date that the side's packages are from, for choosing a Python of the same age.

    The date is the side's `asof` cutoff, or else the latest upload date of its pinned packages.
    Return None if any of the packages has compiled code or no upload date. Also return None if the
    side has a project, a lock, or a package given by URL or path, since it is then assumed current.
    """
    wanted = side.environment
    dating = [each for each in wanted.requirements if wanted.asof or is_pinned(each)]
    found = [chosen.get(canonicalize_name(Requirement(each).name)) for each in dating]
    days = [each.uploaded for each in found if each and each.uploaded and not each.compiled]
    if side.project or wanted.lock or wanted.references or not days or len(days) < len(found):
        return None
    return wanted.asof or max(days)


def _suits_script(python: str, side: SideSpec) -> bool:
    """Return whether this Python version can parse the side's script.

    Also return False if the project that contains the script does not support this version.
    """
    for file in side.subject.files()[:1]:
        _, supported = ProjectSpec(project_around(file.parent)).declared()
        if f"{python}.99" not in supported:
            return False
        with suppress(OSError, SyntaxError, ValueError, RecursionError):
            source = file.read_bytes()
            ast.parse(source)
            try:
                ast.parse(source, feature_version=(3, int(python[2:])))
            except SyntaxError:
                return False
    return True


def fixed_python(side: SideSpec) -> str | None:
    """Return the side's Python version if it is already decided, or None if perfcore must choose.

    It is decided if the side has a `python=` setting, names a framework release from perfcore's
    catalogue, or uses an existing interpreter.
    """
    source = side.environment.source
    if side.environment.python or source is None:
        return side.environment.python
    return inspect(source).python_version.rpartition(".")[0] if isinstance(source, Path) else source.python


def pythons_of(sides: Sequence[SideSpec], installer: Installer) -> list[str]:
    """Return a Python for each side. Sides without a fixed Python share one if they can."""
    fixed = list(map(fixed_python, sides))
    named = list(dict.fromkeys(filter(None, (side.environment.python for side in sides))))
    if len(named) == 2 and (warning := unlike_builds(*named)):
        warn(warning)
    free = [side for side, python in zip(sides, fixed, strict=True) if not python]
    common = shared_python(free, fixed, installer)
    chosen = []
    for side, own in zip(sides, fixed, strict=True):
        python = own or common
        if not python and len(free) > 1:
            python = shared_python([side], fixed, installer)
        # If nothing fits, resolving on the first candidate gives the reason.
        chosen.append(python or _candidates(fixed)[0])
    return chosen


def unlike_builds(old: str, new: str) -> str | None:
    """Return a warning if two Python versions come from different distributors, such as conda and pyenv."""
    first = builder_of(old)
    second = builder_of(new)
    if first == second:
        return None
    return (
        f"Python {old} is from {first} and {new} is from {second}, so the ratio includes how they were "
        "compiled. To rule that out, compare two interpreters from one source by their paths."
    )
