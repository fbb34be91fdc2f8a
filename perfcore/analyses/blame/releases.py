"""Which releases of a guilty package are slow: the first that is, and a later one that is quick again."""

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
from perfcore.support.errors import unless_outage

# With more slow releases than this, a pin asks for the fix and does not list them.
_MOST_EXCLUDED = 3


@dataclass(frozen=True)
class SlowReleases:
    """A package is slow `since` a release, by the `result` of that `span`, and may be `fixed_in` a later one.

    `specifier` keeps clear of the slow ones, and was checked at `version`. The step may also be in one of
    those that were `gone_round`.
    """

    since: str
    span: Span
    result: CaseResult
    specifier: str
    version: str
    fixed_in: str | None = None
    gone_round: Sequence[str] = ()


class ReleaseSearch:
    """Tries a package's releases in place of its new one. `result` is that of its `span` from old to new."""

    def __init__(self, compared: MixtureComparisons, name: str, span: Span, result: CaseResult) -> None:
        self._compared = compared
        self._name = name
        self._span = span
        self._result = result
        self._mixtures: dict[Version, Mixture] = {}
        self._broken: set[Version] = set()

    def run(self, like: SlowReleases | None = None) -> SlowReleases | None:
        """None unless it is an upgrade between two of the index's releases. Raises PerfcoreError.

        Those that are slow for another case are tried first, as being `like` these.
        """
        if like:
            (result,) = self._compared.compare([like.span], confirm=True)
            if result.verdict == "slower" and holds_most(result, self._result):
                return replace(like, result=result)
        offered = self._offered()
        if not (ends := self._ends(offered)):
            return None
        (old, new) = ends
        size = math.log(self._result.ratio or 1)
        self._mixtures |= dict(zip(ends, self._span, strict=True))
        between = [old, *(each for each in offered if old < each < new), new]
        if not (step := self._first_step(between, size)):
            return None
        good, bad = step
        span = self._mixtures[good], self._mixtures[bad]
        result = self._result if step == ends else self._compared.compare([span], confirm=True)[0]
        if result.verdict != "slower" or not (
            step == ends or confirms(result.estimate, self._compared.threshold)
        ):
            return None
        passed = [str(each) for each in between if good < each < bad]
        found = SlowReleases(str(bad), span, result, f"<{[*passed, bad][0]}", str(good), gone_round=passed)
        return self._with_fix(found, [each for each in offered if each > good], new, size)

    def _offered(self) -> list[Version]:
        mixtures = self._compared.mixtures
        with resolver() as installer:
            settings = for_side(installer, mixtures.upgrade.new.prepared.side.spec).settings
            python = mixtures.python(self._span[1])
            releases = published(self._name, settings)
        return [
            each.version for each in releases if python in each.pythons and not each.version.is_prerelease
        ]

    def _ends(self, offered: Sequence[Version]) -> tuple[Version, Version] | None:
        upgrade = self._compared.mixtures.upgrade
        packages = [side.installed.get(self._name) for side in (upgrade.old, upgrade.new)]
        with suppress(InvalidVersion, ValueError):
            old, new = (Version(each.version) for each in packages if each and not each.source)
            # The index's releases would be other builds than one such as 2.13.0+cpu.
            return (old, new) if offered and old < new and not (old.local or new.local) else None
        return None

    def _with_fix(
        self, found: SlowReleases, later: Sequence[Version], new: Version, size: float
    ) -> SlowReleases:
        """Tries the latest release, and then the new one's last patch."""
        patches = [each for each in later if each.release[:2] == new.release[:2]]
        for last in dict.fromkeys(each for each in (*later[-1:], *patches[-1:]) if each > new):
            result = self._compare(min(self._mixtures), last)
            is_quick = result and result.verdict in ("same", "faster")
            # A release that needs other upgrades put back is no better than an earlier one.
            if not is_quick or self._mixtures[last].new < self._span[1].new:
                continue
            step = self._first_step([new, *(each for each in later if new < each <= last)], -size)
            fix = step[1] if step else last
            slow = [f"!={each}" for each in later if each < fix]
            specifier = ",".join(slow) if len(slow) <= _MOST_EXCLUDED else f">={fix}"
            specifier = specifier if last == later[-1] else f"=={last}"
            return replace(found, specifier=specifier, version=str(last), fixed_in=str(fix))
        return found

    def _first_step(self, points: Sequence[Version], size: float) -> tuple[Version, Version] | None:
        """The first neighbours to hold much of a change of that size from the first point to the last."""
        known = {(points[0], points[-1]): size}
        while True:
            state = VersionSearch(points, known, self._broken, lambda *_: ["the mixture's"], "first").state()
            if not state.due:
                return next(iter(state.located), None)
            if result := self._compare(*state.due[0]):
                moved = change(result.ratio, result.verdict)
                known[state.due[0]] = moved if moved * size > 0 else 0

    def _compare(self, old: Version, new: Version) -> CaseResult | None:
        """None if one of the two cannot be used, which is then set aside."""
        for version in (each for each in (old, new) if each not in self._mixtures):
            with unless_outage() as errors:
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
