"""Confidence intervals for the fraction of a slowdown that a cause explains or a fix removes."""

import math
from collections.abc import Sequence
from statistics import stdev

from perfcore.stats.estimates import Estimate
from perfcore.stats.verdicts import RISK

# A floor on the error, for bias that all repeats have in common, such as the tracer's overhead.
_LEAST_ERROR = 0.01
# If the slowdown may be zero, the recovered share has no upper bound. The interval is capped here.
_MOST_WON_BACK = 9.99


def sampling_error(part: float, whole: float, samples: int, noise: float) -> float:
    """Return the standard error of the time that a sampling profiler attributes to some code.

    The profiler took `samples` samples in `whole` seconds, and attributed `part` seconds to the code. `noise`
    is the relative variation of the code's true time from run to run.
    """
    return math.sqrt(max(part * (whole - part), 0) / max(samples, 1) + (noise * part) ** 2)


def share_interval(
    share: float,
    repeats: Sequence[float],
    slow_share: float = 0,
    ratio: Estimate | None = None,
    standard_error: float | None = None,
) -> tuple[float, float]:
    """Return the confidence interval of `share`, the fraction of a slowdown that one cause explains.

    The width comes from `standard_error` if that is given, and otherwise from `repeats`, which are repeated
    measurements of the share.

    The size of the slowdown is uncertain too. To include that uncertainty, pass `ratio` and `slow_share`.
    `ratio` is the slower side's time over the faster side's. `slow_share` is the fraction of the slower
    side's time that the cause takes.
    """
    from scipy.special import ndtri, stdtrit

    if standard_error is not None:
        error = float(ndtri(1 - RISK / 2)) * standard_error
        downwards = error
    else:
        factor = float(stdtrit(len(repeats) - 1, 1 - RISK / 2)) / math.sqrt(len(repeats))
        error = factor * stdev(repeats)
        downwards = error
        # The noise of work that the faster side mostly lacks is multiplicative, so the share stays above 0.
        difference = 1 - 1 / ratio.ratio if ratio else 1
        if min(repeats) > 0 and share * difference > slow_share / 2:
            downwards = share * -math.expm1(-factor * stdev(map(math.log, repeats)))
    moves = [0.0]
    if ratio:
        # The share is slow_share + (slow_share - fast_share) / (ratio - 1).
        ends = (max(end, 1 + 1e-9) for end in (ratio.low, ratio.high) if end)
        moves += [(share - slow_share) * ((ratio.ratio - 1) / (end - 1) - 1) for end in ends]
    below = math.hypot(downwards, min(moves), _LEAST_ERROR)
    above = math.hypot(error, max(moves), _LEAST_ERROR)
    return share - below, share + above


def share_won_back(won: Estimate, left: Estimate) -> tuple[float, float, float]:
    """Return the fraction of a slowdown that a fix recovers, and the two ends of its interval.

    `won` is the ratio new time / fixed time, and `left` is the ratio fixed time / old time.
    """

    def share(gain: float, rest: float) -> float:
        return rest * (gain - 1) / max(rest * gain - 1, 1e-9)

    ends = [
        share(gain or won.ratio, rest or left.ratio)
        for gain in (won.low, won.high)
        for rest in (left.low, left.high)
    ]
    return share(won.ratio, left.ratio), min(ends), min(max(ends), _MOST_WON_BACK)
