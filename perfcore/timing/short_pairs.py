"""Double-checks, by timing it briefly, a case that appears not to use any changed code.

The instrumentation that detects the use of changed code can miss some uses. Both sides are
therefore still timed in a short pair of runs, one old and one new. One pair may differ by
chance, so the case is timed in full only if several pairs agree on a change.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from perfcore.results.cases import UNREACHED, CaseResult
from perfcore.results.metrics import SIZE, TRACK
from perfcore.stats.estimates import Estimate
from perfcore.stats.verdicts import SAME_WITHIN
from perfcore.timing.tallies import Tally
from perfcore.timing.warnings import DIFFERENT_VALUES

MOST_PAIRS = 6
# This many pairs may share interpreters. The last pair gets new ones, in case the difference came from them.
PAIRS_WITHOUT_NEW_IMPORTS = 5


def judged(result: CaseResult, tally: Tally) -> CaseResult:
    """Decide from a few quick measurements of a case whether it has to be timed in full.

    The returned result has one of three forms:

    - The verdict is `same` if the code change does not affect the case.
    - There is a `reason` but no verdict if the case must be timed in full.
    - `final` is false if more quick measurements are needed.
    """
    if reason := _reason_to_time(result):
        return _to_be_timed(result, reason)
    if not result.estimate:
        return as_unreached(result)
    is_doubtful = _agree_on_a_change([each.log_ratio for each in tally.samples]) or result.first_call_result
    if not is_doubtful:
        return as_unreached(replace(result, estimate=Estimate(result.estimate.ratio)))
    if len(tally.samples) < MOST_PAIRS:
        return replace(result, final=False)
    return _to_be_timed(result, "a quick measurement shows a difference, though it uses no changed code")


def as_unreached(result: CaseResult) -> CaseResult:
    return replace(
        result,
        verdict="same",
        basis=UNREACHED,
        reason=None,
        detectable=None,
        budget_needed=None,
        part_results=[],
        final=True,
    )


def _to_be_timed(result: CaseResult, reason: str) -> CaseResult:
    return CaseResult(name=result.name, verdict=None, reason=reason)


def _reason_to_time(result: CaseResult) -> str | None:
    if not result.pairs or result.side or result.new_value is None:
        return result.reason
    is_count = result.metric in (TRACK.name, SIZE.name) or not result.estimate
    if is_count and not math.isclose(result.old_value or 0, result.new_value):
        return "its values differ"
    return next((each for each in result.warnings if DIFFERENT_VALUES in each), None)


def _agree_on_a_change(log_ratios: Sequence[float]) -> bool:
    is_large = abs(fmean(log_ratios)) > math.log(1 + SAME_WITHIN)
    return is_large and (min(log_ratios) > 0 or max(log_ratios) < 0)
