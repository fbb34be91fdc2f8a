"""Works out which package versions a side has, to look up their known slowdowns.

Versions are matched to the releases that perfcore has measured, and the old side's versions are
paired with the new side's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from packaging.version import Version

from perfcore.releases.catalogue import catalogue, release_near, releases_of
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.results.slowdowns import Slowdown
from perfcore.sides.side import SideSpec
from perfcore.sides.stated import StatedVersions, stated_versions


def followed_packages(slowdowns: Sequence[Slowdown]) -> list[str]:
    """Return the packages that `perfcore known` reports on: the frameworks, and any with a known slowdown."""
    return list(dict.fromkeys([*FRAMEWORKS, *(each.package for each in slowdowns)]))


def followed_versions(side: SideSpec, slowdowns: Sequence[Slowdown]) -> StatedVersions:
    """Return the side's versions of the frameworks, and of their dependencies that have known slowdowns.

    If the side does not name such a dependency, its version is taken from perfcore's lock file for the
    framework's release.
    """
    stated = stated_versions(side, followed_packages(slowdowns))
    found = {name: stated[name] for name in FRAMEWORKS if name in stated}
    for each in slowdowns:
        if each.is_of_dependency and each.framework in stated and each.package not in found:
            if each.package in stated:
                found[each.package] = stated[each.package]
            elif versions := _locked_versions(each, stated[each.framework]):
                found[each.package] = versions
    return found


def _locked_versions(slowdown: Slowdown, framework_versions: Sequence[Version]) -> list[Version]:
    if slowdown.package not in FRAMEWORKS[slowdown.framework].packages:
        return []
    releases = (release_near(slowdown.framework, str(each)) for each in framework_versions)
    locks = (release.pins() for release in releases if release)
    return sorted({Version(pins[slowdown.package]) for pins in locks if slowdown.package in pins})


def can_slow(slowdown: Slowdown, versions: StatedVersions) -> bool:
    """Return whether `versions` has an entry for the framework that a known slowdown affects."""
    return (slowdown.framework or slowdown.package) in versions


def measured_as(package: str, version: Version) -> Version:
    """Return the release whose stored measurements stand in for `version`, or else `version` itself.

    perfcore measures only the last patch of each minor release, so 2.3.4 would stand in for 2.3.1.
    """
    release = release_near(package, str(version))
    return Version(release.version) if release else version


@cache
def mapped_versions(package: str) -> list[Version]:
    """Return the package's versions that occur in the catalogue of framework releases, oldest first."""
    if package in FRAMEWORKS:
        return [Version(release.version) for release in releases_of(package)]
    locks = (release.pins() for release in catalogue().values())
    return sorted({Version(pins[package]) for pins in locks if package in pins})


def judged_by(package: str, version: Version) -> Version:
    """Return the version whose stored measurements stand in for `version` of the package.

    That is the measured release with the same minor version, or else the nearest earlier measured
    release, or else the oldest measured release.
    """
    mapped = mapped_versions(package)
    measured = measured_as(package, version)
    return max((each for each in mapped if each <= measured), default=mapped[0])


def versions_as_json(versions: StatedVersions) -> dict[str, list[str]]:
    return {package: list(map(str, versions[package])) for package in versions}


@dataclass(frozen=True)
class VersionChange:
    """A framework's move from one version to another, in either direction."""

    package: str
    old: Version
    new: Version

    @property
    def is_downgrade(self) -> bool:
        return self.new < self.old

    @property
    def spans_releases(self) -> bool:
        """Whether perfcore's stored measurements can tell the old version from the new one.

        Only some releases were measured, and each version uses the results of a nearby measured
        release. This is false if both versions use the same one.
        """
        return judged_by(self.package, self.old) != judged_by(self.package, self.new)

    @property
    def is_mapped(self) -> bool:
        """Whether the old and new versions are in different minor releases, and perfcore has timed both."""
        mapped = mapped_versions(self.package)
        ends = (measured_as(self.package, each) for each in (self.old, self.new))
        return self.spans_releases and all(each in mapped for each in ends)

    def reversed(self) -> "VersionChange":
        return VersionChange(self.package, self.new, self.old)

    def as_json(self) -> dict[str, Any]:
        return {
            "package": self.package,
            "from": str(self.old),
            "to": str(self.new),
            "downgrade": self.is_downgrade,
            "mapped": self.is_mapped,
        }


def version_changes(old: StatedVersions, new: StatedVersions) -> list[VersionChange]:
    """Return the version changes of the packages for which both sides state a version."""
    changes = []
    for package in old:
        if old[package] and new.get(package):
            pairs = _paired(old[package], new[package])
            changes += [VersionChange(package, *pair) for pair in pairs if pair[0] != pair[1]]
    return changes


def _paired(old: Sequence[Version], new: Sequence[Version]) -> list[tuple[Version, Version]]:
    """Match a package's old versions with its new versions, and return the (old, new) pairs.

    Both lists are sorted. A lock file can have several versions, one for each range of Pythons.
    """
    if len(old) == len(new):
        return list(zip(old, new, strict=True))
    pairs = set()
    for added in set(new) - set(old):
        pairs.add((max((each for each in old if each < added), default=old[0]), added))
    for dropped in set(old) - set(new) - {first for first, _ in pairs}:
        pairs.add((dropped, min((each for each in new if each > dropped), default=new[-1])))
    return sorted(pairs)
