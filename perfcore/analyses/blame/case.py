"""The stages of `perfcore blame` for one case.

The stages find the packages that cause the slowdown, their slow releases, the version pins that avoid the
slowdown, and the changed functions that are responsible.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from perfcore.analyses.blame.comparisons import BrokenMixture, MixtureComparisons
from perfcore.analyses.blame.pins import measured_pin
from perfcore.analyses.blame.releases import ReleaseSearch, SlowReleases
from perfcore.analyses.blame.report import Blamed, Culprit
from perfcore.analyses.blame.search import CulpritSearch, Ends, Findings, Located
from perfcore.analyses.blame.suspicion import loaded_suspects, notable_in, suspicion_of
from perfcore.analyses.blame.undoing import Undoing
from perfcore.results.cases import CaseResult
from perfcore.results.metrics import TIME
from perfcore.sides.mixtures import Mixture
from perfcore.sides.upgrade import PROJECT, PYTHON, Upgrade
from perfcore.stats.implications import Names
from perfcore.support.errors import PerfcoreError
from perfcore.timing.plans import PlannedComparison
from perfcore.timing.policy import SamplingPolicy


@dataclass(frozen=True)
class CaseBlame:
    """The search for the packages that slow one case, given the `result` of comparing the two sides.

    `earlier` is shared by the searches of all cases. It maps each package blamed so far to its slow
    releases, and this search adds its own findings to it.
    """

    compared: MixtureComparisons
    planned: PlannedComparison
    result: CaseResult
    earlier: dict[str, SlowReleases | None]
    policy: SamplingPolicy

    @property
    def upgrade(self) -> Upgrade:
        return self.compared.mixtures.upgrade

    def stages(self, versions: bool, undo: bool) -> Iterator[Blamed]:
        """Search for the cause of the slowdown, and yield the findings so far after each stage.

        1. Find the packages that cause the slowdown.
        2. If `versions` is true, find which releases of those packages are slow.
        3. Find version pins that avoid the slowdown.
        4. If `undo` is true, find the changed functions that are responsible.
        """
        if not self.result.pairs:
            return
        loaded = loaded_suspects(self.upgrade, self.result)
        found = self._findings(loaded)
        names = [each.name for each in found.culprits]
        self.earlier.update(dict.fromkeys(names - self.earlier.keys()))
        blamed = self._blamed(found, loaded)
        yield blamed
        releases: dict[str, SlowReleases] = {}
        for name, culprit in zip(names, blamed.culprits, strict=True):
            try:
                search = ReleaseSearch(self.compared, name, culprit.span, culprit.result)
                if versions and name in self.upgrade.packages and (slow := search.run(self.earlier[name])):
                    releases[name] = slow
                    self.earlier[name] = slow
            except (PerfcoreError, BrokenMixture) as error:
                blamed.notes.append(f"The releases of {name} could not be searched: {error}")
        culprits = [
            replace(each, releases=releases.get(n)) for n, each in zip(names, blamed.culprits, strict=True)
        ]
        blamed = replace(blamed, culprits=culprits)
        yield blamed
        blamed = replace(blamed, pin=measured_pin(self.compared, names, releases))
        yield blamed
        if undo:
            yield replace(blamed, culprits=list(map(self._with_proof, names, culprits)))

    def _with_proof(self, name: str, culprit: Culprit) -> Culprit:
        step = culprit.releases or culprit
        if name == PROJECT:
            has_two_versions = all(self.compared.mixtures.side(each).paths for each in step.span)
        else:
            has_two_versions = name in self.upgrade.packages and bool(
                culprit.suspect.old and culprit.suspect.new
            )
        if not has_two_versions or self.result.measured is not TIME or self.planned.own_metric:
            return culprit
        undoing = Undoing(self.compared, name, step.span, step.result, self.policy)
        return replace(culprit, proof=undoing.proof())

    def _findings(self, loaded: Names) -> Findings:
        upgrade = self.upgrade
        result = self.result
        every = frozenset(self.upgrade.suspects)
        is_slower = result.verdict == "slower"
        # Skip the profile for a single suspect: it needs no ranking, and no other suspect can mask it.
        suspicion = (
            suspicion_of(upgrade, self.planned, result, self.policy.timeout) if len(loaded) > 1 else {}
        )
        # Rank the culprits of earlier cases high too.
        suspicion = dict.fromkeys(self.earlier, max([*suspicion.values(), 0]) / 2) | suspicion
        notable = notable_in(suspicion, result)
        if not (is_slower or notable - {PYTHON}):
            return Findings(result, cleared=every - loaded if result.verdict == "inconclusive" else every)
        return CulpritSearch(
            every, loaded, upgrade.rules, result, self._compare, suspicion, notable, upgrade.related
        ).run()

    def _compare(self, spans: Sequence[Ends], confirm: bool) -> list[CaseResult]:
        return self.compared.compare([(Mixture(old), Mixture(new)) for old, new in spans], confirm)

    def _blamed(self, found: Findings, loaded: Names) -> Blamed:
        partners = [(partner, name) for name, own in found.partners.items() for partner in own]
        guilty = {name for each in (*found.culprits, *(p for p, _ in partners)) for name in each.group}
        notes = []
        if found.gave_up:
            notes.append(f"The search stopped, since some mixtures of packages do not run: {found.gave_up}")
        return Blamed(
            self.result,
            [
                self._culprit(each, [p.name for p in found.partners.get(each.name, ())])
                for each in found.culprits
            ],
            [self._culprit(partner, [name]) for partner, name in partners],
            [self._culprit(each, []) for each in found.speed_ups.values() if each.result.verdict == "faster"],
            cleared=self._shown(found.cleared - guilty),
            not_loaded=self._shown(found.cleared - guilty - loaded),
            not_cleared=self._shown(frozenset(self.upgrade.suspects) - found.cleared - guilty),
            remainder=found.remainder,
            mixtures=self.compared.count,
            notes=notes,
        )

    def _culprit(self, found: Located, only_with: Sequence[str]) -> Culprit:
        span = Mixture(found.ends[0]), Mixture(found.ends[1])
        together = self._shown(found.group - {found.name})
        suspect = self.upgrade.suspects[found.name]
        return Culprit(suspect, span, found.result, together, self._shown(frozenset(only_with)))

    def _shown(self, names: Names) -> list[str]:
        return sorted(self.upgrade.suspects[name].package for name in names)
