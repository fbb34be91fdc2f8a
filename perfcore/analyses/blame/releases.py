"""Finds the release of a package in which a slowdown began, and a later release that fixes it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from perfcore.analyses.blame.comparisons import BrokenMixture, MixtureComparisons, Span, holds_most
from perfcore.releases.index import published
from perfcore.results.cases import CaseResult
from perfcore.sides.mixtures import Mixture
from perfcore.sides.pythons import for_side, resolver
from perfcore.stats.search import VersionSearch, change
from perfcore.stats.stopping import confirms
from perfcore.support.errors import suppress_unless_outage

# With more slow releases than this, the pin requires the fixed release instead of excluding each one.
_MOST_EXCLUDED = 3


@dataclass(frozen=True)
class SlowReleases:
    """The range of a package's releases that are slow.

    - `since` is the first slow release. `fixed_in` is the first that is fast again, if any is.
    - `span` holds the environments from before and after the slowdown, and `result` compares them.
    - `specifier`, such as "<2.1", excludes the slow releases. `version` is a measured release that
      satisfies it.
    - `unmeasured` lists the releases just before `since` that could not be run. They may be slow
      too.
    """

    since: str
    span: Span
    result: CaseResult
    specifier: str
    version: str
    fixed_in: str | None = None
    unmeasured: Sequence[str] = ()


class ReleaseSearch:
    """A search among one package's releases for those that are slow.

    `span` is a pair of environments, before and after the upgrade of the package `name`. `result` is the
    slowdown that was measured between them.
    """

    def __init__(self, compared: MixtureComparisons, name: str, span: Span, result: CaseResult) -> None:
        self._compared = compared
        self._name = name
        self._span = span
        self._result = result
        self._mixtures: dict[Version, Mixture] = {}
        self._broken: set[Version] = set()

    def run(self, like: SlowReleases | None = None) -> SlowReleases | None:
        """Return the range of the package's releases that are slow, or None if none is confirmed slow.

        The old and new versions must both be releases on the package index. `like` is the result of
        this search for another case. If it also explains this case's slowdown, it is reused and the
        search is skipped. Raises PerfcoreError.
        """
        if like:
            (result,) = self._compared.compare([like.span], confirm=True)
            if result.verdict == "slower" and holds_most(result, self._result):
                return replace(like, result=result)
        available = self._available_versions()
        if not (ends := self._ends(available)):
            return None
        (old, new) = ends
        size = math.log(self._result.ratio or 1)
        self._mixtures |= dict(zip(ends, self._span, strict=True))
        between = [old, *(each for each in available if old < each < new), new]
        if not (step := self._first_step(between, size)):
            return None
        good, bad = step
        span = self._mixtures[good], self._mixtures[bad]
        result = self._result if step == ends else self._compared.compare([span], confirm=True)[0]
        if result.verdict != "slower":
            return None
        if step != ends and not confirms(result.estimate, self._compared.threshold):
            return None
        skipped = [str(each) for each in between if good < each < bad]
        found = SlowReleases(str(bad), span, result, f"<{[*skipped, bad][0]}", str(good), unmeasured=skipped)
        return self._with_fix(found, [each for each in available if each > good], new, size)

    def _available_versions(self) -> list[Version]:
        mixtures = self._compared.mixtures
        with resolver() as installer:
            settings = for_side(installer, mixtures.upgrade.new.prepared.side.spec).settings
            python = mixtures.python(self._span[1])
            releases = published(self._name, settings)
        return [
            each.version for each in releases if python in each.pythons and not each.version.is_prerelease
        ]

    def _ends(self, available: Sequence[Version]) -> tuple[Version, Version] | None:
        upgrade = self._compared.mixtures.upgrade
        packages = [side.installed.get(self._name) for side in (upgrade.old, upgrade.new)]
        with suppress(InvalidVersion, ValueError):
            old, new = (Version(each.version) for each in packages if each and not each.source)
            # A local version such as 2.13.0+cpu is a different build from the index's releases.
            return (old, new) if available and old < new and not (old.local or new.local) else None
        return None

    def _with_fix(
        self, found: SlowReleases, later: Sequence[Version], new: Version, size: float
    ) -> SlowReleases:
        """Look for a release that fixes the slowdown, and return `found` with that release added, if any.

        The package's latest release is measured first. If it is fast, the releases since `new` are
        bisected to find the fix. Otherwise the same is tried with the last patch release of `new`, such
        as 2.1.4 for 2.1.0.
        """
        patches = [each for each in later if each.release[:2] == new.release[:2]]
        for last in dict.fromkeys(each for each in (*later[-1:], *patches[-1:]) if each > new):
            result = self._compare(min(self._mixtures), last)
            is_quick = result and result.verdict in ("same", "faster")
            # A release that forces other upgrades to be reverted is no better than an earlier release.
            if not is_quick or self._mixtures[last].new < self._span[1].new:
                continue
            step = self._first_step([new, *(each for each in later if new < each <= last)], -size)
            fix = step[1] if step else last
            slow = [f"!={each}" for each in later if each < fix]
            if last != later[-1]:
                specifier = f"=={last}"
            elif len(slow) <= _MOST_EXCLUDED:
                specifier = ",".join(slow)
            else:
                specifier = f">={fix}"
            return replace(found, specifier=specifier, version=str(last), fixed_in=str(fix))
        return found

    def _first_step(self, points: Sequence[Version], size: float) -> tuple[Version, Version] | None:
        """Bisect `points` for the first two adjacent versions that show much of the total change in time.

        `size` is that total: log(time of the last version / time of the first version).
        """
        known = {(points[0], points[-1]): size}
        while True:
            state = VersionSearch(points, known, self._broken, lambda *_: ["the mixture's"], "first").state()
            if not state.due:
                return next(iter(state.located), None)
            if result := self._compare(*state.due[0]):
                moved = change(result.ratio, result.verdict)
                known[state.due[0]] = moved if moved * size > 0 else 0

    def _compare(self, old: Version, new: Version) -> CaseResult | None:
        """Compare two releases. If one cannot be installed or run, mark it as broken and return None."""
        for version in (each for each in (old, new) if each not in self._mixtures):
            with suppress_unless_outage() as errors:
                self._mixtures[version] = self._compared.mixtures.with_version(
                    self._span[1], self._name, str(version)
                )
            if errors:
                self._broken.add(version)
                return None
        try:
            return self._compared.compare([(self._mixtures[old], self._mixtures[new])])[0]
        except BrokenMixture as broken:
            self._broken.add(old if broken.mixture == self._mixtures[old] else new)
            return None
