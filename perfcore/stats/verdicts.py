"""From an interval to a verdict, and how a run's risk is shared.

The chance that any interval of a run misses its true ratio is at most `RISK`, since each case has an equal
share of it (Bonferroni's correction). A verdict is read from the interval that is shown, and from no other.
"""

from typing import Literal

from perfcore.stats.estimates import Estimate

Verdict = Literal["slower", "faster", "same", "inconclusive", "skipped", "failed"]

RISK = 0.01
SAME_WITHIN = 0.05
# An inconclusive case is worth a look if its interval allows this slowdown.
SLOWDOWN_THAT_MATTERS = 0.2
# The rest of a case's risk goes to its further rows: its first call, or a program's parts.
_OWN_ROW = 0.75


def risk_of_case(cases: int) -> float:
    return _OWN_ROW * RISK / cases


def risk_of_further_row(cases: int, rows: int = 1) -> float:
    return (1 - _OWN_ROW) * RISK / cases / rows


def verdict_of(estimate: Estimate, threshold: float) -> Verdict:
    if estimate.above(1) and estimate.ratio > 1 + threshold:
        return "slower"
    if estimate.below(1) and estimate.ratio < 1 / (1 + threshold):
        return "faster"
    return "same" if estimate.within(max(SAME_WITHIN, threshold)) else "inconclusive"


def rules_out_a_large_slowdown(estimate: Estimate, threshold: float) -> bool:
    return estimate.below(1 + max(SLOWDOWN_THAT_MATTERS, threshold))


def smallest_visible(estimate: Estimate, threshold: float) -> float | None:
    """Return the smallest slowdown that an interval of this width could have established."""
    return None if estimate.high is None else max(threshold, estimate.high / estimate.ratio - 1)
