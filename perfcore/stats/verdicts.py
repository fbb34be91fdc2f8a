"""From the ratios of independent pairs to a verdict, and the rule for stopping.

A run gives a wrong `slower` or `faster` with a chance of at most `RISK`. That chance is divided evenly
among its cases, and each case's share among the looks taken at it. So neither the number of cases
nor stopping at the first good look can raise it.
"""

import math
import statistics
from collections.abc import Sequence
from typing import Literal

from perfcore.stats.estimates import Estimate

Verdict = Literal["slower", "faster", "same", "inconclusive", "skipped", "failed"]

RISK = 0.01
# For a verdict. Two agree by chance too often where a process has a few distinct speeds.
FEWEST_PAIRS = 3
SAME_WITHIN = 0.05

# After how many pairs a case is looked at, and the part of its risk that each look spends.
_LOOKS = {3: 0.04, 4: 0.04, 6: 0.2, 8: 0.15, 10: 0.1, 13: 0.08, 17: 0.06, 22: 0.05, 30: 0.04, 40: 0.03}
_LOOKS |= {60: 0.02, 90: 0.02, 140: 0.01, 200: 0.01}

# A process's speed can have two modes, by the luck of its memory layout. A few pairs may then agree by
# chance, which a t-interval takes for certainty. So until there are six, an interval is at least this wide.
_LEAST_WIDTHS = {2: 0.7, 3: 0.35, 4: 0.18, 5: 0.08}


def estimate(ratios: Sequence[float], cases: int, last: bool = False) -> Estimate:
    """The geometric mean, with Student's interval at this look's share of the risk.

    The `last` look is taken as the budget runs out, and spends what risk the earlier ones left.
    """
    # Imported here, since commands that measure nothing should start at once.
    from scipy.special import stdtrit

    logs = [math.log(ratio) for ratio in ratios]
    count, mean = len(logs), statistics.fmean(logs)
    if count < 2:
        return Estimate(math.exp(mean))
    left = 1 - sum(spent for look, spent in _LOOKS.items() if look < count)
    share = left if last else _LOOKS.get(count, left)
    quantile = -float(stdtrit(count - 1, RISK * share / cases / 2))
    error = math.sqrt(math.fsum((log - mean) ** 2 for log in logs) / (count - 1) / count)
    width = max(quantile * error, _LEAST_WIDTHS.get(count, 0))
    # With two pairs the quantile is in the hundreds, and must not overflow.
    width = min(width, 100)
    return Estimate(math.exp(mean), math.exp(mean - width), math.exp(mean + width))


def verdict(found: Estimate, threshold: float) -> Verdict:
    if found.above(1) and found.ratio > 1 + threshold:
        return "slower"
    if found.below(1) and found.ratio < 1 / (1 + threshold):
        return "faster"
    return "same" if found.within(max(SAME_WITHIN, threshold)) else "inconclusive"


def settled(
    ratios: Sequence[float], cases: int, threshold: float, within: float = math.inf, clear: bool = False
) -> bool:
    """Whether sampling may stop here. `within` and `clear` are as in `SamplingPolicy`."""
    if len(ratios) not in _LOOKS:
        return False
    found = estimate(ratios, cases)
    if found.high and found.high > within * found.ratio:
        return False
    if verdict(found, threshold) == "same":
        # Whoever lowers the threshold wants small changes found, and an early `same` would hide them.
        return found.within(max(min(SAME_WITHIN, 2.5 * threshold), threshold, 0.01))
    if clear and not found.within(SAME_WITHIN):
        return found.clears(threshold)
    return verdict(found, threshold) != "inconclusive"


def smallest_visible(found: Estimate, threshold: float) -> float | None:
    """The smallest slowdown that an interval of this width could have established."""
    return None if found.high is None else max(threshold, found.high / found.ratio - 1)
