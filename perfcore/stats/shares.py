"""The intervals of shares: of a cause in a slowdown, and of what a remedy wins back."""

import math
from collections.abc import Sequence
from statistics import stdev

from perfcore.stats.estimates import Estimate
from perfcore.stats.verdicts import RISK

# For what all repeats get wrong alike, such as the tracer's own cost.
_LEAST_ERROR = 0.01
# An interval that allows the slowdown to be nothing has no upper end, and is cut here.
_MOST_WON_BACK = 9.99


def sampling_error(part: float, whole: float, samples: int, noise: float) -> float:
    """Return the standard error of a `part` of a run's seconds, which itself varies by a fraction `noise`."""
    return math.sqrt(max(part * (whole - part), 0) / max(samples, 1) + (noise * part) ** 2)


def share_interval(
    share: float,
    repeats: Sequence[float],
    slow_share: float = 0,
    ratio: Estimate | None = None,
    standard_error: float | None = None,
) -> tuple[float, float]:
    """Return the interval around a `share`, given its `standard_error` or those of several `repeats`.

    A share of a difference is also as unsure as that is. The cause has `slow_share` of the slower side's
    time, and `ratio` is that side's time over the faster's.
    """
    from scipy.special import ndtri, stdtrit

    if standard_error is not None:
        error = downwards = float(ndtri(1 - RISK / 2)) * standard_error
    else:
        factor = float(stdtrit(len(repeats) - 1, 1 - RISK / 2)) / math.sqrt(len(repeats))
        error = downwards = factor * stdev(repeats)
        # Work that the faster side mostly lacks varies in proportion, and so never down to nothing.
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
    """Return the part of a slowdown that a remedy wins back, and the ends of its interval.

    `won` is the new side's time over that with the remedy, and `left` is the latter over the old side's.
    """

    def share(gain: float, rest: float) -> float:
        return rest * (gain - 1) / max(rest * gain - 1, 1e-9)

    ends = [
        share(gain or won.ratio, rest or left.ratio)
        for gain in (won.low, won.high)
        for rest in (left.low, left.high)
    ]
    return share(won.ratio, left.ratio), min(ends), min(max(ends), _MOST_WON_BACK)
