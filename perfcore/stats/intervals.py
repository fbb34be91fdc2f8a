"""A confidence interval for a ratio, from the log ratios of independent pairs.

The interval is looked at after every pair, and each look has its own part of the risk. The parts sum to
1, so by the union bound all of the intervals hold at once, and sampling may stop or resume at any moment.
Each is Student's interval from the case's own pairs. No variance is borrowed from other cases.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, variance

from perfcore.stats.estimates import Estimate

# Two pairs leave one degree of freedom, which gives an interval too wide to say anything.
FEWEST_PAIRS = 3
# Even a steady case scatters this much between processes, however well its few pairs happen to agree.
_LEAST_DEVIATION = 0.003
# A process may run at one of two speeds, by its memory layout, hash seed or core. They lie this far apart
# at most, as a log ratio.
_TWO_SPEEDS_APART = math.log(2)
# The part of the risk that goes to the looks at which only a very large change can show.
_EARLY_PART = 0.1
# The later looks' parts halve over about this many pairs.
_DECAY = 4
# The significance level at which the runs that gave the pairs count as disagreeing.
_DISAGREEMENT = 0.01
# A wider interval says nothing, and its ends might overflow.
_WIDEST = 30


@dataclass(frozen=True)
class LogRatio:
    """One pair's log ratio, the variance that its turns show, and the run of perfcore that measured it."""

    value: float
    variance: float = 0
    run: str = ""


@dataclass(frozen=True)
class Statistics:
    """The sufficient statistics of some pairs.

    `deviation` is their standard deviation, and `least_deviation` what it is known to be at least.
    `disagreement` is how far a run's own mean lies from the whole, if the runs disagree.
    """

    count: int
    mean: float
    deviation: float
    least_deviation: float = _LEAST_DEVIATION
    disagreement: float = 0

    @classmethod
    def of(cls, pairs: Sequence[LogRatio]) -> "Statistics":
        values = [each.value for each in pairs]
        mean = fmean(values)
        squares = math.fsum((value - mean) ** 2 for value in values)
        return cls(
            count=len(values),
            mean=mean,
            deviation=math.sqrt(squares / max(1, len(values) - 1)),
            least_deviation=math.sqrt(fmean(each.variance for each in pairs) + _LEAST_DEVIATION**2),
            disagreement=_disagreement(pairs, mean, squares),
        )

    @property
    def standard_error(self) -> float:
        return max(self.deviation, self.least_deviation) / math.sqrt(self.count)

    def estimate(self, risk: float) -> Estimate:
        """Return the ratio and its interval. At most with this `risk` does any look's interval miss."""
        if self.count < FEWEST_PAIRS:
            return Estimate(math.exp(self.mean))
        slope, floor = critical_values(self.count, risk, self.least_deviation)
        half_width = min(max(slope * self.deviation, floor) + self.disagreement, _WIDEST)
        return Estimate(*(math.exp(self.mean + offset) for offset in (0, -half_width, half_width)))


def critical_values(
    count: int, risk: float, least_deviation: float = _LEAST_DEVIATION
) -> tuple[float, float]:
    """Return the multiple of the standard deviation that gives an interval's half width, and its floor."""
    # Imported here, while the workers are at work, since it takes as long as a pair.
    from scipy.special import stdtrit

    tail = risk * part_of_look(count, risk) / 2
    floor = -NormalDist().inv_cdf(tail) * least_deviation / math.sqrt(count)
    if count < pairs_for_small_changes(risk):
        floor = max(floor, _TWO_SPEEDS_APART)
    return -float(stdtrit(count - 1, tail)) / math.sqrt(count), floor


def pairs_for_small_changes(risk: float) -> int:
    """Return how many pairs rule out that two speeds of a process have passed for a change.

    With two speeds, a pair meets the slow one on a given side alone with a chance of at most 1/4. If all n
    pairs do, they agree closely, and Student's interval is narrow and wrong. That has a chance of 2 / 4**n.
    """
    return max(FEWEST_PAIRS + 1, math.ceil(math.log(2 / risk, 4)))


def part_of_look(count: int, risk: float) -> float:
    """Return the part of the risk that the look after so many pairs may use."""
    first = pairs_for_small_changes(risk)
    if count < first:
        return _EARLY_PART / (first - FEWEST_PAIRS)
    # The series d / (k (k + 1)), from k = d, telescopes to 1.
    k = count - first + _DECAY
    return (1 - _EARLY_PART) * _DECAY / (k * (k + 1))


def _disagreement(pairs: Sequence[LogRatio], mean: float, squares: float) -> float:
    """Return the distance of the furthest run's mean, if an analysis of variance finds that runs differ."""
    runs = defaultdict(list)
    for each in pairs:
        runs[each.run].append(each.value)
    if not 1 < len(runs) < len(pairs):
        return 0
    from scipy.special import fdtrc

    within = math.fsum(variance(run) * (len(run) - 1) for run in runs.values() if len(run) > 1)
    degrees = len(runs) - 1, len(pairs) - len(runs)
    statistic = (squares - within) / degrees[0] / max(within / degrees[1], _LEAST_DEVIATION**2)
    if statistic <= 0 or fdtrc(*degrees, statistic) > _DISAGREEMENT:
        return 0
    return max(abs(fmean(run) - mean) for run in runs.values())
