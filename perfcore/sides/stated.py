"""Finding the framework versions that a side specifies, without querying an index or installing anything."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import product
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from perfcore.environments.conda_files import CondaFile
from perfcore.environments.locks import Lock
from perfcore.environments.own import inspect
from perfcore.environments.requirement_files import name_of
from perfcore.releases.catalogue import last_release_for
from perfcore.releases.frameworks import FRAMEWORKS, package_named
from perfcore.sides.locked import locked_pythons, with_project_lock
from perfcore.sides.side import SideSpec
from perfcore.support.errors import PerfcoreError, suppress_unless_outage
from perfcore.workloads.needs import version_of

# Each package's versions, in ascending order. A lock may have one for each Python. A range has none.
StatedVersions = dict[str, list[Version]]
# Package names with their versions. The version is "" for a bare name, and "-" for a range or a URL.
_Stated = Iterator[tuple[str, str]]


def stated_versions(side: SideSpec, packages: Collection[str] = FRAMEWORKS) -> StatedVersions:
    """Return the versions of `packages` that the side's requirements, lock, project or environment specify.

    A package that the side does not mention is omitted. A package with no exact version gets an empty list.
    """
    side = with_project_lock(side)
    found: StatedVersions = {}
    # A later source wins, unless it only names the package.
    for source in (
        _declared(side),
        _of_source(side),
        _of_lock(side),
        _required(side.environment.requirements),
    ):
        stated = list(source)
        for package in packages:
            texts = [text for name, text in stated if version_of(package, {name: name})]
            if texts and (any(texts) or package not in found):
                found[package] = sorted({each for text in texts if (each := _parsed(text))})
    return found


def _parsed(text: str) -> Version | None:
    """Parse a version, or return None. A nightly or local build counts as its base release."""
    try:
        return Version(Version(text).base_version)
    except InvalidVersion:
        return None


def _declared(side: SideSpec) -> _Stated:
    """Yield the name and version of each dependency in the pyproject.toml of the side's project.

    Nothing is yielded if the side has a lock or uses an existing environment, since those decide the
    versions.
    """
    wanted = side.environment
    if side.project and not (wanted.lock or isinstance(wanted.source, Path)):
        yield from _required(side.project.declared()[0])


def _of_source(side: SideSpec) -> _Stated:
    wanted = side.environment
    if isinstance(wanted.source, Path):
        yield from inspect(wanted.source).packages.items()
    elif wanted.source:
        yield from wanted.source.pins().items()
    elif wanted.newest:
        newest = last_release_for(wanted.newest)
        yield newest.framework, newest.version
    yield from ((each.name, "-") for each in wanted.references if each.name)


def _of_lock(side: SideSpec) -> _Stated:
    lock = side.environment.lock
    groups = side.environment.groups
    if isinstance(lock, CondaFile):
        for spec in filter(None, (re.match(r"(?:.*::)?([\w.-]+)\s*(.*)", each) for each in lock.specs)):
            exact = re.fullmatch(r"=*\s*(\d+(?:\.\d+)+)(?:\.?\*)?(?:[=\s]\S+)?", spec[2])
            yield package_named(spec[1].removesuffix("-cpu").removesuffix("-gpu")), exact[1] if exact else ""
    elif isinstance(lock, Lock):
        yield from _locked(lock, locked_pythons(lock, side.environment.python), groups)


def _locked(lock: Lock, pythons: list[str], named: tuple[str, ...]) -> _Stated:
    """Yield the name and version of each package in the lock, for the dependency groups in `named`.

    If `named` is empty, every group is read, because a framework is often an optional dependency.
    """
    choices = [named] if named else [(), *((group,) for group in lock.groups)]
    faults = list[PerfcoreError]()
    is_read = False
    for python, groups in product(pythons, choices):
        with suppress_unless_outage() as failed:
            yield from ((name, version or "-") for name, version in lock.versions(python, groups).items())
            is_read = True
        faults += failed
    if not is_read:
        raise faults[0]


def _required(requirements: Iterable[str]) -> _Stated:
    """Yield the name of each requirement and the version that it asks for.

    `==2.18.*` and `~=2.18.0` count as a single version, since perfcore's list of framework releases
    does not distinguish patch releases.
    """
    for text in requirements:
        yield name_of(text), _version_in(Requirement(text).specifier)


def _version_in(specifiers: SpecifierSet) -> str:
    """Return the version if the specifiers allow only one minor release, as ==2.18.* or ~=2.18.0 do.

    Return "-" for any wider range, and "" if there are no specifiers.
    """
    for each in specifiers:
        version = each.version.removesuffix(".*")
        if each.operator in ("==", "===") and "." in version:
            return version
        # ~=2.18 also allows 2.19, whereas ~=2.18.0 does not.
        if each.operator == "~=" and version.count(".") >= 2:
            return version
    return "-" if specifiers else ""
