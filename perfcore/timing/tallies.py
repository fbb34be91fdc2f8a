"""A comparison's samples so far."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from perfcore.stats.intervals import LogRatio, Statistics
from perfcore.timing.conduct import Way
from perfcore.timing.plans import PlannedComparison
from perfcore.timing.samples import Pace, Sample

# What a pair is expected to scatter by beyond its turns, until some pairs have shown it.
_IN_TURNS = 0.01
_SINGLE_TIMES = 0.025


@dataclass(eq=False)
class Tally:
    """A comparison's samples, and the seconds that this run has `spent` on them.

    Of those, `starting` went to getting ready. `cases` share the risk of a false alarm. `first` is the pair
    that observed the case, which is not always among the samples. If it is an earlier run's, that run's
    `stored_warnings` come with it. Pairs that were `starved` of their cores are no samples, and have taken
    `starved_seconds` since the last that was not. `pace` is its case's.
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
    pace: Pace = field(default_factory=Pace)

    @property
    def has_ratio(self) -> bool:
        """Whether it has samples, and all are above 0. A tracked value need not be."""
        return bool(self.samples) and all(each.value > 0 for sample in self.samples for each in sample.values)

    @property
    def is_exact(self) -> bool:
        """Whether each side has given one and the same value in several pairs, as a count does."""
        distinct = {tuple(each.value for each in sample.values) for sample in self.samples}
        return len(self.samples) > 1 and len(distinct) == 1

    @property
    def way(self) -> Way:
        return self.samples[0].way if self.samples else self.pace.way

    @property
    def seconds_a_pair(self) -> float:
        # The first is the longest, since it watches for rare costs.
        usual = self.samples[1:] or self.samples
        return fmean(each.seconds for each in usual) if usual else 0

    def statistics(self) -> Statistics:
        return statistics_of(self.samples)

    def statistics_of(self, reading: Callable[[Sample, int], float]) -> Statistics:
        """Return the statistics of the ratio of something else that each sample has for each side."""
        ratios = [
            LogRatio(math.log(reading(each, 1) / reading(each, 0)), 0, each.run) for each in self.samples
        ]
        return Statistics.of(ratios)

    def variance_between_pairs(self) -> float:
        """Return the part of a pair's variance that more turns cannot remove."""
        expected = (_IN_TURNS if self.pace.way is Way.ONE_CORE else _SINGLE_TIMES) ** 2
        if not self.has_ratio:
            return expected
        found = self.statistics()
        observed = max(0, found.deviation**2 - found.least_deviation**2)
        # The expectation weighs as much as three pairs.
        return (3 * expected + (found.count - 1) * observed) / (found.count + 2)


def statistics_of(samples: Sequence[Sample]) -> Statistics:
    return Statistics.of([LogRatio(each.log_ratio, each.variance or 0, each.run) for each in samples])
