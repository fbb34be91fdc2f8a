"""Verdicts for values that a benchmark reports itself, when some are 0 or negative and so have no ratio."""

import math
from dataclasses import replace
from statistics import fmean

from perfcore.results.cases import CaseResult
from perfcore.stats.estimates import Estimate
from perfcore.stats.intervals import FEWEST_PAIRS
from perfcore.stats.verdicts import Verdict
from perfcore.timing.tallies import Tally


def judged_by_difference(unmeasured: CaseResult, tally: Tally, threshold: float) -> CaseResult:
    """Return the result of a case whose values have no ratio, because some are 0 or negative.

    The verdict is `same` if the new value differs from the old by at most the fraction `threshold`.
    Otherwise a higher value counts as slower, as in asv. If a side's value varies between runs,
    there is no verdict, since perfcore can compute confidence intervals only for ratios.
    """
    olds, news = ([sample.values[side].value for sample in tally.samples] for side in (0, 1))
    old = fmean(olds)
    new = fmean(news)
    pairs = len(olds)
    result = replace(unmeasured, old_value=old, new_value=new, pairs=pairs, final=pairs >= FEWEST_PAIRS)
    if not result.final:
        return replace(result, reason="too few pairs to tell")
    if not all(math.isclose(min(each), max(each)) for each in (olds, news)):
        return replace(result, reason="its values vary, and have no ratio, since some are 0 or less")
    if math.isclose(old, new):
        return replace(result, verdict="same", reason=None, estimate=Estimate(1, 1, 1))
    verdict: Verdict
    if abs(new - old) <= threshold * abs(old):
        verdict = "same"
    elif new > old:
        verdict = "slower"
    else:
        verdict = "faster"
    return replace(result, verdict=verdict, reason="values of 0 or less have no ratio")
