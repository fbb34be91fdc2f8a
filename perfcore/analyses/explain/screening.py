"""Times possible fixes for a slowdown, such as other settings, against the unchanged side.

Each fix, called a trial, first gets one quick comparison. Promising ones are measured further.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from perfcore.analyses.explain.answers import Answer, answer_of_call, answer_of_program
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

# A trial times out after this many times the side's own first call, but not before this many seconds.
_TIMEOUT_FACTOR = 10
_MIN_TIMEOUT = 90
_LONGEST_LABEL = 60

Tried = dict[Trial, CaseResult]


@dataclass(frozen=True)
class TrialBase:
    """The baseline against which possible fixes are timed: the unmodified side and case.

    `build` is the result of first setting up and running the case on that side.
    """

    side: ResolvedSide
    case: CaseRef
    policy: SamplingPolicy
    build: BuildResult

    @property
    def trial_timeout(self) -> float:
        """The timeout, in seconds, for running the case with a possible remedy applied."""
        run = self.build.clocks.wall if self.build.clocks else self.build.first_call
        return min(max(_MIN_TIMEOUT, _TIMEOUT_FACTOR * run), self.policy.timeout)

    def screen(self, trials: Sequence[Trial]) -> Tried:
        return self._measured(
            "Trying", trials, replace(self.policy, budget=0, assured_pairs=1, timeout=self.trial_timeout)
        )

    def confirm(self, trials: Sequence[Trial]) -> Tried:
        # A remedy that needs more pairs than this wins too little to be worth offering.
        pairs = min(self.policy.assured_pairs, LEAST_USEFUL_PAIRS)
        brief = replace(self.policy, budget=self.policy.budget / 4, assured_pairs=pairs)
        return self._measured("Confirming", trials, brief)

    def answer(self, other: ResolvedSide, result: CaseResult) -> Answer:
        """Return whether the case's return value or printed output is the same on the `other` side.

        `result` compares `self.side` with `other`. Return "same", "different" or "unchecked".
        """
        if self.case.task or not self.case.runs_once:
            return answer_of_call(result, self.case, self.build)
        with suppress(CaseError):
            return answer_of_program(self.side, other, self.case, self.policy.timeout)
        return "unchecked"

    def _measured(self, doing: str, trials: Sequence[Trial], policy: SamplingPolicy) -> Tried:
        several_modes = sum(t.kind == "mode" for t in trials) > 1
        threads = self.side.spec.settings.threads

        def plan(trial: Trial, batch: SideBatch) -> Planned:
            # Trials with one name take turns together, and share one build of the base.
            apart = trial.side.spec.settings.threads != threads or (trial.case and several_modes)
            name = trial.label if apart else self.case.name
            return batch.planned(self.side, trial.side, {name: (self.case, trial.case or self.case)})

        if trials:
            say(f"{doing} {'; '.join(_shortened(trial.label) for trial in trials)}")
        measured = measure_in_batches(trials, plan, policy)
        return {trial: result for trial, results in measured for result in results.values()}


def _shortened(label: str) -> str:
    return f"{label[:_LONGEST_LABEL]}..." if len(label) > _LONGEST_LABEL else label
