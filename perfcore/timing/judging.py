"""Computes a comparison's ratio, verdict and warnings from the pairs that have been measured so far."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, geometric_mean, median

from perfcore.results.cases import CaseResult
from perfcore.results.metrics import Metric
from perfcore.stats import verdicts
from perfcore.stats.estimates import Estimate
from perfcore.stats.intervals import Statistics
from perfcore.support.files import PACKAGE, home
from perfcore.support.units import counted
from perfcore.timing import first_calls
from perfcore.timing.behaviour import Way
from perfcore.timing.cores import Cores
from perfcore.timing.differences import judged_by_difference
from perfcore.timing.plans import SIDES, PlannedComparison, Target, skip_reason
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.samples import Sample
from perfcore.timing.tallies import Tally
from perfcore.timing.warnings import warnings_for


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
class Judge:
    """A builder that turns the samples collected for a comparison (a `Tally`) into its result."""

    policy: SamplingPolicy
    cores: Cores

    def current_result(self, tally: Tally) -> CaseResult:
        return self.completed(self.result(tally), tally) if tally.samples else self._untimed(tally)

    def metric(self, tally: Tally) -> Metric:
        return tally.comparison.own_metric or self.policy.metric

    def warnings_of(self, tally: Tally) -> list[str]:
        if tally.stored_warnings is not None:
            return tally.stored_warnings
        return list(warnings_for(tally, self.metric(tally)))

    def starved(self, tally: Tally) -> CaseResult:
        """Return a rough result for a case that got too few cores because other programs used them.

        The result is computed from the measurements that were short of cores. It has a time ratio, but
        no confidence interval.
        """
        old, new = (geometric_mean(sample.values[k].value for sample in tally.starved) for k in (0, 1))
        lacking = fmean(sample.cores_lacking for sample in tally.starved)
        needed = counted(min(tally.knowledge.behaviour.width, self.cores_of(tally)), "core")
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
        return self.with_code(result, tally)

    def cores_of(self, tally: Tally) -> int:
        if tally.way is Way.ONE_CORE and self.cores.can_pin:
            return 1
        return min(tally.comparison.threads, math.ceil(self.cores.quota))

    def _untimed(self, tally: Tally) -> CaseResult:
        if tally.starved:
            return self.starved(tally)
        result = known_result(tally.comparison, self.policy.metric)
        return replace(result, reason="the budget ran out before it was timed", final=True)

    def result(self, tally: Tally) -> CaseResult:
        metric = self.metric(tally)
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

    def completed(self, result: CaseResult, tally: Tally) -> CaseResult:
        """Return `result` with the details that are computed only when sampling may be about to stop.

        The details are the code that each side loaded, any extra values that the case reports, and secondary
        results. A secondary result is for the case's first call, or for a part of a program, such as its
        imports.
        """
        result = replace(self.with_code(result, tally), figures=self._figures(tally))
        if result.watched_calls:
            return self._with_first_calls(result, tally)
        return self._with_parts(result, tally)

    def with_code(self, result: CaseResult, tally: Tally) -> CaseResult:
        codes = tally.first.code if tally.first else ()
        loaded = zip(tally.comparison.targets, codes, strict=False)
        sources = (file for target, code in loaded for file in _editable_files(target, code.own_files))
        result = replace(result, cores=self.cores_of(tally), plain=tally.way is Way.PLAIN)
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
        warning = None if is_builtin(tally) else calls.warning(found)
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


def is_builtin(tally: Tally) -> bool:
    return bool(tally.comparison.old.case.task)
