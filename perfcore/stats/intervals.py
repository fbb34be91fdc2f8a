"""A confidence interval for the ratio of the new side's time to the old side's.

The data are the log ratios of independent pairs of runs, each with one old and one new run. The
interval is recomputed after every pair, and each recomputation is called a look. The allowed
error probability (`risk`) is divided among the looks. By the union bound all the intervals then
hold at once, so sampling may stop or resume at any moment.

Each interval is a Student's t interval, computed from the measurements of that case alone.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, variance

from perfcore.stats.estimates import Estimate

# Two pairs leave one degree of freedom, which gives an interval too wide to say anything.
FEWEST_PAIRS = 3
# A floor on the standard deviation. Even a steady case varies this much between processes, however well a few
# pairs happen to agree.
_LEAST_DEVIATION = 0.003
# A process may run at one of two speeds, depending on its memory layout, hash seed or core. This is the
# largest log ratio that is assumed between the two.
_TWO_SPEEDS_APART = math.log(2)
# The fraction of the risk for the early looks, at which only a very large change can show.
_EARLY_RISK_SHARE = 0.1
# The risk that is left for the later looks halves over about this many pairs.
_DECAY = 4
# The significance level of the test for whether pairs from different runs of perfcore disagree.
_ANOVA_LEVEL = 0.01
# The largest half width of an interval, as a log ratio. A wider interval is useless, and might overflow.
_MAX_HALF_WIDTH = 30


@dataclass(frozen=True)
class LogRatio:
    """The value log(new time / old time), from one pair of processes (one for each side).

    `variance` is the variance of `value`, estimated from the repeated timings in those processes.
    `run` is the id of the perfcore run that measured them.
    """

    value: float
    variance: float = 0
    run: str = ""


@dataclass(frozen=True)
class Statistics:
    """Summary statistics of a set of measurements, each the log of new time divided by old time.

    `deviation` is the sample standard deviation, and `least_deviation` is a known lower bound on
    the true one. If the measurements come from several runs of perfcore that disagree,
    `disagreement` is the largest distance of one run's mean from the overall mean.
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
        """Return the time ratio of the new side to the old, with its confidence interval.

        The interval may be recomputed after each new measurement. The probability that any of those
        intervals misses the true ratio is at most `risk`.
        """
        if self.count < FEWEST_PAIRS:
            return Estimate(math.exp(self.mean))
        slope, floor = critical_values(self.count, risk, self.least_deviation)
        half_width = min(max(slope * self.deviation, floor) + self.disagreement, _MAX_HALF_WIDTH)
        return Estimate(*(math.exp(self.mean + offset) for offset in (0, -half_width, half_width)))


def critical_values(
    count: int, risk: float, least_deviation: float = _LEAST_DEVIATION
) -> tuple[float, float]:
    """Return `(factor, minimum)` for the confidence interval of `count` measured log time ratios.

    Its half width is `factor` times the sample standard deviation, but at least `minimum`.
    """
    # Importing SciPy takes as long as a pair, so it is deferred until the workers are busy.
    from scipy.special import stdtrit

    tail = risk * part_of_look(count, risk) / 2
    floor = -NormalDist().inv_cdf(tail) * least_deviation / math.sqrt(count)
    if count < pairs_for_small_changes(risk):
        floor = max(floor, _TWO_SPEEDS_APART)
    return -float(stdtrit(count - 1, tail)) / math.sqrt(count), floor


def pairs_for_small_changes(risk: float) -> int:
    """Return how many pairs of processes, one old and one new, are needed to trust a small change.

    Some code runs at one of two speeds, chosen at random in each process. In one pair, the chance
    that the old side is fast and the new side slow is at most 1/4, and likewise for the reverse.
    If all n pairs have the same luck, their ratios agree closely, and the confidence interval is
    narrow but wrong. So n must be large enough that the chance of this, 2 / 4**n, is below `risk`.
    """
    return max(FEWEST_PAIRS + 1, math.ceil(math.log(2 / risk, 4)))


def part_of_look(count: int, risk: float) -> float:
    """Return the fraction of the error probability `risk` to allow after `count` measurements.

    The confidence interval is recomputed after each measurement of both sides. Each recomputation
    (a "look") is another chance to miss the true ratio, so `risk` is divided among them.
    """
    first = pairs_for_small_changes(risk)
    if count < first:
        return _EARLY_RISK_SHARE / (first - FEWEST_PAIRS)
    # The series d / (k (k + 1)), from k = d, telescopes to 1.
    k = count - first + _DECAY
    return (1 - _EARLY_RISK_SHARE) * _DECAY / (k * (k + 1))


def _disagreement(pairs: Sequence[LogRatio], mean: float, squares: float) -> float:
    """Return how much separate runs of perfcore disagree, or 0 if ANOVA finds no significant difference.

    The measure is the largest distance of one run's mean from the overall `mean`.
    """
    runs = defaultdict(list)
    for each in pairs:
        runs[each.run].append(each.value)
    if not 1 < len(runs) < len(pairs):
        return 0
    from scipy.special import fdtrc

    within = math.fsum(variance(run) * (len(run) - 1) for run in runs.values() if len(run) > 1)
    degrees = len(runs) - 1, len(pairs) - len(runs)
    statistic = (squares - within) / degrees[0] / max(within / degrees[1], _LEAST_DEVIATION**2)
    if statistic <= 0 or fdtrc(*degrees, statistic) > _ANOVA_LEVEL:
        return 0
    return max(abs(fmean(run) - mean) for run in runs.values())
