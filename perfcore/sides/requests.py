"""Turning a side into a request: plain requirements and pins for one Python, with its folders built."""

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
    """The packages that remain to be resolved from a lock or an index.

    `side` no longer has markers, references or groups. `paths` are the folders of the built packages.
    `is_undated` is true if the user named files, folders or commits, and nothing that gives their
    dependencies a date.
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
