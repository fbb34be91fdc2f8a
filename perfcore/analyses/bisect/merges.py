"""Deciding what caused a change in speed that appears at a merge commit.

The cause may be commits of the merged branch, the merge commit itself, or both.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from perfcore.analyses.bisect.steps import Step
from perfcore.stats.estimates import Estimate
from perfcore.stats.verdicts import SAME_WITHIN

# A remainder that the branch's steps leave unexplained must exceed this, since it combines several errors.
_MIN_REMAINDER = 0.1
# Times from different comparisons are not paired, so they have to differ by this factor.
_UNPAIRED_FACTOR = 1.5


def merge_step(merge: Step, within: Sequence[Step], is_settled: bool, threshold: float) -> Step | None:
    """Return the change in speed to report at a merge commit, or None if its branches explain it.

    `merge` is the change measured at the merge commit. `within` holds the changes found inside the
    merged branches. `is_settled` means that those branches were measured from end to end, and that
    every change in them was confirmed.

    The merge commit itself is named as the cause only if `is_settled` is true and the change is
    large. A small change might instead come from a branch commit whose effect went undetected.
    """
    assert merge.estimate
    estimates = [each.estimate for each in within if each.estimate]
    net = reduce(Estimate.times, estimates, Estimate(1, 1, 1))
    sign = math.copysign(1, math.log(merge.estimate.ratio))
    same_direction = sign * math.log(net.ratio) > math.log1p(threshold) and (net.clears() or not net.high)
    if same_direction and not _leaves_remainder(merge, within, net, threshold):
        return None
    itself = is_settled and not merge.gone_round and merge.estimate.clears(max(SAME_WITHIN, threshold))
    return replace(merge, is_merge=True, merge_itself=itself)


def _leaves_remainder(merge: Step, within: Sequence[Step], net: Estimate, threshold: float) -> bool:
    """Return whether a merge changed the time by more than the merged branch's commits explain.

    The merge's change must be larger both as a ratio and in seconds. Ratios alone could mislead:
    the same added cost gives a larger ratio at the merge if the main branch has become faster.
    """
    assert merge.estimate
    remainder = merge.estimate.times(net.inverse())
    further = (remainder.ratio > 1) == (merge.estimate.ratio > 1) and remainder.clears(
        max(_MIN_REMAINDER, threshold)
    )
    return further and abs(_amount(merge)) > _UNPAIRED_FACTOR * abs(sum(map(_amount, within)))


def _amount(step: Step) -> float:
    return (step.new_value or 0) - (step.old_value or 0)
