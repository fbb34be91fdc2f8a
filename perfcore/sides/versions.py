"""A package's versions between two ends, and the side on which each is measured."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from perfcore.environments.pip_settings import read_pip_settings
from perfcore.releases.catalogue import FRAMEWORKS, Release, catalogue
from perfcore.releases.index import Published, published
from perfcore.sides.resolving import resolve
from perfcore.sides.side import Side
from perfcore.sides.terms import side_named
from perfcore.support.errors import Outage, PerfcoreError, nearest

# For the package's own term, which each version fills in.
_STAND_IN = "bisected-package"


class Line:
    """`common` holds the terms and the script that every version gets."""

    def __init__(self, package: str, ends: tuple[str, str], pre: bool, common: Side) -> None:
        self.package, self.common = _valid_name(package), common
        if any(canonicalize_name(Requirement(each).name) == self.package for each in common.requirements):
            raise PerfcoreError(f"--with names {package}, whose version is what varies. Leave it out.")
        settings = read_pip_settings().with_index(common.index)
        chosen = between(self.package, published(self.package, settings), *ends, pre)
        fixed = common.python or (common.source.python if isinstance(common.source, Release) else None)
        self.versions = [each.version for each in chosen]
        self._pythons = {each.version: (fixed,) if fixed else each.pythons for each in chosen}
        self._planned = planned_pythons([self._pythons[each] for each in self.versions])
        self._resolved: dict[tuple[Version, str], Side | PerfcoreError] = {}

    def installable(self, version: Version) -> bool:
        return bool(self._pythons[version])

    def pythons(self, old: Version, new: Version) -> list[str]:
        """Those that both can run on. The first is shared with as many neighbours as can be."""
        shared = [python for python in self._pythons[new] if python in self._pythons[old]]
        planned = [self._planned[self.versions.index(each)] for each in (new, old)]
        return sorted(shared, key=lambda python: [*planned, python].index(python))

    def side(self, version: Version, python: str) -> Side:
        """Resolved, with what the user left unpinned held as on the versions before."""
        if (version, python) not in self._resolved:
            like = [each for each in self._resolved.values() if isinstance(each, Side)][:1]
            try:
                (self._resolved[version, python],) = resolve(
                    [self._unresolved(version, python)], for_cases=not self.common.script, like=like
                )
            except Outage:
                raise
            except PerfcoreError as error:
                self._resolved[version, python] = error
        side = self._resolved[version, python]
        if isinstance(side, PerfcoreError):
            raise side
        return side

    def word(self, version: Version) -> str:
        """The term for a version. The catalogue's frameworks come in its builds, which are the small ones."""
        known = f"{self.package}-{version.major}.{version.minor}" in catalogue()
        if known and self.package in FRAMEWORKS and re.fullmatch(r"\d+\.\d+\.\d+", str(version)):
            return f"{self.package}-{version}"
        return f"{self.package}=={version}"

    def _unresolved(self, version: Version, python: str) -> Side:
        own = side_named(shlex.quote(self.word(version)))
        source = own.source or self.common.source
        native = isinstance(source, Release) and source.python == python
        requirements = (*own.requirements, *self.common.requirements)
        return replace(
            self.common, source=source, requirements=requirements, python=None if native else python
        )


def common_side(terms: str, script: str | Path | None, arguments: Sequence[str], package: str) -> Side:
    # With a requirement among them, terms that name no environment do not mean the current one.
    side = side_named(_STAND_IN, terms, script, arguments)
    if side.newest or (side.source and side.source.name.startswith(f"{package}-")):
        raise PerfcoreError(
            f"--with cannot choose a release while {package} is being bisected. Pin a version."
        )
    return replace(side, requirements=tuple(each for each in side.requirements if each != _STAND_IN))


def _valid_name(package: str) -> str:
    try:
        return canonicalize_name(package, validate=True)
    except InvalidName:
        raise PerfcoreError(
            f"{package!r} is not a package's name. Write: perfcore bisect numpy 1.16 1.26"
        ) from None


def between(package: str, offered: Sequence[Published], first: str, last: str, pre: bool) -> list[Published]:
    if not offered:
        raise PerfcoreError(f"The package index has no {package}. Check its name, and `pip config list`.")
    versions = [each.version for each in offered]
    start, end = (_version_named(package, word, versions, pre) for word in (first, last))
    if start >= end:
        raise PerfcoreError(
            f"From {start} to {end} there is nothing to compare. Put the older version first; "
            "a version such as 2.3 means its last patch, and 2.3.0 its first."
        )
    return [
        each
        for each in offered
        if start <= each.version <= end
        and (pre or not each.version.is_prerelease or each.version in (start, end))
    ]


def _version_named(package: str, word: str, versions: Sequence[Version], pre: bool) -> Version:
    usual = [each for each in versions if pre or not each.is_prerelease]
    try:
        exact = None if word.lower() == "latest" else Version(word)
    except InvalidVersion:
        raise PerfcoreError(f"{word!r} is not a version. Write 2.3, 2.3.1 or latest.") from None
    if exact is None:
        matching = usual
    elif exact.is_prerelease or exact.is_postrelease or (len(exact.release) > 2 and exact in versions):
        matching = [each for each in versions if each == exact]
    else:
        matching = [each for each in usual if (*each.release, 0, 0)[: len(exact.release)] == exact.release]
    if not matching:
        raise PerfcoreError(
            f"The package index has no {package} {word}, or has it only yanked or as a pre-release. "
            + nearest(word, map(str, usual or versions))
        )
    return matching[-1]


def planned_pythons(offered: Sequence[Sequence[str]]) -> list[str | None]:
    """For each version, the Python of its comparison with the one before, changing as seldom as it can."""
    planned: list[str | None] = []
    for at, pythons in enumerate(offered):
        before = next((each for each in offered[:at][::-1] if each), pythons)
        current = next(filter(None, planned[::-1]), None)
        if current not in pythons:
            later = list(filter(None, offered[at:]))
            usable = [each for each in pythons if each in before] or pythons
            current = max(usable, key=partial(_reach, later)) if usable else None
        planned.append(current)
    return planned


def _reach(later: Sequence[Sequence[str]], python: str) -> int:
    return len(list(takewhile(lambda pythons: python in pythons, later)))
