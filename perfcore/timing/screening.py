"""Screening: a quick check that avoids timing the cases that use none of the changed code.

Each case is first timed briefly on both sides, with the changed code instrumented to report
when it runs. If the case uses none of that code and the times show no difference, the verdict
is `same`. All other cases are timed in full, without instrumentation.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from perfcore.results.cases import UNREACHED, CaseResult
from perfcore.results.metrics import TRACK
from perfcore.stats.stopping import Goal
from perfcore.support.progress import detail
from perfcore.timing.judging import known_result
from perfcore.timing.plans import Changes, PlannedComparison, Target
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import WorkerPool
from perfcore.timing.sampling import Groups, Results, measure
from perfcore.timing.short_pairs import MOST_PAIRS, as_unreached

_Result = tuple[PlannedComparison, CaseResult]

# Cases make extra calls, since only some calls may reach the change. They share this many seconds for that,
# but each case gets at least the minimum.
_TOTAL_WATCH = 8
_LEAST_WATCH = 0.4


def measure_reached(
    groups: Groups, policy: SamplingPolicy, pool: WorkerPool | None = None
) -> Iterator[Results]:
    """Yield results as `sampling.measure` does, but skip timing the cases that use no changed code.

    Cases are skipped only if `policy.skips_unreached` is set and `policy.plain` is not.
    """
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
    """Yield each comparison that needs no timing, because its case runs no changed code.

    Each is yielded with its result, as soon as it is found.
    """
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
            # A tracked value may depend on anything in the project, even on comments.
            if result.metric != TRACK.name:
                yield each, as_unreached(result)


def _screened(
    planned: Sequence[PlannedComparison], changes: Changes, policy: SamplingPolicy
) -> Iterator[_Result]:
    """Yield each comparison whose case uses none of the changed code, together with its result.

    To find them, each case is run briefly with the changed code instrumented to report any use. All
    the comparisons must have the same two sides.
    """
    assert changes.launchers
    marked = {}
    for each in planned:
        old, new = map(Target, changes.launchers, (each.old.case, each.new.case))
        marked[PlannedComparison(each.name, old, new)] = each
    watch = max(_LEAST_WATCH, _TOTAL_WATCH / len(marked))
    brief = replace(policy, budget=0, assured_pairs=MOST_PAIRS, goal=Goal(), store=None, screens_for=watch)
    waiting = list(marked)
    for results in measure([list(marked)], brief):
        for each in waiting:
            result = results[each]
            if result.basis == UNREACHED:
                yield marked[each], result
            elif result.final:
                detail(f"{each.name} is timed, since {result.reason}.")
        waiting = [each for each in waiting if not results[each].final]
