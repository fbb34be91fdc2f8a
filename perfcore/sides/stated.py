"""The versions that a side states for the frameworks. No index is asked, and nothing is installed."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from perfcore.environments.conda_files import CondaFile
from perfcore.environments.locks import Lock
from perfcore.environments.own import inspect
from perfcore.environments.requirement_files import name_of
from perfcore.releases.catalogue import releases_of
from perfcore.releases.frameworks import FRAMEWORKS, package_named
from perfcore.sides.locked import locked_pythons, with_project_lock
from perfcore.sides.side import SideSpec
from perfcore.support.errors import PerfcoreError, unless_outage
from perfcore.workloads.needs import version_of

# By package, in ascending order. A lock may have a version for each Python; a range has none.
StatedVersions = dict[str, list[Version]]
# A package's name and its version. That is empty for a name alone, and "-" for a range or an address.
_Stated = Iterator[tuple[str, str]]


def stated_versions(side: SideSpec, packages: Collection[str] = FRAMEWORKS) -> StatedVersions:
    """Return the versions of those packages that the side has."""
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
    """A nightly or a local build counts as the release that it is named after."""
    try:
        return Version(Version(text).base_version)
    except InvalidVersion:
        return None


def _declared(side: SideSpec) -> _Stated:
    """The dependencies in a project's pyproject.toml, unless a lock or an environment has settled them."""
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
        newest = releases_of(wanted.newest.partition("-")[0])[-1]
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
    """Without groups named, those of any group: a framework is often an extra."""
    choices = [named] if named else [(), *((group,) for group in lock.groups)]
    faults = list[PerfcoreError]()
    is_read = False
    for python, groups in ((python, groups) for python in pythons for groups in choices):
        with unless_outage() as failed:
            yield from ((name, version or "-") for name, version in lock.versions(python, groups).items())
            is_read = True
        faults += failed
    if not is_read:
        raise faults[0]


def _required(requirements: Iterable[str]) -> _Stated:
    """`==2.18.*` and `~=2.18.0` state a minor release, which is all that the catalogue tells apart."""
    for text in requirements:
        specifiers = Requirement(text).specifier
        fixed = (each for each in specifiers if each.operator in ("==", "===", "~="))
        minor = (each for each in fixed if each.version.count(".") > (each.operator == "~="))
        versions = (each.version.removesuffix(".*") for each in minor)
        yield name_of(text), next((each for each in versions if "." in each), "-" if specifiers else "")
