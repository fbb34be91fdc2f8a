"""Computes a comparison's figures, verdict and warnings, and decides when to stop measuring it."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, geometric_mean, median

from perfcore.results.cases import CaseResult
from perfcore.results.metrics import Metric
from perfcore.stats import stopping, verdicts
from perfcore.stats.estimates import Estimate
from perfcore.stats.intervals import FEWEST_PAIRS, Statistics, pairs_for_small_changes
from perfcore.support.files import PACKAGE, home
from perfcore.support.units import counted
from perfcore.timing import first_calls, short_pairs
from perfcore.timing.behaviour import Way
from perfcore.timing.cores import Cores
from perfcore.timing.differences import judged_by_difference
from perfcore.timing.plans import SIDES, PlannedComparison, Target, skip_reason
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.samples import Sample
from perfcore.timing.tallies import Tally, statistics_of
from perfcore.timing.warnings import (
    leftover_file_reason,
    missing_file_problem,
    same_code_problem,
    warnings_for,
)

# If a pair takes this many seconds, a shortage of pairs is blamed on the case and not on the budget.
_LONG_PAIR = 2
# After a verdict, sampling continues for a few pairs, or up to this many seconds, to narrow the interval.
_SECONDS_TO_REFINE = 5
# It does not continue if a pair takes this many seconds.
_LONGEST_PAIR_TO_REFINE = 30
# Give up on a case once its pairs have lacked their cores for this many seconds in a row.
_PATIENCE_SECONDS = 12
# Losing cores to other programs cannot make one of two equally parallel sides this many times slower.
_SLOWER_ON_ANY_CORES = 1.5
# The most seconds that a case is considered worth, unless the user gives a larger budget.
_AFFORDABLE_SECONDS = 1800


def known_result(comparison: PlannedComparison, metric: Metric) -> CaseResult:
    """Return the result to report for a comparison that has not been timed yet.

    It is a provisional "inconclusive", unless the case is already known to fail or to be skipped.
    """
    name = comparison.name
    cases = [target.case for target in comparison.targets]
    metric = comparison.own_metric or metric
    for side, case in zip(SIDES, cases, strict=True):
        if case.failure:
            return CaseResult.of_problem(name, case.failure, side).in_metric(metric)
    skipped = CaseResult(name=name, verdict="skipped", reason=skip_reason(*cases)).in_metric(metric)
    if skipped.reason:
        return skipped
    return replace(skipped, verdict="inconclusive", reason="stopped before it was timed", final=False)


@dataclass(frozen=True)
class Spending:
    """The time that a run has used.

    `seconds` is the elapsed time. `work` is the time spent measuring cases, summed over all cores.
    `groups` is the number of groups of cases, each of which had its own time budget.
    """

    seconds: float
    work: float
    groups: int

    def budget_for(self, more_work: float) -> float:
        """Estimate the --budget for a rerun whose measurements take `more_work` seconds in total."""
        # Even a run that resumes from these pairs must start up, and observe every case again.
        start_up = self.seconds / 4
        sampling = more_work * self.seconds / max(self.work, self.seconds, 1e-9)
        return (start_up + sampling) / self.groups


@dataclass(frozen=True)
class Summary:
    """A builder that turns the samples collected for each comparison (a `Tally`) into its result."""

    policy: SamplingPolicy
    cores: Cores

    def so_far(self, tally: Tally) -> CaseResult:
        """Return a comparison's result from the samples so far, marked as final if sampling should stop.

        The verdict is valid even if the result is not final.
        """
        problem = same_code_problem(tally)
        fault = (problem, "new") if problem else missing_file_problem(tally)
        if fault:
            return CaseResult.of_problem(tally.comparison.name, *fault).in_metric(self._metric(tally))
        if tally.starved_seconds and (settled := self._when_starved(tally)):
            return settled
        if not tally.samples:
            return replace(self._starved(tally), final=False)
        result = self._result(tally)
        if reason := leftover_file_reason(tally):
            return CaseResult(name=result.name, verdict="inconclusive", reason=reason, pairs=result.pairs)
        if self.policy.is_screening:
            return short_pairs.judged(self._completed(result, tally), tally)
        if not tally.has_ratio:
            return self._with_code(result, tally) if result.final else result
        assert result.estimate
        if self._meets_goal(result.estimate):
            whole = self._completed(result, tally)
            return replace(whole, final=not self._is_worth_refining(whole, tally))
        if self._is_unaffordable(tally, result.estimate):
            return self._given_up(self._completed(result, tally), tally)
        if result.verdict == "inconclusive":
            result = replace(result, reason=f"stopped after {counted(result.pairs, 'pair')}")
        return replace(result, final=False)

    def at_the_end(self, tallies: Sequence[Tally], spending: Spending) -> dict[PlannedComparison, CaseResult]:
        """Return the final results of the comparisons that are unfinished when measuring stops.

        An inconclusive result includes the reason, and a time budget that would probably be enough to
        reach a verdict.
        """
        results = {tally: self.of_case(tally)._current_result(tally) for tally in tallies}
        usual = max((tally.seconds_per_pair for tally in tallies), default=0) or spending.seconds
        work = {
            tally: self.of_case(tally)._pairs_lacking(tally) * (tally.seconds_per_pair or usual)
            for tally, result in results.items()
            if result.verdict == "inconclusive" and not result.lacked_cores
        }
        if not work:
            return {tally.comparison: result for tally, result in results.items()}
        affordable = {
            tally: each for tally, each in work.items() if spending.budget_for(each) <= _AFFORDABLE_SECONDS
        }
        # The cases share one budget, so suggest a budget that would settle them all.
        budget = min(spending.budget_for(sum(affordable.values())), _AFFORDABLE_SECONDS)
        budget = float(f"{max(budget, 1.5 * self.policy.budget):.2g}")
        for tally in work:
            result = results[tally]
            if tally in affordable or not tally.has_ratio:
                reason = result.reason or self._why_inconclusive(tally)
                results[tally] = replace(result, reason=reason, budget_needed=budget)
            else:
                results[tally] = self._given_up(result, tally)
        return {tally.comparison: result for tally, result in results.items()}

    def warnings_of(self, tally: Tally) -> list[str]:
        if tally.stored_warnings is not None:
            return tally.stored_warnings
        return list(warnings_for(tally, self._metric(tally)))

    def of_case(self, tally: Tally) -> "Summary":
        """Return a copy that uses this case's threshold for reporting a slowdown or speedup."""
        return replace(self, policy=self.policy.for_case(tally.comparison.name))

    def _current_result(self, tally: Tally) -> CaseResult:
        return self._completed(self._result(tally), tally) if tally.samples else self._untimed(tally)

    def _metric(self, tally: Tally) -> Metric:
        return tally.comparison.own_metric or self.policy.metric

    def _meets_goal(self, estimate: Estimate) -> bool:
        return self.policy.goal.is_met(estimate, self.policy.threshold)

    def _is_worth_refining(self, result: CaseResult, tally: Tally) -> bool:
        """Return whether to keep sampling a case even though its stopping rule is satisfied.

        More samples may narrow a wide confidence interval. They may also give a verdict on the time of
        the case's first call, or of a part of a program, such as its imports.
        """
        first = result.first_call_result
        if first and first.verdict == "inconclusive" and not _is_builtin(tally):
            return result.pairs < first_calls.MOST_PAIRS
        is_affordable = tally.seconds_per_pair < _LONGEST_PAIR_TO_REFINE
        if is_affordable and _parts_lack_pairs(result, tally):
            return True
        assert result.estimate
        if result.verdict == "same" or stopping.is_narrow(result.estimate, self.policy.threshold):
            return False
        enough = pairs_for_small_changes(verdicts.risk_of_case(tally.cases)) + 1
        is_brief = result.pairs < enough or result.pairs * tally.seconds_per_pair < _SECONDS_TO_REFINE
        return is_brief and is_affordable

    def _is_unaffordable(self, tally: Tally, estimate: Estimate) -> bool:
        """Return whether to give up on a comparison, because useful progress would take too long.

        Progress means becoming precise enough to stop measuring, or ruling out a large slowdown that is
        still within the confidence interval of `estimate`. The time needed is forecast optimistically.
        """
        if len(tally.samples) < stopping.USUAL_PAIRS:
            return False
        threshold = self.policy.threshold
        has_large_doubt = not verdicts.rules_out_a_large_slowdown(estimate, threshold)

        def is_progress(later: Estimate) -> bool:
            rules_it_out = verdicts.rules_out_a_large_slowdown(later, threshold)
            return self._meets_goal(later) or (has_large_doubt and rules_it_out)

        risk = verdicts.risk_of_case(tally.cases)
        needed = stopping.pairs_needed(tally.statistics(), risk, is_progress, hopeful=True)
        return (needed - len(tally.samples)) * tally.seconds_per_pair > max(
            _AFFORDABLE_SECONDS, self.policy.budget
        )

    def _given_up(self, result: CaseResult, tally: Tally) -> CaseResult:
        if result.verdict != "inconclusive":
            return result
        return replace(
            result, reason=f"{self._why_inconclusive(tally)}, and no affordable budget would settle it"
        )

    def _when_starved(self, tally: Tally) -> CaseResult | None:
        """Decide whether to stop sampling a parallel case because other programs keep taking its cores.

        Return the case's final result to stop, or None to continue.
        """
        # A budget of 0 asks for only one rough measurement.
        if len(tally.starved) < (FEWEST_PAIRS if self.policy.budget else 1):
            return None
        result = self._starved(tally)
        estimate = statistics_of(tally.starved).estimate(verdicts.risk_of_case(tally.cases))
        old, new = (
            tally.knowledge.behaviours.get(each, tally.knowledge.behaviour).width
            for each in tally.comparison.targets
        )
        # If only the new side is parallel, it could be this many times faster with all of its cores.
        possible_speedup = min(new, self._cores_of(tally)) if old == 1 else 1
        is_slower = verdicts.verdict_of(estimate, self.policy.threshold) == "slower"
        if is_slower and estimate.above(possible_speedup * _SLOWER_ON_ANY_CORES):
            warnings = [*result.warnings, f"{result.reason}, so on an idle machine the ratio may differ."]
            return replace(result, verdict="slower", estimate=estimate, reason=None, warnings=warnings)
        if tally.starved_seconds < min(_PATIENCE_SECONDS, self.policy.budget):
            return None
        if not tally.samples:
            return result
        # The pairs that did have their cores still count.
        earlier = self._completed(self._result(tally), tally)
        return replace(earlier, reason=result.reason) if earlier.verdict == "inconclusive" else earlier

    def _starved(self, tally: Tally) -> CaseResult:
        """Return a rough result for a case that got too few cores because other programs used them.

        The result is computed from the measurements that were short of cores. It has a time ratio, but
        no confidence interval.
        """
        old, new = (geometric_mean(sample.values[k].value for sample in tally.starved) for k in (0, 1))
        lacking = fmean(sample.cores_lacking for sample in tally.starved)
        needed = counted(min(tally.knowledge.behaviour.width, self._cores_of(tally)), "core")
        result = replace(
            known_result(tally.comparison, self.policy.metric),
            estimate=Estimate(new / old),
            old_value=old,
            new_value=new,
            pairs=len(tally.starved),
            reason=f"it needs {needed}, and other programs took {lacking:.1f}",
            warnings=self.warnings_of(tally),
            lacked_cores=True,
            final=True,
        )
        return self._with_code(result, tally)

    def _cores_of(self, tally: Tally) -> int:
        if tally.way is Way.ONE_CORE and self.cores.can_pin:
            return 1
        return min(tally.comparison.threads, math.ceil(self.cores.quota))

    def _untimed(self, tally: Tally) -> CaseResult:
        if tally.starved:
            return self._starved(tally)
        result = known_result(tally.comparison, self.policy.metric)
        return replace(result, reason="the budget ran out before it was timed", final=True)

    def _result(self, tally: Tally) -> CaseResult:
        metric = self._metric(tally)
        if not tally.has_ratio:
            return judged_by_difference(known_result(tally.comparison, metric), tally, self.policy.threshold)
        samples = tally.samples
        olds = [sample.values[0].value for sample in samples]
        old_first, new_first = (median(sample.builds[k].first_call for sample in samples) for k in (0, 1))
        risk = verdicts.risk_of_case(tally.cases)
        return replace(
            self._judged(tally.comparison.name, tally.statistics(), olds, risk).in_metric(metric),
            old_first_call=old_first,
            new_first_call=new_first,
            watched_calls=max(sample.calls for sample in filter(None, [tally.first, *samples])) or None,
            warnings=self.warnings_of(tally),
        )

    def _completed(self, result: CaseResult, tally: Tally) -> CaseResult:
        """Return `result` with the details that are computed only when sampling may be about to stop.

        The details are the code that each side loaded, any extra values that the case reports, and secondary
        results. A secondary result is for the case's first call, or for a part of a program, such as its
        imports.
        """
        result = replace(self._with_code(result, tally), figures=self._figures(tally))
        if result.watched_calls:
            return self._with_first_calls(result, tally)
        return self._with_parts(result, tally)

    def _with_code(self, result: CaseResult, tally: Tally) -> CaseResult:
        codes = tally.first.code if tally.first else ()
        loaded = zip(tally.comparison.targets, codes, strict=False)
        sources = (file for target, code in loaded for file in _editable_files(target, code.own_files))
        result = replace(result, cores=self._cores_of(tally), plain=tally.way is Way.PLAIN)
        result = replace(result, may_alternate=tally.knowledge.may_alternate)
        return replace(result, sources=frozenset(sources), loaded=tuple(codes), exact=tally.is_exact)

    def _figures(self, tally: Tally) -> dict[str, CaseResult]:
        """Return a result for each extra value that the case reports besides its time.

        A value gets a new/old ratio if it was read in every measurement and was always positive.
        Otherwise its result holds only the old and new readings from the first measurement.
        """
        olds, news = tally.first.figures if tally.first and tally.first.figures else ({}, {})
        found = {}
        asked = tally.comparison.new.case.figures
        for name, value in news.items():
            readings = [each.get(name, math.nan) for sample in tally.samples for each in sample.figures]
            if asked and name in asked[1].benchmarks and all(each > 0 for each in readings):
                found[name] = self._row(tally, name, _figure(name), verdicts.risk_of_case(1))
            else:
                found[name] = CaseResult(name=name, verdict=None, old_value=olds.get(name), new_value=value)
        return found

    def _with_first_calls(self, result: CaseResult, tally: Tally) -> CaseResult:
        calls = first_calls.FirstCalls(tally, result)
        judged = None
        if calls.seem_to_differ():
            risk = verdicts.risk_of_further_row(tally.cases)
            judged = self._row(tally, "first call", first_calls.seconds_of, risk)
        found = judged if judged and judged.verdict in ("slower", "faster") else None
        # A built-in workload is known to do the same work in every call, once it has compiled.
        warning = None if _is_builtin(tally) else calls.warning(found)
        warnings = list(result.warnings)
        if warning:
            warnings.append(warning)
        return replace(result, first_call_result=judged, warnings=warnings)

    def _with_parts(self, result: CaseResult, tally: Tally) -> CaseResult:
        values = [each for sample in tally.samples for each in sample.values]
        # A part counts only if every run reported it.
        parts = [part for part in values[0].parts if all(each.parts.get(part, 0) > 0 for each in values)]
        risk = verdicts.risk_of_further_row(tally.cases, len(parts) or 1)
        return replace(result, part_results=[self._row(tally, part, _part(part), risk) for part in parts])

    def _row(
        self, tally: Tally, name: str, reading: Callable[[Sample, int], float], risk: float
    ) -> CaseResult:
        """Compare the sides on a quantity other than the case's main metric, and return the result.

        `reading(sample, side)` extracts that quantity. `side` is 0 for the old side and 1 for the new.
        """
        olds = [reading(sample, 0) for sample in tally.samples]
        return self._judged(name, tally.statistics_of(reading), olds, risk)

    def _judged(self, name: str, found: Statistics, olds: Sequence[float], risk: float) -> CaseResult:
        threshold = self.policy.threshold
        estimate = found.estimate(risk)
        verdict = verdicts.verdict_of(estimate, threshold)
        old = geometric_mean(olds)
        return CaseResult(
            name=name,
            verdict=verdict,
            estimate=estimate,
            metric=self.policy.metric.name,
            old_value=old,
            new_value=old * estimate.ratio,
            pairs=found.count,
            detectable=verdicts.smallest_visible(estimate, threshold) if verdict == "inconclusive" else None,
        )

    def _pairs_lacking(self, tally: Tally) -> int:
        pairs = len(tally.samples)
        if not tally.has_ratio or pairs < FEWEST_PAIRS:
            # The case's variance is still unknown.
            return max(1, 2 * stopping.USUAL_PAIRS - pairs)
        needed = stopping.pairs_needed(
            tally.statistics(), verdicts.risk_of_case(tally.cases), self._meets_goal
        )
        return max(needed, stopping.USUAL_PAIRS) - pairs

    def _why_inconclusive(self, tally: Tally) -> str:
        """Return the main reason why a comparison has no verdict."""
        samples = tally.samples
        pairs = counted(len(samples), "pair")
        are_few = len(samples) < stopping.LEAST_USEFUL_PAIRS
        if are_few and tally.starting > 0.6 * tally.spent:
            return f"it is slow to start, and got only {pairs}"
        if are_few and tally.seconds_per_pair < _LONG_PAIR:
            return f"the budget had room for only {pairs}"
        if fmean(sample.disturbed for sample in samples) >= 0.5 or len(tally.starved) > len(samples):
            return "the machine is busy"
        found = tally.statistics()
        if found.disagreement:
            return "its ratio differs from one run of perfcore to the next"
        if fmean(sample.variance or 0 for sample in samples) > tally.variance_between_pairs():
            return "it varies from call to call"
        return f"it takes long, and got only {pairs}" if are_few else "it varies from one process to the next"


