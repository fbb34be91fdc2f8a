"""Measuring trials against the side that they change: one pair to screen each, and more to confirm."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from perfcore.analyses.explain.answers import Answer, answer_of_program, answer_of_step
from perfcore.analyses.explain.remedies import Trial
from perfcore.results.cases import CaseResult
from perfcore.sides.batches import Planned, SideBatch, measure_in_batches
from perfcore.sides.side import ResolvedSide
from perfcore.stats.stopping import LEAST_USEFUL_PAIRS
from perfcore.support.progress import say
from perfcore.timing.plans import CaseRef
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import CaseError
from perfcore.worker.protocol import BuildResult

# A trial that takes this many times the side's own first call, and this many seconds, is given up.
_PATIENCE = 10
_LEAST_PATIENCE = 90
_LONGEST_LABEL = 60

Tried = dict[Trial, CaseResult]


@dataclass(frozen=True)
class TrialBase:
    """The side and case that every trial is compared with, and what the case's first `build` there gave."""

    side: ResolvedSide
    case: CaseRef
    policy: SamplingPolicy
    build: BuildResult

    @property
    def patience(self) -> float:
        """The seconds after which a trial is given up."""
        run = self.build.clocks.wall if self.build.clocks else self.build.first_call
        return min(max(_LEAST_PATIENCE, _PATIENCE * run), self.policy.timeout)

    def screen(self, trials: Sequence[Trial]) -> Tried:
        return self._measured(
            "Trying", trials, replace(self.policy, budget=0, assured_pairs=1, timeout=self.patience)
        )

    def confirm(self, trials: Sequence[Trial]) -> Tried:
        # A remedy that needs more pairs than this wins too little to be worth offering.
        pairs = min(self.policy.assured_pairs, LEAST_USEFUL_PAIRS)
        brief = replace(self.policy, budget=self.policy.budget / 4, assured_pairs=pairs)
        return self._measured("Confirming", trials, brief)

    def answer(self, other: ResolvedSide, result: CaseResult) -> Answer:
        """Whether the case gives the same answer on another side, given the `result` of comparing the two."""
        if self.case.task or not self.case.runs_once:
            return answer_of_step(result, self.case, self.build)
        with suppress(CaseError):
            return answer_of_program(self.side, other, self.case, self.policy.timeout)
        return "unchecked"

    def _measured(self, doing: str, trials: Sequence[Trial], policy: SamplingPolicy) -> Tried:
        several_modes = sum(t.kind == "mode" for t in trials) > 1
        threads = self.side.spec.settings.threads

        def plan(trial: Trial, batch: SideBatch) -> Planned:
            # Under one name they take their turns together, and share one build of the base.
            apart = trial.side.spec.settings.threads != threads or (trial.case and several_modes)
            name = trial.label if apart else self.case.name
            return batch.planned(self.side, trial.side, {name: (self.case, trial.case or self.case)})

        if trials:
            labels = (t.label[:_LONGEST_LABEL] + "..." * bool(t.label[_LONGEST_LABEL:]) for t in trials)
            say(f"{doing} {'; '.join(labels)}")
        return {trial: r for trial, found in measure_in_batches(trials, plan, policy) for r in found.values()}
