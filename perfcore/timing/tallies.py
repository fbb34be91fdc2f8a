"""The samples that have been collected for one comparison."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from perfcore.stats.intervals import LogRatio, Statistics
from perfcore.timing.behaviour import Way
from perfcore.timing.plans import PlannedComparison
from perfcore.timing.samples import CaseKnowledge, Sample

# Priors for the standard deviation between pairs, beyond the noise of their turns: on one core, and
# otherwise.
_PRIOR_ON_ONE_CORE = 0.01
_PRIOR_OTHERWISE = 0.025


@dataclass(eq=False)
class Tally:
    """The measurements of one comparison so far, and the time spent on them.

    A pair is a process of the old side and one of the new side, timed together.

    - `samples`: the measurements that count towards the result, one for each pair.
    - `cases`: the number of cases in the run, used to correct for multiple comparisons.
    - `spent`: the seconds that this run has spent measuring, of which `starting` were start-up.
    - `first`: the case's first pair, which also records the case's behaviour and loaded code.
      `samples` does not always include this pair.
    - `stored_warnings`: the warnings of an earlier run, if `first` was loaded from the cache.
    - `starved`: pairs that are left out of `samples` because other programs took their CPU time.
    - `starved_seconds`: the time spent on such pairs since the last good pair.
    - `knowledge`: what earlier pairs showed about the case, such as the duration of a call. All
      comparisons of the case share this object.
    """

    comparison: PlannedComparison
    cases: int
    samples: list[Sample] = field(default_factory=list)
    spent: float = 0
    starting: float = 0
    first: Sample | None = None
    stored_warnings: list[str] | None = None
    starved: list[Sample] = field(default_factory=list)
    starved_seconds: float = 0
    knowledge: CaseKnowledge = field(default_factory=CaseKnowledge)

    @property
    def has_ratio(self) -> bool:
        """Whether there are samples and all their values are positive, so that a ratio can be computed.

        A value that a benchmark reports itself may be 0 or negative.
        """
        return bool(self.samples) and all(each.value > 0 for sample in self.samples for each in sample.values)

    @property
    def is_exact(self) -> bool:
        """Whether there are several measurements and all are identical, as is usual for a counter."""
        distinct = {tuple(each.value for each in sample.values) for sample in self.samples}
        return len(self.samples) > 1 and len(distinct) == 1

    @property
    def way(self) -> Way:
        return self.samples[0].way if self.samples else self.knowledge.way

    @property
    def seconds_per_pair(self) -> float:
        # Leave out the first pair if possible. It is the longest, since it watches for rare costs.
        usual = self.samples[1:] or self.samples
        return fmean(each.seconds for each in usual) if usual else 0

    def statistics(self) -> Statistics:
        return statistics_of(self.samples)

    def statistics_of(self, reading: Callable[[Sample, int], float]) -> Statistics:
        """Return statistics of the new/old ratio of a secondary quantity, such as import time.

        `reading(sample, side)` extracts that quantity. `side` is 0 for the old side and 1 for the new.
        """
        ratios = [
            LogRatio(math.log(reading(each, 1) / reading(each, 0)), 0, each.run) for each in self.samples
        ]
        return Statistics.of(ratios)

    def variance_between_pairs(self) -> float:
        """Estimate how much the log time ratio varies from one pair of old and new processes to the next.

        The result is a variance. It excludes noise that timing each process for longer would remove.
        """
        expected = (_PRIOR_ON_ONE_CORE if self.knowledge.way is Way.ONE_CORE else _PRIOR_OTHERWISE) ** 2
        if not self.has_ratio:
            return expected
        found = self.statistics()
        observed = max(0, found.deviation**2 - found.least_deviation**2)
        # The prior has the weight of three pairs.
        return (3 * expected + (found.count - 1) * observed) / (found.count + 2)


def statistics_of(samples: Sequence[Sample]) -> Statistics:
    return Statistics.of([LogRatio(each.log_ratio, each.variance or 0, each.run) for each in samples])
