"""The sampling policy: which comparisons get another pair, when one is settled, and what it has shown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from perfcore.stats import verdicts
from perfcore.stats.estimates import Estimate
from perfcore.stats.verdicts import FEWEST_PAIRS, Verdict
from perfcore.support.errors import PerfcoreError
from perfcore.timing.interleaving import Sample
from perfcore.timing.metrics import TIME, Metric
from perfcore.timing.plans import PlannedComparison

_USUAL_PAIRS = 6


@dataclass(eq=False)
class Tally:
    """A comparison's samples so far, and the seconds `spent` on them. `cases` share the risk of an error."""

    comparison: PlannedComparison
    cases: int
    samples: list[Sample] = field(default_factory=list)
    spent: float = 0
    settled: bool = False

    @property
    def ratios(self) -> list[float]:
        return [new.value / old.value for old, new in (sample.values for sample in self.samples)]


@dataclass(frozen=True)
class SamplingPolicy:
    """What to measure, how precisely, and for how long. Times are in seconds.

    Each case gets its `assured_pairs` even if the `budget` is spent. Sampling goes on until the interval is
    `within` that factor of the ratio, and with `clear` until it lies wholly past the threshold.
    """

    threshold: float = 0.02
    budget: float = 270
    assured_pairs: int = FEWEST_PAIRS
    timeout: float = 600
    metric: Metric = TIME
    within: float = math.inf
    clear: bool = False

    def asked(
        self, threshold: float, budget: float | None, timeout: float, metric: Metric = TIME, assured: int = 0
    ) -> "SamplingPolicy":
        """This policy with the user's limits. A budget that they give is kept to, beyond `assured` pairs."""
        for name, value in {"threshold": threshold, "budget": budget, "timeout": timeout}.items():
            if value is not None and not (0 < value < math.inf or (name, value) == ("threshold", 0)):
                raise PerfcoreError(f"The {name} is {value}. Give a number above 0.")
        policy = replace(self, threshold=threshold, timeout=timeout, metric=metric)
        return policy if budget is None else replace(policy, budget=budget, assured_pairs=assured)

    def affords(self, tally: Tally, seconds_left: float) -> bool:
        """Whether there is time for another pair."""
        pairs = len(tally.samples)
        return pairs < self.assured_pairs or tally.spent / max(1, pairs) < seconds_left

    def seconds_owed(self, tally: Tally) -> float:
        """About how long its remaining assured pairs will take."""
        pairs = len(tally.samples)
        return max(0, self.assured_pairs - pairs) * tally.spent / max(1, pairs)

    def due(self, waiting: Sequence[Tally]) -> list[Tally]:
        """Those that get a pair next. After their first few they get equal time, so none starves the rest."""
        fair, first = 2 * min(tally.spent for tally in waiting) + 15, max(FEWEST_PAIRS, self.assured_pairs)
        return [tally for tally in waiting if len(tally.samples) < first or tally.spent <= fair]

    def settles(self, tally: Tally) -> bool:
        # Very few pairs give a wide interval, which is not worth a few seconds saved.
        enough = len(tally.samples) >= _USUAL_PAIRS or tally.spent > 10
        return enough and verdicts.settled(tally.ratios, tally.cases, self.threshold, self.within, self.clear)

    def judge(self, ratios: Sequence[float], cases: int, settled: bool) -> tuple[Estimate, Verdict]:
        found = verdicts.estimate(ratios, cases, last=not settled)
        enough = len(ratios) >= FEWEST_PAIRS
        return found, verdicts.verdict(found, self.threshold) if enough else "inconclusive"
