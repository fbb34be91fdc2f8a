"""Attribution of a step at a merge to the commits of the merged branch, to the merge itself, or to both."""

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
    """Return the step at a merge, or None if the steps `within` its branches account for it.

    `is_settled` means that the branches were measured from end to end, with no unconfirmed step. The merge
    commit itself is named as the cause only if `is_settled` is true and the change is large. A small change
    could be hidden in a branch's comparison whose verdict was "same".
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
    """Return whether the merge changed the time more than its branch did, both as a ratio and in seconds.

    The ratio alone could mislead. If the main branch changed speed before the merge, the same added cost
    gives one ratio on the branch and another at the merge.
    """
    assert merge.estimate
    remainder = merge.estimate.times(net.inverse())
    further = (remainder.ratio > 1) == (merge.estimate.ratio > 1) and remainder.clears(
        max(_MIN_REMAINDER, threshold)
    )
    return further and abs(_amount(merge)) > _UNPAIRED_FACTOR * abs(sum(map(_amount, within)))


def _amount(step: Step) -> float:
    return (step.new_value or 0) - (step.old_value or 0)
