"""Commits as sides, and their comparisons. A build may take minutes, so the latest few are kept."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

from perfcore.analyses.history.series import HistoryCase, Series
from perfcore.results.cases import CaseResult
from perfcore.results.notes import Notes
from perfcore.sides.batches import Planned, SideBatch, measure_in_batches
from perfcore.sides.side import ResolvedSide
from perfcore.support.errors import unless_outage
from perfcore.timing.plans import SIDES, PlannedComparison, Target
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.screening import unreached_among
from perfcore.worker.protocol import Problem

_SIDES_KEPT = 16


class CommitPair(NamedTuple):
    """A case to compare between two commits. With one commit as both, it is measured alone."""

    old: str
    new: str
    case: HistoryCase


class CommitSides(ExitStack):
    """One series' commits. `installed` says what each that has been measured ran on."""

    def __init__(self, series: Series) -> None:
        super().__init__()
        self._series = series
        self._kept: dict[str, tuple[ExitStack, ResolvedSide]] = {}
        self._unbuilt: dict[str, Problem] = {}
        self.installed: dict[str, Notes] = {}
        self.callback(self._drop_all_but, 0)

    def compared(
        self, pairs: Sequence[CommitPair], policy: SamplingPolicy
    ) -> Iterator[dict[CommitPair, CaseResult]]:
        """Yield each commit's results once they are final. The `policy` has the budget of one case."""
        # The cases of one commit share a risk, and as many commits as fit share their pairs.
        groups = [tuple(own) for _, own in groupby(pairs, lambda pair: pair.new)]
        planned: dict[CommitPair, PlannedComparison | CaseResult] = {}

        def plan(group: tuple[CommitPair, ...], batch: SideBatch) -> Planned:
            if batch.is_empty:
                self._drop_all_but(_SIDES_KEPT)
            planned.update({pair: self.planned(pair, batch) for pair in group})
            return [each for pair in group if isinstance(each := planned[pair], PlannedComparison)]

        budget = policy.budget * max(map(len, groups), default=1)
        whole = replace(policy, budget=budget, case_budget=policy.budget, skips_unreached=False)
        for group, results in measure_in_batches(groups, plan, whole):
            found = {pair: planned[pair] for pair in group}
            yield {
                pair: each if isinstance(each, CaseResult) else results[each] for pair, each in found.items()
            }

    def unreached(self, pairs: Sequence[CommitPair], policy: SamplingPolicy) -> Iterator[CommitPair]:
        """Yield those whose case uses nothing in which their commits differ."""
        for _, own in groupby(pairs, lambda pair: pair.new):
            self._drop_all_but(_SIDES_KEPT)
            with SideBatch(policy.timeout) as batch:
                planned = {pair: self.planned(pair, batch) for pair in own}
                runnable = [each for each in planned.values() if isinstance(each, PlannedComparison)]
                found = dict(unreached_among(runnable, policy))
            yield from (
                pair
                for pair, each in planned.items()
                if isinstance(each, PlannedComparison) and each in found
            )

    def planned(self, pair: CommitPair, batch: SideBatch) -> PlannedComparison | CaseResult:
        """The comparison, or the result where a commit cannot run the case."""
        targets = []
        for side, commit in zip(SIDES, pair[:2], strict=True):
            target = self._target(str(commit), pair.case, batch)
            if isinstance(target, Problem):
                return CaseResult.of_problem(pair.case.name, target, side)
            targets.append(target)
        changes = partial(batch.changes, self.side(pair.old), self.side(pair.new))
        return PlannedComparison(pair.case.name, targets[0], targets[1], changes)

    def _target(self, commit: str, case: HistoryCase, batch: SideBatch) -> Target | Problem:
        if case.known and case.known.problem:
            return case.known.problem
        if commit not in self._unbuilt:
            with unless_outage() as errors:
                prepared = batch.prepared(self.side(commit))
            # The built-in workloads need no build, so it is the environment that cannot be had.
            if errors and case.known:
                raise errors[0]
            if errors:
                self._unbuilt[commit] = Problem(str(errors[0]))
        if commit in self._unbuilt:
            return self._unbuilt[commit]
        self.installed[commit] = Notes(prepared.environment.python_version, prepared.environment.packages)
        # One side at a time, since a side that fails to import leaves the others without a list.
        found = case.known or case.among(batch.cases_by_name(prepared.side))
        return found.problem or prepared.target(found)

    def side(self, commit: str) -> ResolvedSide:
        if commit not in self._kept:
            stack = ExitStack()
            self._kept[commit] = stack, stack.enter_context(self._series.side_at(commit))
        self._kept[commit] = self._kept.pop(commit)
        return self._kept[commit][1]

    def _drop_all_but(self, count: int) -> None:
        for commit in list(self._kept)[: max(0, len(self._kept) - count)]:
            self._kept.pop(commit)[0].close()
