"""Timing only the cases that the change reaches.

Each case first gets one short pair, on sides whose changed code is marked. A case that uses none of it, and
whose pair shows no difference, is the same on both sides. All others are timed in full, without marks.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean

from perfcore.results.cases import UNREACHED, CaseResult
from perfcore.results.metrics import SIZE, TRACK
from perfcore.stats.estimates import Estimate
from perfcore.stats.stopping import Goal
from perfcore.stats.verdicts import SAME_WITHIN
from perfcore.support.progress import detail
from perfcore.timing.first_calls import LEAST_SECONDS_APART
from perfcore.timing.plans import Changes, PlannedComparison, Target
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import WorkerPool
from perfcore.timing.sampling import Groups, Results, measure
from perfcore.timing.summary import known_result
from perfcore.timing.warnings import DIFFERENT_VALUES

_Result = tuple[PlannedComparison, CaseResult]

# One pair may differ by luck, so a case gets up to this many before it is timed in full.
_MOST_PAIRS = 6
# The seconds for which all cases together go on making calls, in case only a few of those reach the change;
# and the least for any one case.
_WATCH_IN_ALL = 8
_LEAST_WATCH = 0.4


def measure_reached(
    groups: Groups, policy: SamplingPolicy, pool: WorkerPool | None = None
) -> Iterator[Results]:
    """Yield what `sampling.measure` does, but leave out the unreached cases if the policy allows that."""
    results = {each: known_result(each, policy.metric) for group in groups for each in group}
    unreached: Results = {}
    if policy.skips_unreached and not policy.plain:
        yield results
        for each, result in unreached_among([each for each in results if not results[each].final], policy):
            unreached[each] = result
            yield results | unreached
    others = [[each for each in group if each not in unreached] for group in groups]
    for timed in measure(others, policy, pool):
        yield results | unreached | timed


def unreached_among(planned: Sequence[PlannedComparison], policy: SamplingPolicy) -> Iterator[_Result]:
    """Yield the comparisons that need no timing, with their results, as they are found."""
    by_changes = defaultdict(list)
    for each in planned:
        if each.changes and each.old.case.spec == each.new.case.spec and (changes := each.changes()):
            by_changes[changes].append(each)
    for changes, own in by_changes.items():
        if changes.launchers:
            yield from _screened(own, changes, policy)
            continue
        for each in own:
            result = known_result(each, policy.metric)
            # A tracked value may be of anything in the project, even of its comments.
            if result.metric != TRACK.name:
                yield each, _as_unreached(result)


def _screened(
    planned: Sequence[PlannedComparison], changes: Changes, policy: SamplingPolicy
) -> Iterator[_Result]:
    """Yield the unreached comparisons among some that have the same two sides."""
    assert changes.launchers
    marked = {}
    for each in planned:
        old, new = map(Target, changes.launchers, (each.old.case, each.new.case))
        marked[PlannedComparison(each.name, old, new)] = each
    watch = max(_LEAST_WATCH, _WATCH_IN_ALL / len(marked))
    brief = replace(policy, budget=0, assured_pairs=1, goal=Goal(), store=None, screens_for=watch)
    ratios = defaultdict(list)
    doubtful = list(marked)
    for _ in range(_MOST_PAIRS):
        waiting, doubtful = doubtful, []
        for each, result in _one_pair_of_each(waiting, brief):
            if reason := _reason_to_time(result):
                detail(f"{each.name} is timed, since {reason}.")
                continue
            ratios[each].append(result.ratio or 1)
            if _agree_on_a_change(ratios[each]) or result.first_call_result:
                doubtful.append(each)
            else:
                ratio = geometric_mean(ratios[each])
                yield marked[each], _as_unreached(_with_ratio(result, ratio, len(ratios[each])))
        brief = replace(brief, screens_for=0)
    for each in doubtful:
        detail(f"{each.name} is timed, since its short pairs differ, though it uses nothing that changed.")


def _one_pair_of_each(planned: Sequence[PlannedComparison], brief: SamplingPolicy) -> Iterator[_Result]:
    """Yield each result as soon as it has its pair or is final, and at last those that have neither."""
    waiting = list(planned)
    results: Results = {}
    for results in measure([planned], brief) if planned else ():
        yield from ((each, results[each]) for each in waiting if _is_done(results[each]))
        waiting = [each for each in waiting if not _is_done(results[each])]
    yield from ((each, results[each]) for each in waiting)


def _is_done(result: CaseResult) -> bool:
    """Whether its first calls differ is worked out only at the end, so a case that may have such waits."""
    apart = abs((result.new_first_call or 0) - (result.old_first_call or 0))
    return result.final or bool(result.pairs and result.estimate and apart <= LEAST_SECONDS_APART)


def _reason_to_time(result: CaseResult) -> str | None:
    if not result.pairs or result.side or result.new_value is None:
        return result.reason
    is_count = result.metric in (TRACK.name, SIZE.name) or not result.estimate
    if is_count and not math.isclose(result.old_value or 0, result.new_value):
        return "its values differ"
    return next((each for each in result.warnings if DIFFERENT_VALUES in each), None)


def _agree_on_a_change(ratios: Sequence[float]) -> bool:
    is_large = abs(math.log(geometric_mean(ratios))) > math.log(1 + SAME_WITHIN)
    return is_large and (min(ratios) > 1 or max(ratios) < 1)


def _with_ratio(result: CaseResult, ratio: float, pairs: int) -> CaseResult:
    if not (result.estimate and result.old_value):
        return result
    return replace(result, estimate=Estimate(ratio), new_value=result.old_value * ratio, pairs=pairs)


def _as_unreached(result: CaseResult) -> CaseResult:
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
