"""Finding the commits at which a benchmark's value changes abruptly, which are called steps.

The stored results suggest a step, and a direct comparison of the two commits confirms it.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

from perfcore.analyses.history.series import HistoryCase
from perfcore.analyses.history.series_run import SeriesRun
from perfcore.analyses.history.sides import CommitPair
from perfcore.analyses.history.spans import CaseHistory, ValueSpan
from perfcore.results.cases import CaseResult
from perfcore.results.pairings import Check
from perfcore.stats.stopping import Confirmation, Precision, confirms
from perfcore.stats.verdicts import SAME_WITHIN
from perfcore.support.progress import say


@dataclass
class StepSearch:
    """A search that confirms suspected changes in speed, and bisects each to a single commit."""

    series_run: SeriesRun
    _checked: set[CommitPair] = field(default_factory=set)

    def run(self, retry_at: Collection[str], stops_there: bool = False) -> None:
        """Confirm each suspected change in speed and narrow it to one commit, until nothing is left to do.

        A change that is suspected between two commits is checked by timing them against each other. A
        check that found no change before is repeated only if its newer commit is in `retry_at`.

        If `stops_there` is true, the search ignores gradual changes, and any change after the newest
        commit in `retry_at`.
        """
        run = self.series_run
        order = run.history.graph.order
        last = max(map(order.__getitem__, retry_at)) if stops_there else len(order)
        while True:
            histories = {case: self._history_of(case) for case in run.series.cases}
            due = []
            middles = defaultdict(list)
            for case, history in histories.items():
                for span in history.spans():
                    is_in_scope = order[span.new] <= last and not (stops_there and span.is_drift)
                    if is_in_scope and self._is_due(span, retry_at):
                        due.append(span)
                for commit in history.unmeasured():
                    if order[commit] <= last:
                        middles[commit].append(case)
            if due:
                self._check(sorted(due, key=lambda span: order[span.new]))
            elif middles:
                hashes = ", ".join(commit[:8] for commit in middles)
                say(f"{run.series.header.name}: measuring {hashes} to locate a step")
                list(run.measure(middles))
            else:
                return

    def _history_of(self, case: HistoryCase) -> CaseHistory:
        run = self.series_run
        return CaseHistory(
            run.series, run.history, case, run.policy.threshold, partial(self._was_tried, case)
        )

    def _is_due(self, span: ValueSpan, retry_at: Collection[str]) -> bool:
        is_open = not span.check or (span.new in retry_at and not span.check.is_step)
        return is_open and CommitPair(span.old, span.new, span.case) not in self._checked

    def _check(self, spans: list[ValueSpan]) -> None:
        by_pair = {CommitPair(span.old, span.new, span.case): span for span in spans}
        self._checked.update(by_pair)
        run = self.series_run
        # A step is rare, and worth more time than a value.
        goal = Confirmation(len(run.history.files))
        policy = replace(run.policy, budget=3 * run.policy.budget, goal=goal)
        steps = {}
        for results in run.sides.compared(list(by_pair), policy):
            for pair, result in results.items():
                check = self._check_from(pair, result)
                kind = "drift" if by_pair[pair].is_drift else "check"
                run.history.add_checks(pair.new, pair.case.slot, {kind: check})
                if check.is_step and check.ratio and not run.history.between(pair.old, pair.new):
                    steps[pair] = check.ratio
        for pair, ratio in steps.items():
            self._separate_intervals(pair, margin=abs(math.log(ratio)) / 3)

    def _check_from(self, pair: CommitPair, result: CaseResult) -> Check:
        if result.exact or not result.estimate:
            return Check(pair.old, str(result.verdict), result.ratio, result.ratio, result.ratio)
        threshold = self.series_run.policy.threshold
        verdict = str(result.verdict)
        if not confirms(result.estimate, threshold):
            verdict = "same" if result.estimate.within(max(SAME_WITHIN, threshold)) else "inconclusive"
        return Check(pair.old, verdict, result.ratio, result.low, result.high)

    def _separate_intervals(self, step: CommitPair, margin: float) -> None:
        """Remeasure the commits on either side of a change in speed, if their intervals overlap.

        The change is already confirmed, but asv does not show a change between two results whose
        confidence intervals overlap.
        """
        run = self.series_run
        case = step.case
        history = run.history
        ends = {
            commit: pairing
            for commit in (step.old, step.new)
            if (pairing := history.pairing(commit, case.slot))
        }
        intervals = [each.interval for each in ends.values() if each.interval]
        if len(intervals) < 2 or max(low for low, _ in intervals) > min(high for _, high in intervals):
            return
        wide = {
            CommitPair(str(each.anchor), end, case): each
            for end, each in ends.items()
            if each.margin > margin
        }
        policy = replace(run.policy, budget=3 * run.policy.budget, goal=Precision(margin=margin))
        run.store_pairs(list(wide), policy)
        history.align(case.slots)
        for pair, pairing in wide.items():
            history.add_checks(pair.new, case.slot, {"check": pairing.check, "drift": pairing.drift})

    def _was_tried(self, case: HistoryCase, commit: str) -> bool:
        history = self.series_run.history
        entry = self.series_run.history.entry(commit, case.slot)
        in_this_run = (commit, case) in self.series_run.outcomes or history.files.fault_of(commit)
        return bool(in_this_run or entry.pairing or entry.value is None)
