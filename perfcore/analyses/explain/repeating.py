"""Causes with intervals: profiles are repeated until each share is known well enough."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from perfcore.analyses.explain.causes import Cause, Causes
from perfcore.analyses.explain.collecting import ProfiledCase
from perfcore.analyses.explain.contrast import Contrast
from perfcore.analyses.explain.program_profiles import ProfiledProgram
from perfcore.analyses.explain.step_profiles import ProfiledStep
from perfcore.analyses.explain.tree import PathTime, growth_of
from perfcore.results.cases import CaseResult
from perfcore.stats.estimates import Estimate
from perfcore.stats.shares import sampling_error, share_interval
from perfcore.timing.plans import Target

# The repeats that are taken however long they take; those before the first look; and the most.
_FEWEST = 3
_USUAL = 6
_MOST = 24
_BETWEEN_LOOKS = 3
_LEAST_SECONDS = 5
# How wide an interval may stay, as a part of the whole difference, or of a share that is larger than that.
_WIDEST = 0.18
# A cause whose interval stays this wide is not named.
_UNSURE = 3


@dataclass(frozen=True)
class RankedCauses:
    """The average `contrast`, and its `causes` that can be told from nothing, each with its call paths."""

    contrast: Contrast
    causes: list[Cause]
    lines: list[list[PathTime]]


def profiled_case(
    targets: Sequence[Target], timeout: float, leaks: bool = False, compared: CaseResult | None = None
) -> ProfiledCase:
    kind = ProfiledProgram if targets[0].case.runs_once else ProfiledStep
    return kind(targets, timeout, leaks, compared)


def ranked_causes(
    case: ProfiledCase, seconds: Sequence[float], ratio: Estimate | None, budget: float
) -> RankedCauses:
    """`seconds` are the sides' times, which for one side its profile gives. `ratio` is new over old."""
    end = time.monotonic() + max(budget, _LEAST_SECONDS)
    repeats = list[Contrast]()
    look = _USUAL
    while True:
        case.repeat(look - len(repeats))
        seconds = seconds or list(case.steps.values())
        repeats += [Contrast.of(each, seconds) for each in case.repeats[len(repeats) :]]
        fewest = 1 if case.is_long else _FEWEST
        is_last = len(repeats) >= _MOST or (len(repeats) >= fewest and time.monotonic() > end)
        if is_last or len(repeats) >= look or case.is_long:
            look += _BETWEEN_LOOKS
            contrast = Contrast.of(case.profiles(), seconds)
            causes = Causes(contrast)
            found = [
                _with_interval(each, causes, contrast, repeats, ratio, case.noise) for each in causes.found
            ]
            if is_last or all((c.high or 0) - (c.low or 0) <= _WIDEST * max(c.share, 1) for c in found):
                break
    found = [each for each in found if (each.low or 0) > 0 and (each.high or 0) - (each.low or 0) < _UNSURE]
    return RankedCauses(contrast, found, [causes.lines_of(cause, contrast.lines) for cause in found])


def _with_interval(
    cause: Cause,
    causes: Causes,
    contrast: Contrast,
    repeats: Sequence[Contrast],
    ratio: Estimate | None,
    noise: float,
) -> Cause:
    shares = [growth_of(causes.lines_of(cause, each.lines)) / each.whole for each in repeats]
    own, whole = (
        sum(line.slow for line in lines) for lines in (causes.lines_of(cause, contrast.lines), contrast.lines)
    )
    ratio = ratio if contrast.new_is_slower or not ratio else ratio.inverse()
    # Too few repeats say nothing of their scatter, which is then worked out from the number of samples.
    sides = [
        (own, whole, contrast.slow),
        (own - cause.share * contrast.whole, whole - contrast.whole, contrast.fast),
    ]
    errors = [
        sampling_error(part, total, each.sample_count * len(repeats), noise)
        for part, total, each in sides
        if each
    ]
    error = math.hypot(*errors) / contrast.whole if len(repeats) < _FEWEST else None
    low, high = share_interval(cause.share, shares, own / whole, ratio, error)
    return replace(cause, low=low, high=high if ratio else min(high, 1))
