"""Decides when to stop measuring a comparison, and what to tell the user if it stops without a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from perfcore.results.cases import CaseResult
from perfcore.stats import stopping, verdicts
from perfcore.stats.estimates import Estimate
from perfcore.stats.intervals import FEWEST_PAIRS, pairs_for_small_changes
from perfcore.support.units import counted
from perfcore.timing import first_calls, short_pairs
from perfcore.timing.cores import Cores
from perfcore.timing.judging import Judge, is_builtin
from perfcore.timing.plans import PlannedComparison
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.tallies import Tally, statistics_of
from perfcore.timing.warnings import (
    leftover_file_reason,
    missing_file_problem,
    same_code_problem,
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
class Ending:
    """The rules for ending a comparison. They are applied to its samples (a `Tally`) after every pair."""

    policy: SamplingPolicy
    cores: Cores

    @property
    def judge(self) -> Judge:
        return Judge(self.policy, self.cores)

    def so_far(self, tally: Tally) -> CaseResult:
        """Return a comparison's result from the samples so far, marked as final if sampling should stop.

        The verdict is valid even if the result is not final.
        """
        problem = same_code_problem(tally)
        fault = (problem, "new") if problem else missing_file_problem(tally)
        if fault:
            return CaseResult.of_problem(tally.comparison.name, *fault).in_metric(self.judge.metric(tally))
        if tally.starved_seconds and (settled := self._when_starved(tally)):
            return settled
        if not tally.samples:
            return replace(self.judge.starved(tally), final=False)
        result = self.judge.result(tally)
        if reason := leftover_file_reason(tally):
            return CaseResult(name=result.name, verdict="inconclusive", reason=reason, pairs=result.pairs)
        if self.policy.is_screening:
            return short_pairs.judged(self.judge.completed(result, tally), tally)
        if not tally.has_ratio:
            return self.judge.with_code(result, tally) if result.final else result
        assert result.estimate
        if self._meets_goal(result.estimate):
            whole = self.judge.completed(result, tally)
            return replace(whole, final=not self._is_worth_refining(whole, tally))
        if self._is_unaffordable(tally, result.estimate):
            return self._given_up(self.judge.completed(result, tally), tally)
        if result.verdict == "inconclusive":
            result = replace(result, reason=f"stopped after {counted(result.pairs, 'pair')}")
        return replace(result, final=False)

    def at_the_end(self, tallies: Sequence[Tally], spending: Spending) -> dict[PlannedComparison, CaseResult]:
        """Return the final results of the comparisons that are unfinished when measuring stops.

        An inconclusive result includes the reason, and a time budget that would probably be enough to
        reach a verdict.
        """
        results = {tally: self.of_case(tally).judge.current_result(tally) for tally in tallies}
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

    def of_case(self, tally: Tally) -> "Ending":
        """Return a copy that uses this case's threshold for reporting a slowdown or speedup."""
        return replace(self, policy=self.policy.for_case(tally.comparison.name))

    def _meets_goal(self, estimate: Estimate) -> bool:
        return self.policy.goal.is_met(estimate, self.policy.threshold)

    def _is_worth_refining(self, result: CaseResult, tally: Tally) -> bool:
        """Return whether to keep sampling a case even though its stopping rule is satisfied.

        More samples may narrow a wide confidence interval. They may also give a verdict on the time of
        the case's first call, or of a part of a program, such as its imports.
        """
        first = result.first_call_result
        if first and first.verdict == "inconclusive" and not is_builtin(tally):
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
        result = self.judge.starved(tally)
        estimate = statistics_of(tally.starved).estimate(verdicts.risk_of_case(tally.cases))
        old, new = (
            tally.knowledge.behaviours.get(each, tally.knowledge.behaviour).width
            for each in tally.comparison.targets
        )
        # If only the new side is parallel, it could be this many times faster with all of its cores.
        possible_speedup = min(new, self.judge.cores_of(tally)) if old == 1 else 1
        is_slower = verdicts.verdict_of(estimate, self.policy.threshold) == "slower"
        if is_slower and estimate.above(possible_speedup * _SLOWER_ON_ANY_CORES):
            warnings = [*result.warnings, f"{result.reason}, so on an idle machine the ratio may differ."]
            return replace(result, verdict="slower", estimate=estimate, reason=None, warnings=warnings)
        if tally.starved_seconds < min(_PATIENCE_SECONDS, self.policy.budget):
            return None
        if not tally.samples:
            return result
        # The pairs that did have their cores still count.
        earlier = self.judge.completed(self.judge.result(tally), tally)
        return replace(earlier, reason=result.reason) if earlier.verdict == "inconclusive" else earlier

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
