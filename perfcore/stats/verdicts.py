"""Verdicts from confidence intervals, and the division of a run's risk of error among its cases.

The chance that any interval of a run misses its true ratio is at most `RISK`, since each case gets an equal
share (the Bonferroni correction). A verdict always follows from the interval that the user sees.
"""

from typing import Literal

from perfcore.stats.estimates import Estimate

Verdict = Literal["slower", "faster", "same", "inconclusive", "skipped", "failed"]

RISK = 0.01
SAME_WITHIN = 0.05
# An inconclusive case deserves attention if its interval allows a slowdown of this size.
SLOWDOWN_THAT_MATTERS = 0.2
# The fraction of a case's risk for its main result. The rest is for its first call, or a program's parts.
_MAIN_RESULT_SHARE = 0.75


def risk_of_case(cases: int) -> float:
    return _MAIN_RESULT_SHARE * RISK / cases


def risk_of_further_row(cases: int, rows: int = 1) -> float:
    return (1 - _MAIN_RESULT_SHARE) * RISK / cases / rows


def verdict_of(estimate: Estimate, threshold: float) -> Verdict:
    if estimate.above(1) and estimate.ratio > 1 + threshold:
        return "slower"
    if estimate.below(1) and estimate.ratio < 1 / (1 + threshold):
        return "faster"
    return "same" if estimate.within(max(SAME_WITHIN, threshold)) else "inconclusive"


def rules_out_a_large_slowdown(estimate: Estimate, threshold: float) -> bool:
    return estimate.below(1 + max(SLOWDOWN_THAT_MATTERS, threshold))


def smallest_visible(estimate: Estimate, threshold: float) -> float | None:
    """Return the smallest slowdown that a confidence interval as wide as that of `estimate` could detect.

    The result is a fraction, and is at least `threshold`. It is None if the estimate has no interval.
    """
    return None if estimate.high is None else max(threshold, estimate.high / estimate.ratio - 1)