def _parts_lack_pairs(result: CaseResult, tally: Tally) -> bool:
    """Return whether a part of a program, such as its imports, needs more runs to get a verdict.

    This is true if a part is inconclusive, and there are still too few pairs of old and new runs
    to detect a small change in it. A part is judged at a higher confidence level than the whole
    program, so it needs a pair or two more.
    """
    if all(part.verdict != "inconclusive" for part in result.part_results):
        return False
    risk = verdicts.risk_of_further_row(tally.cases, len(result.part_results))
    return result.pairs < pairs_for_small_changes(risk)


def _figure(name: str) -> Callable[[Sample, int], float]:
    return lambda sample, side: sample.figures[side][name]


def _part(name: str) -> Callable[[Sample, int], float]:
    return lambda sample, side: sample.values[side].parts[name]


def _editable_files(target: Target, loaded: Iterable[str]) -> set[str]:
    """Return the `loaded` files that the user may edit.

    Files in perfcore's cache folder are left out, and so is the code of perfcore's worker.
    """
    ours = tuple(f"{folder}{os.sep}" for folder in (home(), target.launcher.package))
    return {
        file for file in loaded if file.startswith(f"{PACKAGE / 'workloads'}") or not file.startswith(ours)
    }


def _is_builtin(tally: Tally) -> bool:
    return bool(tally.comparison.old.case.task)
