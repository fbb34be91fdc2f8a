"""The effects of a version change: the slowdowns that it introduces or fixes, and the features it removes."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from packaging.version import Version

from perfcore.analyses.known.versions import VersionChange, measured_as
from perfcore.results.slowdowns import Slowdown
from perfcore.workloads import cases
from perfcore.workloads.needs import Removed


@dataclass(frozen=True)
class Removal:
    """A feature of a package, and the first version in which it no longer runs."""

    package: str
    feature: str
    gone_in: str

    def applies_to(self, version: Version) -> bool:
        return Version(self.gone_in) <= measured_as(self.package, version)

    def as_json(self) -> dict[str, str]:
        return asdict(self)


def brings_in(change: VersionChange, slowdown: Slowdown) -> bool:
    """Return whether a version change introduces a known slowdown.

    It does if the new version has the slowdown and the old one does not. Both versions must also
    still have the features that the slow benchmark uses.
    """
    if slowdown.package != change.package:
        return False
    for removal in _removals_of(slowdown):
        if removal.applies_to(change.old) or removal.applies_to(change.new):
            return False
    old = measured_as(change.package, change.old)
    new = measured_as(change.package, change.new)
    if slowdown.is_probably_gone and new >= Version(slowdown.last_measured):
        return False
    return slowdown.affects(new) and not slowdown.affects(old)


def mends(change: VersionChange, slowdown: Slowdown) -> bool:
    return brings_in(change.reversed(), slowdown)


def removed_by(change: VersionChange, slowdowns: Sequence[Slowdown]) -> Iterator[Removal]:
    """Yield the features that the old version has and the new version lacks."""
    removals = [removal for name in cases() for removal in _declared_removals(name)]
    removals += [removal for each in slowdowns for removal in _removals_of(each)]
    for removal in dict.fromkeys(removals):
        is_own = removal.package == change.package
        if is_own and removal.applies_to(change.new) and not removal.applies_to(change.old):
            yield removal


def _removals_of(slowdown: Slowdown) -> list[Removal]:
    """Return the features that a slowdown's benchmark needs and that later versions removed.

    If the benchmark stops working in some version and no listed removal explains why, the result
    gets an extra entry that names the benchmark itself.
    """
    declared = _declared_removals(slowdown.name)
    if slowdown.gone_in and not any(each.applies_to(Version(slowdown.gone_in)) for each in declared):
        return [*declared, Removal(slowdown.package, f'the case "{slowdown.title}"', slowdown.gone_in)]
    return declared


def _declared_removals(name: str) -> list[Removal]:
    case = cases().get(name)
    if not case:
        return []
    needs = (*case.mode.needs, *case.operation.needs)
    return [Removal(each.name, each.feature, each.version) for each in needs if isinstance(each, Removed)]
