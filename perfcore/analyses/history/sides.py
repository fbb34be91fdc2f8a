"""Building commits as sides and comparing them. A build may take minutes, so recent ones are cached."""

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
from perfcore.support.errors import suppress_unless_outage
from perfcore.timing.plans import SIDES, PlannedComparison, Target
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.screening import unreached_among
from perfcore.worker.protocol import Problem

_SIDES_KEPT = 16


class CommitPair(NamedTuple):
    """A case, and the two commits between which to compare it.

    If `old` and `new` are the same commit, that commit is timed alone, without a comparison.
    """

    old: str
    new: str
    case: HistoryCase


class CommitSides(ExitStack):
    """A cache that builds commits in one environment, and keeps each build for use as a side.

    `installed` maps each commit that has been built to its Python version and installed packages.
    """

    def __init__(self, series: Series) -> None:
        super().__init__()
        self._series = series
        self._kept: dict[str, tuple[ExitStack, ResolvedSide]] = {}
        self._build_failures: dict[str, Problem] = {}
        self.installed: dict[str, Notes] = {}
        self.callback(self._drop_all_but, 0)

    def compared(
        self, pairs: Sequence[CommitPair], policy: SamplingPolicy
    ) -> Iterator[dict[CommitPair, CaseResult]]:
        """Run the comparisons in `pairs`, and yield the results for one new commit at a time.

        The time budget in `policy` applies to each case separately.
        """
        # The cases of one commit share one risk of a wrong verdict. Commits in one batch share their pairs.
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
        """Yield the commit pairs whose case uses no code that differs between the two commits."""
        for _, own in groupby(pairs, lambda pair: pair.new):
            self._drop_all_but(_SIDES_KEPT)
            with SideBatch(policy.timeout) as batch:
                planned = {pair: self.planned(pair, batch) for pair in own}
                runnable = [each for each in planned.values() if isinstance(each, PlannedComparison)]
                found = dict(unreached_among(runnable, policy))
            for pair, each in planned.items():
                if isinstance(each, PlannedComparison) and each in found:
                    yield pair

    def planned(self, pair: CommitPair, batch: SideBatch) -> PlannedComparison | CaseResult:
        """Return the plan for comparing a case at the two commits in `pair`.

        If either commit cannot run the case, return a failed or skipped result instead.
        """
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
        if commit not in self._build_failures:
            with suppress_unless_outage() as errors:
                prepared = batch.prepared(self.side(commit))
            # The built-in workloads need no build, so an error means that the environment is unavailable.
            if errors and case.known:
                raise errors[0]
            if errors:
                self._build_failures[commit] = Problem(str(errors[0]))
        if commit in self._build_failures:
            return self._build_failures[commit]
        self.installed[commit] = Notes(prepared.environment.python_version, prepared.environment.packages)
        # Sides are listed one at a time, since one that fails to import leaves the others without a list.
        found = case.known or case.among(batch.cases_by_name(prepared.side))
        return found.problem or prepared.target(found)

    def side(self, commit: str) -> ResolvedSide:
        if commit not in self._kept:
            stack = ExitStack()
            self._kept[commit] = stack, stack.enter_context(self._series.side_at(commit))
        # Move the commit to the end, so that the least recently used is dropped first.
        self._kept[commit] = self._kept.pop(commit)
        return self._kept[commit][1]

    def _drop_all_but(self, count: int) -> None:
        for commit in list(self._kept)[: max(0, len(self._kept) - count)]:
            self._kept.pop(commit)[0].close()
