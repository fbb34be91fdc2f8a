"""Cached comparisons of one case between environments that mix old and new package versions."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from perfcore.results.cases import CaseResult
from perfcore.sides.batches import Planned, SideBatch, measure_in_batches
from perfcore.sides.mixtures import Mixture, Mixtures
from perfcore.sides.upgrade import PROJECT, SCRIPT
from perfcore.stats.stopping import Confirmation
from perfcore.support.errors import suppress_unless_outage
from perfcore.support.progress import say, say_once
from perfcore.timing.plans import CaseRef, PlannedComparison
from perfcore.timing.policy import SamplingPolicy

Span = tuple[Mixture, Mixture]

# The search follows a change that is this fraction of the whole slowdown, or this large, on a log scale.
_PART_FOLLOWED = 0.15
_ALWAYS_FOLLOWED = 0.1
_MOST_NAMED = 3


def holds_most(part: CaseResult, whole: CaseResult) -> bool:
    """Return whether the slowdown `part` is more than half of the slowdown `whole`, on a log scale."""
    return (part.ratio or 1) ** 2 > (whole.ratio or 1)


class BrokenMixture(Exception):
    """The error for a mixture of old and new packages that cannot be installed or run.

    `named` lists the packages under suspicion that the error message mentions.
    """

    def __init__(self, mixture: Mixture, reason: str, named: Sequence[str] = ()) -> None:
        super().__init__(reason)
        self.mixture = mixture
        self.reason = reason
        self.named = named


class MixtureComparisons:
    """Compares one case between environments that mix old and new packages, and caches the results.

    `planned` is the original comparison of the old side with the new, and `whole` is its result.
    """

    def __init__(
        self, mixtures: Mixtures, planned: PlannedComparison, whole: CaseResult, policy: SamplingPolicy
    ) -> None:
        self.mixtures = mixtures
        self._planned = planned
        self.threshold = policy.threshold
        size = _PART_FOLLOWED * math.log(whole.ratio or 1) if whole.verdict == "slower" else math.inf
        coarse = max(policy.threshold, min(size, _ALWAYS_FOLLOWED))
        self._policies = {
            False: replace(policy, threshold=coarse, budget=policy.budget / 4),
            True: replace(
                policy, budget=policy.budget / 2, goal=Confirmation(len(mixtures.upgrade.suspects) or 1)
            ),
        }
        self._results: dict[tuple[Span, bool], CaseResult] = {}
        self._broken: dict[Mixture, BrokenMixture] = {}

    @property
    def count(self) -> int:
        """The number of environments that were tried with some packages old and the others new.

        The count excludes the all-old and all-new environments. It also excludes any environment in
        which a package has a third version, neither its old nor its new one.
        """
        ends = {Mixture(frozenset()), Mixture(frozenset(self.mixtures.upgrade.suspects))}
        used = {each for span, _ in self._results for each in span} | self._broken.keys()
        return sum(not each.versions for each in used - ends)

    def compare(self, spans: Sequence[Span], confirm: bool = False) -> list[CaseResult]:
        """Compare each of the `spans`, which are pairs of environments that mix old and new packages.

        Results are rough by default. With `confirm`, enough measurements are taken to confirm a change.
        Raise BrokenMixture if an environment cannot be installed or cannot run the case.
        """
        due = [span for span in dict.fromkeys(spans) if (span, confirm) not in self._results]
        for mixture in (each for span in due for each in span):
            self._require(mixture)
        for span, results in measure_in_batches(due, self._plan, self._policies[confirm]):
            (result,) = results.values()
            if result.verdict in ("failed", "skipped"):
                self._mark_broken(
                    span[0] if result.side == "old" else span[1], result.cause, result.traceback or ""
                )
            else:
                self._results[span, confirm] = result
                say_once(f"{self._described(span)}: {replace(result, name='', reason=None).summary()[2:]}")
        for mixture in (each for span in due for each in span):
            self._require(mixture)
        return [self._results[span, confirm] for span in spans]

    def _require(self, mixture: Mixture) -> None:
        if mixture not in self._broken:
            with suppress_unless_outage() as errors:
                self.mixtures.side(mixture)
            for error in errors:
                self._mark_broken(mixture, str(error), "")
        if mixture in self._broken:
            raise self._broken[mixture]

    def _plan(self, span: Span, batch: SideBatch) -> Planned:
        old, new = map(self.mixtures.side, span)
        return batch.planned(old, new, {self._planned.name: (self.case_on(span[0]), self.case_on(span[1]))})

    def case_on(self, mixture: Mixture) -> CaseRef:
        """Return the case to run in an environment that mixes old and new packages.

        The two sides may define the case differently. The old side's definition is used if the environment
        takes its script from the old side. Otherwise the new side's is used.
        """
        old, new = (target.case for target in self._planned.targets)
        suspects = self.mixtures.upgrade.suspects
        is_old = next((each not in mixture.new for each in (SCRIPT, PROJECT) if each in suspects), False)
        # A library that starts a thread as it is imported may come from either side.
        return replace(old if is_old else new, preload=old.preload and new.preload, libraries=())

    def _mark_broken(self, mixture: Mixture, reason: str, traceback: str) -> None:
        # Use only the traceback's file names. A quoted source line may be an import of many packages.
        files = re.findall(r'File ".*-packages/(.*)"', traceback)
        upgrade = self.mixtures.upgrade
        words = re.findall(r"\w+", " ".join([*files, reason]))
        last = {word: at for at, word in enumerate(words)}
        places = {}
        for name in upgrade.packages:
            packages = filter(None, (side.installed.get(name) for side in (upgrade.old, upgrade.new)))
            places[name] = max((last.get(m, -1) for each in packages for m in each.modules), default=-1)
        named = sorted((name for name in places if places[name] >= 0), key=lambda name: -places[name])
        if mixture not in self._broken:
            self._broken[mixture] = BrokenMixture(mixture, " ".join(reason.split()), named)
            say(f"Skipping a mixture of packages that does not run: {self._broken[mixture].reason[:200]}")

    def _described(self, span: Span) -> str:
        """Describe how the two sets of package versions in `span` differ, as in "numpy 1.26 to 2.0"."""
        suspects = self.mixtures.upgrade.suspects
        chosen = dict(span[0].versions + span[1].versions)
        names = sorted({*chosen, *(span[0].new ^ span[1].new)})
        if len(names) > _MOST_NAMED:
            listed = ", ".join(suspects[name].package for name in names[:_MOST_NAMED] if name in suspects)
            return f"{listed} and {len(names) - _MOST_NAMED} more"
        changes = ((name, *(self.mixtures.version(each, name) for each in span)) for name in names)
        return ", ".join(
            f"{suspects[name].package if name in suspects else name} {old or 'absent'} to {new or 'absent'}"
            for name, old, new in changes
        )
