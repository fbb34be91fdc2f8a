"""Preparing a side for the resolver: building its local packages and listing its other requirements."""

from dataclasses import dataclass
from pathlib import Path

from perfcore.environments.installer import Installer
from perfcore.environments.locks import Lock
from perfcore.releases.periods import is_pinned
from perfcore.sides.gathering import Gathering, has_more_than_requirements
from perfcore.sides.lock_gathering import LockGathering
from perfcore.sides.pythons import for_side, on_its_python
from perfcore.sides.side import SideSpec


@dataclass(frozen=True)
class PackageRequest:
    """The packages that a side needs, ready to be resolved for one Python version.

    `side` has only plain requirements and pins: its markers, direct references and dependency
    groups have been expanded. `paths` are the folders of the packages that were built locally.

    perfcore normally picks the versions of dependencies that existed on some date, such as the
    release date of a pinned requirement. `is_undated` is true if the user gave packages by URL or
    path, and nothing else in the side implies a date.
    """

    side: SideSpec
    python: str
    paths: tuple[Path, ...] = ()
    is_undated: bool = False


def request_of(side: SideSpec, resolving: Installer, python: str) -> PackageRequest:
    if not has_more_than_requirements(side):
        return PackageRequest(side, python)
    wanted = side.environment
    kind = LockGathering if isinstance(wanted.lock, Lock) else Gathering
    gathered, paths = kind(side, on_its_python(side, for_side(resolving, side, python))).gathered()
    is_dated = wanted.source or wanted.lock or wanted.asof or any(map(is_pinned, wanted.requirements))
    return PackageRequest(gathered, python, paths, is_undated=bool(wanted.references) and not is_dated)
