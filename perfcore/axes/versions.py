"""Sequences of version numbers ("axes") to bisect for a slowdown, such as a package's releases."""

import re
import shlex
from abc import ABC
from collections.abc import Container, Mapping, Sequence

from packaging.requirements import Requirement
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from perfcore.axes.searched import SearchedAxis, UnresolvedPoint
from perfcore.environments.store import Environment
from perfcore.releases.catalogue import release_near
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.releases.index import Published, published
from perfcore.sides.locked import with_fresh_lock, with_project_lock
from perfcore.sides.pythons import fixed_python, for_side, resolver, shared_python
from perfcore.sides.side import ResolvedSide, SideSpec
from perfcore.sides.terms import side_named
from perfcore.stats.search import Span, Strategy, VersionSearch
from perfcore.support.errors import PerfcoreError, nearest

_MOST_PYTHONS_TRIED = 3


class VersionAxis(SearchedAxis[Version], ABC):
    """A range of version numbers that `perfcore bisect` can search."""

    def search(
        self,
        points: Sequence[Version],
        known: Mapping[Span[Version], float],
        broken: Container[Version],
        strategy: Strategy,
    ) -> VersionSearch:
        return VersionSearch(points, known, broken, self.pythons, strategy)

    def point_named(self, name: str) -> Version:
        return Version(name)


class PackageAxis(VersionAxis):
    """The versions of a package on an index such as PyPI, in order, for a bisection to search."""

    def __init__(self, package: str, ends: Sequence[str], pre: bool, common: SideSpec) -> None:
        package = _valid_name(package)
        wanted = common.environment
        if wanted.newest or (wanted.release and wanted.release.framework == package):
            raise PerfcoreError(f"--with cannot choose a release while {package} is bisected. Pin a version.")
        builds = {package, f"{package}-cpu", f"{package}-gpu"} if package in FRAMEWORKS else {package}
        if any(canonicalize_name(Requirement(each).name) in builds for each in wanted.requirements):
            raise PerfcoreError(f"--with names {package}, whose version is what varies. Leave it out.")
        with resolver() as installer:
            locked = with_fresh_lock(with_project_lock(common), installer)
            offered = published(package, for_side(installer, locked).settings)
        chosen = between(package, offered, ends[0], ends[1], pre)
        super().__init__(package, common, {each.version: _side_at(package, each, common) for each in chosen})
        self._best: dict[tuple[Version, Version], str | None] = {}

    def why_unusable(self, point: Version) -> str | None:
        if self.sides[point].environment.pythons:
            return None
        return "it has no wheel for this machine on any Python from 3.7"

    def pythons(self, old: Version, new: Version) -> list[str]:
        older, newer = (self.sides[each].environment.pythons or () for each in (old, new))
        return [python for python in older if python in newer]

    def resolve(self, old: Version, new: Version) -> list[ResolvedSide]:
        """Resolve both sides on the Python that `compare` would choose, or on another if that fails."""
        faults: list[PerfcoreError] = []
        pythons = dict.fromkeys(filter(None, [self._best_python(old, new), *self.pythons(old, new)]))
        for python in list(pythons)[:_MOST_PYTHONS_TRIED]:
            try:
                return [self._resolved_on(old, python), self._resolved_on(new, python)]
            except UnresolvedPoint as fault:
                faults.append(fault)
        raise faults[0]

    def terms(self, old: Version, new: Version) -> list[str]:
        """Return the command-line arguments with which a user can compare these two versions.

        They include `python=` if the default Python would differ from the one that this search uses.
        """
        sides = [self.sides[old], self.sides[new]]
        python = fixed_python(self.resolve(old, new)[0].spec)
        usual = {fixed_python(side) or self._best_python(old, new) for side in sides}
        named = "" if usual == {python} else f" python={python}"
        return [_term(self.package, each) + named for each in (old, new)]

    def caveat(self, old: Environment, new: Environment) -> str | None:
        older, newer = (each.packages.get(self.package, "") for each in (old, new))
        if older.partition("+")[2] == newer.partition("+")[2]:
            return None
        return f"{older} and {newer} are different builds of {self.package}, which may account for the ratio."

    def _best_python(self, old: Version, new: Version) -> str | None:
        if (old, new) not in self._best:
            sides = [self.sides[old], self.sides[new]]
            shared = self.pythons(old, new)
            best = None
            if len(shared) > 1:
                with resolver() as installer:
                    best = shared_python(sides, list(map(fixed_python, sides)), installer)
            self._best[old, new] = best or shared[0]
        return self._best[old, new]


def _term(package: str, version: Version) -> str:
    """Return the command-line text that selects one version of a package, usually NAME==VERSION.

    For a framework in perfcore's catalogue of releases, the text is NAME-VERSION instead. That form
    selects the framework's smaller, CPU-only build.
    """
    known = release_near(package, str(version))
    sign = "-" if known and re.fullmatch(r"\d+\.\d+\.\d+", str(version)) else "=="
    return f"{package}{sign}{version}"


def _side_at(package: str, offered: Published, common: SideSpec) -> SideSpec:
    wanted = common.environment
    term = shlex.quote(_term(package, offered.version))
    own = side_named(term, f"device={common.settings.device}").environment
    fixed = wanted.python or (wanted.release and wanted.release.python)
    return common.with_environment(
        source=own.source or wanted.source,
        requirements=(*own.requirements, *wanted.requirements),
        pythons=(fixed,) if fixed else offered.pythons,
    )


def _valid_name(package: str) -> str:
    try:
        return canonicalize_name(package, validate=True)
    except InvalidName:
        example = "perfcore bisect numpy 1.16 1.26"
        raise PerfcoreError(f"{package!r} is not a package's name. Write: {example}") from None


def between(package: str, offered: Sequence[Published], first: str, last: str, pre: bool) -> list[Published]:
    """Return the published versions from `first` to `last`, inclusive.

    Pre-releases between those two are included only with `pre`.
    """
    if not offered:
        raise PerfcoreError(
            f"The package index has no {package}, or none that it lets you see. "
            "Check its name, and the index and its password in `pip config list`."
        )
    versions = [each.version for each in offered]
    start, end = (_version_named(package, word, versions, pre) for word in (first, last))
    if start >= end:
        raise PerfcoreError(
            f"From {start} to {end} there is nothing to compare. Put the older version first; "
            "a version such as 2.3 means its last patch, and 2.3.0 its first."
        )
    inside = [each for each in offered if start <= each.version <= end]
    return [each for each in inside if pre or not each.version.is_prerelease or each.version in (start, end)]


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
