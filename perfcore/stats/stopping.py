"""Stopping rules for sampling, and forecasts of how many pairs a rule needs.

The confidence intervals stay valid under any of these rules.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from perfcore.stats.estimates import Estimate
from perfcore.stats.intervals import FEWEST_PAIRS, Statistics
from perfcore.stats.verdicts import SAME_WITHIN, verdict_of

# Enough pairs for a steady case to get any verdict.
LEAST_USEFUL_PAIRS = 6
# Enough pairs for most cases.
USUAL_PAIRS = 10
# A change's size is known well enough once the interval's high end is within this factor of its low end.
_NARROW = 1.3
_MOST_PAIRS = 1_000_000


@dataclass(frozen=True)
class Goal:
    """The default stopping rule: keep measuring until there is a verdict.

    If this comparison was picked from several possible ones, `candidates` is their number. The
    allowed probability of a false alarm is divided by that number, to correct for multiple
    comparisons.
    """

    candidates: int = 1

    def is_met(self, estimate: Estimate, threshold: float) -> bool:
        verdict = verdict_of(estimate, threshold)
        # A user who lowers the threshold wants to find small changes, which an early `same` would hide.
        if verdict == "same" and threshold < 0.02:
            return estimate.within(max(2 * threshold, 0.01))
        return verdict != "inconclusive"

    def risk_shares(self, cases: int) -> int:
        """Return the number by which to divide the significance level (the Bonferroni correction)."""
        return cases * self.candidates


class Confirmation(Goal):
    """A stopping rule for measuring a suspected change in speed again.

    Sampling stops once the confidence interval lies wholly beyond the threshold, or shows that
    any change is negligible.
    """

    def is_met(self, estimate: Estimate, threshold: float) -> bool:
        return confirms(estimate, threshold) or estimate.within(max(SAME_WITHIN, threshold))


@dataclass(frozen=True, kw_only=True)
class Precision(Goal):
    """A stopping rule that samples until the confidence interval is narrow, whatever the verdict.

    With a `margin` of 0.02, the interval must end at most 2% above the estimated ratio.
    """

    margin: float

    def is_met(self, estimate: Estimate, threshold: float) -> bool:
        return (estimate.high or math.inf) <= (1 + self.margin) * estimate.ratio

    def risk_shares(self, cases: int) -> int:
        # These intervals give no verdicts, so they need no correction for multiple comparisons.
        return 1


def confirms(estimate: Estimate | None, threshold: float) -> bool:
    """Return whether the whole confidence interval shows a slowdown or speedup beyond `threshold`.

    Searches such as `bisect` and `blame` use this test to confirm a change that they have found.
    """
    return estimate is not None and estimate.clears(threshold)


def is_narrow(estimate: Estimate, threshold: float) -> bool:
    return (estimate.high or math.inf) <= max(_NARROW, (1 + 2 * threshold) ** 2) * (estimate.low or 0)


def pairs_needed(
    found: Statistics, risk: float, is_enough: Callable[[Estimate], bool], hopeful: bool = False
) -> int:
    """Forecast the total sample size at which the confidence interval will satisfy `is_enough`.

    Each observation is a pair: a process of the old side and one of the new, timed together.
    `found` describes the pairs so far, and later pairs are assumed to vary as much. By default the
    forecast must hold for any true mean within one standard error of the observed mean.

    A `hopeful` forecast assumes less variance. It also assumes that the speed has not changed,
    unless the observed mean log ratio is more than two standard errors from 0.
    """
    error = found.standard_error
    if hopeful:
        mean = found.mean if abs(found.mean) > 2 * error else 0
        outcomes = [replace(found, mean=mean, deviation=0.7 * found.deviation)]
    else:
        deviation = max(found.deviation, found.least_deviation)
        means = [found.mean + error * halves / 2 for halves in range(-2, 3)]
        outcomes = [replace(found, mean=mean, deviation=deviation) for mean in means]
    count = max(found.count + 1, FEWEST_PAIRS)
    while count < _MOST_PAIRS:
        if all(is_enough(replace(each, count=count).estimate(risk)) for each in outcomes):
            break
        count = math.ceil(1.2 * count)
    return count
