"""Decides which case to measure next, and in which interpreters.

One measurement of a case times a pair of processes, one old and one new. Each measurement of
the same case uses different interpreters, so that the measurements are independent. Different
cases may share interpreters.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from perfcore.stats.intervals import FEWEST_PAIRS
from perfcore.stats.stopping import LEAST_USEFUL_PAIRS, USUAL_PAIRS, Precision
from perfcore.timing.behaviour import Behaviour, Way
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import WorkerPool
from perfcore.timing.samples import CaseKnowledge, PairPlan
from perfcore.timing.short_pairs import PAIRS_WITHOUT_NEW_IMPORTS
from perfcore.timing.tallies import Tally

# Each side of a case is watched for a rare cost for at least this many seconds. In a run of few cases, each
# gets its share of the total instead.
_LEAST_WATCH = 0.7
_TOTAL_WATCH = 8
# A case may use twice the time of the case that has used least, plus this many seconds.
_LEAD_SECONDS = 15
# In a run of at least this many cases, a few cases whose ratio so far exceeds this go first.
_MANY_CASES = 8
_SUSPICIOUS_RATIO = 1.1
_MOST_SUSPECTS = 4
# A screening pair takes turns for at most this many seconds, and looks for changes of this size.
_SHORT_PAIR = 0.08
_SCREENING_THRESHOLD = 0.05


@dataclass(eq=False)
class OpenCase:
    """A case that still needs measurements, with a `Tally` for each of its unfinished comparisons.

    One measurement times an old and a new process together. `running` counts the measurements in
    progress, and `started` counts all that were ever started. Only the main sampling loop modifies
    this object. Background jobs must not.
    """

    tallies: list[Tally]
    knowledge: CaseKnowledge
    running: int = 0
    first_running: bool = False
    started: int = 0
    # The duration of each pair without its imports, and the start-up time of the case's interpreters.
    pair_seconds: list[float] = field(default_factory=list)
    start_seconds: float = 0
    bytes_per_side: float = 0

    def __post_init__(self) -> None:
        first = self.tallies[0].comparison
        self.name = first.name
        self.frameworks = first.frameworks
        self.is_program = first.old.case.runs_once
        self.is_lengthy = first.old.case.is_lengthy
        targets = {target for tally in self.tallies for target in tally.comparison.targets}
        self.runs_users_code = any(target.launcher.runs_users_code for target in targets)
        # A built-in case is known to use the threads that it is given, and to share nothing with another run.
        self.knowledge.is_observed = not self.runs_users_code
        for target in targets:
            width = 1 if self.runs_users_code else target.launcher.threads
            on_gpu = target.launcher.on_gpu
            self.knowledge.note(target, Behaviour(width, hands_over=on_gpu, cannot_be_stopped=on_gpu))
        for tally in self.tallies:
            tally.knowledge = self.knowledge

    @property
    def renews_interpreters(self) -> bool:
        """Whether every run of the case starts a new Python interpreter.

        If so, the runs are statistically independent even if the same workers launch all of them.
        """
        return self.is_program or self.knowledge.way is Way.PLAIN

    @property
    def pairs(self) -> int:
        return min(len(tally.samples) for tally in self.tallies) + self.running

    @property
    def allows_concurrent_pair(self) -> bool:
        """Whether another measurement of this case may start before the running ones have finished."""
        has_shortcuts = self.knowledge.is_observed and self.knowledge.way is Way.ONE_CORE
        return has_shortcuts and not (self.first_running and self.running > 1)

    @property
    def spent(self) -> float:
        return max(tally.spent for tally in self.tallies)

    @property
    def suspicion(self) -> float:
        """How much slower the case looks so far, as its new time divided by its old time.

        If the case is part of several comparisons, this is the largest of their ratios.
        """
        means = (fmean(each.log_ratio for each in tally.samples) for tally in self.tallies if tally.has_ratio)
        return math.exp(max(means, default=0))

    @property
    def seconds_per_pair(self) -> float:
        # Leave out the first pair if possible. It is the longest, since it watches for rare costs.
        usual = self.pair_seconds[1:] or self.pair_seconds
        return sum(usual) / max(1, len(usual))


@dataclass(eq=False)
class Interpreters:
    """A pool with one running interpreter per side, reused only for cases of the same framework.

    `served` holds the cases that these interpreters have already measured. The next measurement of
    such a case normally uses other interpreters, so that the two measurements are independent.
    """

    pool: WorkerPool
    frameworks: tuple[str, str] | None = None
    served: set[OpenCase] = field(default_factory=set)


@dataclass(frozen=True)
class Choice:
    """The case that the scheduler has chosen to measure next.

    `fresh` is true if the workers' interpreters must be restarted before that measurement.
    """

    case: OpenCase
    fresh: bool


@dataclass(frozen=True)
class Scheduler:
    """The rules for dividing a run's time budget among the cases that still need samples.

    Despite its name, `cases` counts comparisons: those that needed measuring when the run started.
    One case may be in several comparisons.
    """

    policy: SamplingPolicy
    cases: int

    def choose(self, waiting: Sequence[OpenCase], here: Interpreters, seconds_left: float) -> Choice | None:
        """Choose the case to measure next, preferring one that can reuse the running interpreters `here`.

        Return None if no case is ready, or if no measurement fits in `seconds_left`.
        """
        # One short pair usually finishes screening a case, so a concurrent second pair would be wasted.
        ready = [
            c for c in waiting if not c.running or (c.allows_concurrent_pair and not self.policy.is_screening)
        ]
        affordable = [case for case in ready if self._affords(case, case.seconds_per_pair, seconds_left)]
        due = self._most_suspicious(self._due(affordable))
        for case in due:
            is_new_here = (
                case not in here.served or case.renews_interpreters or self._may_reuse_interpreters(case)
            )
            if is_new_here and here.frameworks in (None, case.frameworks) and case.pairs <= due[0].pairs + 1:
                return Choice(case, fresh=False)
        for case in due:
            if self._affords(case, case.seconds_per_pair + case.start_seconds, seconds_left):
                return Choice(case, fresh=True)
        return None

    def plan(self, case: OpenCase, sharing: int, seconds_left: float) -> PairPlan:
        """Return the plan for the next measurement of `case`, such as its precision and time limit.

        `sharing` is the number of waiting cases, including this one, that import the same frameworks.
        """
        sides = len({target for tally in case.tallies for target in tally.comparison.targets})
        # A budget of 0 asks for a rough measurement. Otherwise a case's share must fit several pairs.
        share = self.policy.budget * len(case.tallies) / self.cases or 1
        screens = self.policy.is_screening
        threshold = _SCREENING_THRESHOLD if screens else self.policy.for_case(case.name).threshold
        return PairPlan(
            precision=min(max(0.4 * threshold, 0.004), 0.05),
            between=case.tallies[0].variance_between_pairs(),
            longest=_SHORT_PAIR if screens else max(min(share * 2 / LEAST_USEFUL_PAIRS, seconds_left), sides),
            first=not (case.pair_seconds or case.first_running),
            watch=0 if screens else min(max(_LEAST_WATCH, _TOTAL_WATCH / self.cases), share / 4),
            sharing=sharing,
            way=case.knowledge.way,
            number=case.started,
            programs_at_once=self.policy.jobs != 1,
            is_rough=not isinstance(self.policy.goal, Precision),
            screens_for=self.policy.screens_for,
        )

    def seconds_owed(self, case: OpenCase) -> float:
        """Estimate how many more seconds the case needs to get its minimum number of measurements.

        One measurement times a pair of processes, one old and one new. Every case gets the minimum
        number even if the time budget has run out.
        """
        return max(0, self.policy.assured_pairs - case.pairs) * case.seconds_per_pair

    def _may_reuse_interpreters(self, case: OpenCase) -> bool:
        """Return whether the case's next run may fork from the same interpreters as its earlier runs."""
        return self.policy.is_screening and case.pairs < PAIRS_WITHOUT_NEW_IMPORTS

    def _affords(self, case: OpenCase, seconds: float, seconds_left: float) -> bool:
        if case.pairs < self.policy.assured_pairs or case.knowledge.is_retrying:
            return True
        # The pair that observed the case is its longest, so it is a poor forecast of the next pair.
        if case.started and not (case.pairs or case.is_program):
            return seconds_left > 0
        committed = case.spent + case.running * case.seconds_per_pair / len(case.tallies)
        return seconds < seconds_left and committed < self.policy.case_budget

    def _due(self, cases: Sequence[OpenCase]) -> list[OpenCase]:
        """Return the cases that may be measured again now, most urgent first.

        After its first few pairs, a case must wait if it has used far more time than another case has.
        """
        fair = 2 * min((case.spent for case in cases), default=0) + _LEAD_SECONDS
        first = max(FEWEST_PAIRS, self.policy.assured_pairs)
        due = (case for case in cases if case.pairs < first or case.spent <= fair)
        # A long pair that started last would leave the other cores idle.
        return sorted(due, key=lambda case: (case.running, case.pairs, not case.is_lengthy))

    def _most_suspicious(self, due: Sequence[OpenCase]) -> Sequence[OpenCase]:
        """Return the few cases in `due` that look much slower, so that they are measured first.

        Return all of `due` if no case looks much slower, if the run has few cases, or if some case in
        `due` has not been started yet.
        """
        if self.cases < _MANY_CASES or not all(case.pairs for case in due):
            return due
        suspects = (case for case in due if case.pairs < USUAL_PAIRS and case.suspicion > _SUSPICIOUS_RATIO)
        return sorted(suspects, key=lambda case: -case.suspicion)[:_MOST_SUSPECTS] or due
