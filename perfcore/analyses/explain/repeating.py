"""Repeated profiling of a case, to find the code that is responsible for its time or slowdown.

Profiling continues until each cause's share of that time has a narrow confidence interval.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from perfcore.analyses.explain.call_profiles import ProfiledCalls
from perfcore.analyses.explain.causes import Cause, Causes
from perfcore.analyses.explain.collecting import ProfiledCase
from perfcore.analyses.explain.contrast import Contrast
from perfcore.analyses.explain.program_profiles import ProfiledProgram
from perfcore.analyses.explain.tree import PathTime, growth_of
from perfcore.results.cases import CaseResult
from perfcore.stats.estimates import Estimate
from perfcore.stats.shares import sampling_error, share_interval
from perfcore.timing.plans import Target

# This many repeats are made even if they exceed the budget.
_MIN_REPEATS = 3
_MAX_REPEATS = 24
# The intervals are first checked after this many repeats, and then at this spacing.
_REPEATS_BEFORE_CHECK = 6
_REPEATS_BETWEEN_CHECKS = 3
_MIN_SECONDS = 5
# The interval width to reach, as a fraction of the difference, or of the share if that exceeds 1.
_TARGET_WIDTH = 0.18
# A cause whose interval stays this wide is not reported.
_MAX_WIDTH = 3


@dataclass(frozen=True)
class RankedCauses:
    """What makes a case slower, or where its time goes if there is only one side.

    The findings come from profiling several times, and `contrast` compares the averaged profiles.
    `causes` holds only the causes whose cost is clearly above zero. `path_times[i]` holds the times
    of the call paths that make up `causes[i]`.
    """

    contrast: Contrast
    causes: list[Cause]
    path_times: list[list[PathTime]]


def profiled_case(
    targets: Sequence[Target], timeout: float, leaks: bool = False, compared: CaseResult | None = None
) -> ProfiledCase:
    kind = ProfiledProgram if targets[0].case.runs_once else ProfiledCalls
    return kind(targets, timeout, leaks, compared)


def ranked_causes(
    case: ProfiledCase, seconds: Sequence[float], ratio: Estimate | None, budget: float
) -> RankedCauses:
    """Profile a case, and return the places in the code that explain its time, largest first.

    With two sides, each place (a "cause") gets a fraction of the time difference. With one side, it
    gets a fraction of the total time. Profiling is repeated until those fractions are precise
    enough or the budget is spent.

    `seconds` holds each side's measured time. If only one side is profiled, `seconds` is empty and
    the time is measured here. `ratio` is the new time divided by the old.
    """
    end = time.monotonic() + max(budget, _MIN_SECONDS)
    repeats = list[Contrast]()
    next_check = _REPEATS_BEFORE_CHECK
    while True:
        case.repeat(next_check - len(repeats))
        times = seconds or list(case.call_seconds.values())
        repeats += [Contrast.of(each, times) for each in case.repeats[len(repeats) :]]
        fewest = 1 if case.is_long else _MIN_REPEATS
        is_last = len(repeats) >= _MAX_REPEATS or (len(repeats) >= fewest and time.monotonic() > end)
        if is_last or len(repeats) >= next_check or case.is_long:
            next_check += _REPEATS_BETWEEN_CHECKS
            contrast = Contrast.of(case.profiles(), times)
            causes = Causes(contrast)
            found = [
                _with_interval(each, causes, contrast, repeats, ratio, case.noise) for each in causes.found
            ]
            if is_last or all((c.high or 0) - (c.low or 0) <= _TARGET_WIDTH * max(c.share, 1) for c in found):
                break
    found = [
        each for each in found if (each.low or 0) > 0 and (each.high or 0) - (each.low or 0) < _MAX_WIDTH
    ]
    return RankedCauses(contrast, found, [causes.times_of(cause, contrast.path_times) for cause in found])


def _with_interval(
    cause: Cause,
    causes: Causes,
    contrast: Contrast,
    repeats: Sequence[Contrast],
    ratio: Estimate | None,
    noise: float,
) -> Cause:
    shares = [growth_of(causes.times_of(cause, each.path_times)) / each.whole for each in repeats]
    own = sum(timed.slow for timed in causes.times_of(cause, contrast.path_times))
    whole = sum(timed.slow for timed in contrast.path_times)
    if ratio and not contrast.new_is_slower:
        ratio = ratio.inverse()
    # With too few repeats to estimate the variance, derive the error from the number of samples.
    sides = [
        (own, whole, contrast.slow),
        (own - cause.share * contrast.whole, whole - contrast.whole, contrast.fast),
    ]
    errors = [
        sampling_error(part, total, each.sample_count * len(repeats), noise)
        for part, total, each in sides
        if each
    ]
    error = math.hypot(*errors) / contrast.whole if len(repeats) < _MIN_REPEATS else None
    low, high = share_interval(cause.share, shares, own / whole, ratio, error)
    return replace(cause, low=low, high=high if ratio else min(high, 1))
