"""From a comparison's samples to its result: the figures, the verdict and any warning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, geometric_mean, median

from perfcore.results.cases import CaseResult
from perfcore.results.metrics import Metric
from perfcore.stats import verdicts
from perfcore.stats.estimates import Estimate
from perfcore.stats.levels import Posterior
from perfcore.support.units import counted
from perfcore.timing import first_calls
from perfcore.timing.conduct import Way
from perfcore.timing.cores import Cores
from perfcore.timing.differences import judged_by_difference
from perfcore.timing.plans import SIDES, PlannedComparison, skip_reason
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.sources import editable_files
from perfcore.timing.tallies import RatioModels, Tally
from perfcore.timing.warnings import carried_over, lacking_code, warnings_for, wrong_code

# From this many seconds, a pair's own length is what keeps their number down.
_LONG_PAIR = 2
# A case is given up once this many seconds of its pairs in a row have lacked their cores.
_PATIENCE_SECONDS = 12
# Losing cores to other programs does not make one of two equally parallel sides this much slower.
_SLOWER_ON_ANY_CORES = 1.5
# A row of first calls, or of a part, sets the exit status too. It gets a fifth of the risk of its case's row.
_EXTRA_ROW = 5


def known_result(comparison: PlannedComparison, metric: Metric) -> CaseResult:
    """The result before anything is measured. It is final if a side is known to fail or to skip the case."""
    name, cases = comparison.name, [target.case for target in comparison.targets]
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
    """A run's `seconds`, the `work` that its pairs did on all cores, and the `groups` that each had a budget.

    If it `resumes`, the same command goes on from its samples.
    """

    seconds: float
    work: float
    groups: int
    resumes: bool

    def budget_for(self, more_work: float) -> float:
        # Even a run that resumes has to start, and to give every case one pair.
        again = self.seconds / 4 if self.resumes else self.seconds
        return (again + more_work * self.seconds / max(self.work, self.seconds, 1e-9)) / self.groups


@dataclass(frozen=True)
class Summary:
    """Makes the results of one run."""

    policy: SamplingPolicy
    models: RatioModels
    cores: Cores

    def so_far(self, tally: Tally) -> CaseResult:
        """The result after a pair. It is final if the verdict is settled."""
        problem = wrong_code(tally)
        if fault := (problem, "new") if problem else lacking_code(tally):
            failed = CaseResult.of_problem(tally.comparison.name, *fault)
            return failed.in_metric(tally.comparison.own_metric or self.policy.metric)
        if tally.starved_seconds and (settled := self._when_starved(tally)):
            return settled
        if not tally.samples:
            return replace(self._starved(tally), final=False)
        result, policy = self._result(tally), self.policy
        if reason := carried_over(tally):
            return CaseResult(name=result.name, verdict="inconclusive", reason=reason, pairs=result.pairs)
        if not tally.has_ratio:
            return self._with_code(result, tally) if result.final else result
        assert result.estimate
        estimate, verdict = result.estimate, result.verdict or "inconclusive"
        precise = policy.margin is None or verdicts.is_precise(estimate, result.pairs, policy.margin)
        if precise and not policy.needs_verdict:
            return self._completed(result, tally)
        if precise and verdicts.settled(estimate, verdict, policy.threshold, policy.clear, policy.rough):
            whole = self._completed(result, tally)
            first = whole.first_call_result
            enough = result.pairs >= first_calls.MOST_PAIRS or _is_builtin(tally)
            if enough or not first or first.verdict != "inconclusive":
                return whole
        # Only an interruption shows this, and the user chose its moment, so it has no verdict.
        reason = f"stopped after {counted(result.pairs, 'pair')}"
        return replace(result, verdict="inconclusive", reason=reason, final=False)

    def at_the_end(self, tallies: Sequence[Tally], spending: Spending) -> dict[PlannedComparison, CaseResult]:
        """The results of those still open. One without a verdict says why, and what would give one."""
        results = {t: self._completed(self._result(t), t) if t.samples else self._untimed(t) for t in tallies}
        doubtful = [
            t for t in tallies if results[t].verdict == "inconclusive" and not results[t].lacked_cores
        ]
        usual = max((tally.seconds_a_pair for tally in tallies), default=0) or spending.seconds
        work = sum(self._pairs_lacking(tally) * (tally.seconds_a_pair or usual) for tally in doubtful)
        for tally in doubtful:
            # They share the budget, so it takes one that would settle them all.
            budget = float(f"{max(spending.budget_for(work), 1.5 * self.policy.budget):.2g}")
            reason = results[tally].reason or self._why_open(tally)
            results[tally] = replace(results[tally], reason=reason, budget_needed=budget)
        return {tally.comparison: result for tally, result in results.items()}

    def _when_starved(self, tally: Tally) -> CaseResult | None:
        """Return the final result of a case whose latest pairs lacked their cores, or nothing to go on."""
        # Without a budget, one rough look is all that was asked for.
        if len(tally.starved) < (verdicts.FEWEST_PAIRS if self.policy.budget else 1):
            return None
        result = self._starved(tally)
        olds = [sample.values[0].value for sample in tally.starved]
        judged = self._judged(result.name, self.models.of_starved(tally), olds, tally.cases)
        widths = {
            tally.pace.conducts.get(target, tally.pace.conduct).width > 1
            for target in tally.comparison.targets
        }
        is_clear = judged.estimate and judged.estimate.above(_SLOWER_ON_ANY_CORES)
        if is_clear and judged.verdict == "slower" and len(widths) == 1:
            warning = f"{result.reason}, so on an idle machine the ratio may be another."
            return replace(
                result,
                verdict="slower",
                estimate=judged.estimate,
                reason=None,
                warnings=[*result.warnings, warning],
            )
        if tally.starved_seconds < min(_PATIENCE_SECONDS, self.policy.budget):
            return None
        return (
            replace(self._result(tally), verdict="inconclusive", reason=result.reason)
            if tally.samples
            else result
        )

    def _starved(self, tally: Tally) -> CaseResult:
        """Return the result of pairs that lacked their cores. It has a ratio, but no interval would hold."""
        metric = tally.comparison.own_metric or self.policy.metric
        old, new = (geometric_mean(sample.values[k].value for sample in tally.starved) for k in (0, 1))
        lacking = fmean(sample.cores_lacking for sample in tally.starved)
        needed = counted(min(tally.pace.conduct.width, self._cores_of(tally)), "core")
        result = replace(
            known_result(tally.comparison, metric),
            estimate=Estimate(new / old),
            old_value=old,
            new_value=new,
            pairs=len(tally.starved),
            reason=f"it needs {needed}, and other programs took {lacking:.1f}",
            warnings=list(warnings_for(tally, metric)),
            lacked_cores=True,
            final=True,
        )
        return self._with_code(result, tally)

    def _cores_of(self, tally: Tally) -> int:
        if tally.pace.way is Way.ONE_CORE and self.cores.can_pin:
            return 1
        return min(tally.comparison.threads, math.ceil(self.cores.quota))

    def _untimed(self, tally: Tally) -> CaseResult:
        if tally.starved:
            return self._starved(tally)
        result = known_result(tally.comparison, self.policy.metric)
        return replace(result, reason="the budget ran out before it was timed", final=True)

    def _result(self, tally: Tally) -> CaseResult:
        metric = tally.comparison.own_metric or self.policy.metric
        if not tally.has_ratio:
            return judged_by_difference(known_result(tally.comparison, metric), tally, self.policy.threshold)
        samples, olds = tally.samples, [sample.values[0].value for sample in tally.samples]
        old_first, new_first = (median(sample.builds[k].first_call for sample in samples) for k in (0, 1))
        result = self._judged(tally.comparison.name, self.models.posterior(tally), olds, tally.cases)
        return replace(
            result.in_metric(metric),
            old_first_call=old_first,
            new_first_call=new_first,
            watched_calls=max(sample.calls for sample in filter(None, [tally.first, *samples])) or None,
            warnings=list(warnings_for(tally, metric)),
        )

    def _completed(self, result: CaseResult, tally: Tally) -> CaseResult:
        """The result with what is worked out only once its sampling may end."""
        result = replace(self._with_code(result, tally), figures=self._figures(tally))
        if result.watched_calls:
            return self._with_first_calls(result, tally)
        return self._with_parts(result, tally)

    def _with_code(self, result: CaseResult, tally: Tally) -> CaseResult:
        codes = tally.first.code if tally.first else ()
        loaded = zip(tally.comparison.targets, codes, strict=False)
        sources = (file for target, code in loaded for file in editable_files(target, code.own_files))
        result = replace(result, cores=self._cores_of(tally), plain=tally.pace.way is Way.PLAIN)
        return replace(result, sources=frozenset(sources), loaded=tuple(codes), exact=tally.is_exact)

    def _figures(self, tally: Tally) -> dict[str, CaseResult]:
        """A figure that every pair read, and that is above 0, has a ratio. Any other is as first read."""
        olds, news = tally.first.figures if tally.first and tally.first.figures else ({}, {})
        found, asked = {}, tally.comparison.new.case.figures
        for name, value in news.items():
            readings = [each.get(name, math.nan) for sample in tally.samples for each in sample.figures]
            if asked and name in asked[1].benchmarks and all(each > 0 for each in readings):
                found[name] = self._judged(name, self.models.of_figure(tally, name), readings[::2], 1)
            else:
                found[name] = CaseResult(name=name, verdict=None, old_value=olds.get(name), new_value=value)
        return found

    def _with_first_calls(self, result: CaseResult, tally: Tally) -> CaseResult:
        calls, judged = first_calls.FirstCalls(tally, result), None
        if calls.seem_to_differ():
            judged = self._judged("first call", calls.posterior(), calls.seconds(0), _EXTRA_ROW * tally.cases)
        found = judged if judged and judged.verdict in ("slower", "faster") else None
        # A built-in workload is known to do the same work in every call, once it has compiled.
        warning = None if _is_builtin(tally) else calls.warning(found)
        return replace(
            result, first_call_result=judged, warnings=[*result.warnings, *filter(None, [warning])]
        )

    def _with_parts(self, result: CaseResult, tally: Tally) -> CaseResult:
        values = [sample.values for sample in tally.samples]
        # A part counts only if every run reported it.
        parts = [
            part for part in values[0][0].parts if all(v.parts.get(part) for pair in values for v in pair)
        ]
        cases = _EXTRA_ROW * len(parts) * tally.cases
        olds = {part: [old.parts[part] for old, _ in values] for part in parts}
        judged = [self._judged(part, self.models.of_part(tally, part), olds[part], cases) for part in parts]
        return replace(result, part_results=judged)

    def _judged(self, name: str, posterior: Posterior, olds: Sequence[float], cases: int) -> CaseResult:
        threshold, old = self.policy.threshold, geometric_mean(olds)
        estimate, verdict = verdicts.judge(posterior, len(olds), cases, threshold)
        detectable = verdicts.smallest_visible(estimate, threshold) if verdict == "inconclusive" else None
        result = CaseResult(name=name, verdict=verdict, estimate=estimate, metric=self.policy.metric.name)
        return replace(
            result, old_value=old, new_value=old * estimate.ratio, pairs=len(olds), detectable=detectable
        )

    def _pairs_lacking(self, tally: Tally) -> int:
        if (pairs := len(tally.samples)) < verdicts.FEWEST_PAIRS:
            variance = max((sample.variance or 0 for sample in tally.samples), default=0)
            for_turns = verdicts.pairs_for(math.sqrt(variance), 0, tally.cases, self.policy.threshold)
            return max(verdicts.USUAL_PAIRS, for_turns) - pairs
        posterior = self.models.posterior(tally)
        return verdicts.pairs_to_settle(posterior, pairs, tally.cases, self.policy.threshold) - pairs

    def _why_open(self, tally: Tally) -> str:
        """What stands most in the way of a verdict."""
        samples, spread = tally.samples, self.models.spread(tally)
        few, pairs = len(samples) <= verdicts.FEWEST_PAIRS + 1, counted(len(samples), "pair")
        if few and tally.starting > 0.6 * tally.spent:
            return f"it is slow to start, and got only {pairs}"
        if len(samples) < verdicts.FEWEST_PAIRS and tally.seconds_a_pair < _LONG_PAIR:
            return f"the budget had room for only {pairs}"
        if fmean(sample.disturbed for sample in samples) >= 0.5 or len(tally.starved) > len(samples):
            return "the machine is busy"
        if fmean(sample.variance or 0 for sample in samples) > spread.fork**2 + spread.interpreter**2:
            return "it varies from call to call"
        return f"it takes long, and got only {pairs}" if few else "it varies from one process to the next"


def _is_builtin(tally: Tally) -> bool:
    return bool(tally.comparison.old.case.task)
