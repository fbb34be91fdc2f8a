"""What to measure next: which case, and in which interpreters.

Each pair of a case has interpreters of its own, so that its pairs are independent. Several cases share them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from perfcore.stats.intervals import FEWEST_PAIRS
from perfcore.stats.stopping import LEAST_USEFUL_PAIRS, USUAL_PAIRS, Precision
from perfcore.timing.conduct import Conduct, Way
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import WorkerPool
from perfcore.timing.samples import Pace, PairPlan
from perfcore.timing.short_pairs import PAIRS_WITHOUT_NEW_IMPORTS
from perfcore.timing.tallies import Tally

# The seconds for which each side of a case is watched for a rare cost: at least, and shared among few cases.
_WATCH = 0.7
_WATCH_IN_ALL = 8
# How many seconds a case may get ahead of the one that has had least, beyond twice as many.
_LEAD = 15
# Among this many cases, a few whose pairs so far are this many times slower on the new side come first.
_MANY_CASES = 8
_SUSPICIOUS = 1.1
_MOST_SUSPECTS = 4
# A pair that only screens a case takes turns for at most these seconds, and looks for changes of this size.
_SHORT_PAIR = 0.08
_SCREENING_THRESHOLD = 0.05


@dataclass(eq=False)
class OpenCase:
    """The comparisons of one case that are still being sampled. Only the engine's loop changes it.

    `running` pairs are under way, and `started` have been in all.
    """

    tallies: list[Tally]
    pace: Pace
    running: int = 0
    first_running: bool = False
    started: int = 0
    # The seconds of its pairs, imports aside; and what its interpreters take to start.
    pair_seconds: list[float] = field(default_factory=list)
    start_seconds: float = 0
    bytes_a_side: float = 0

    def __post_init__(self) -> None:
        first = self.tallies[0].comparison
        self.name = first.name
        self.frameworks = first.frameworks
        self.is_program = first.old.case.runs_once
        self.is_lengthy = first.old.case.is_lengthy
        targets = {target for tally in self.tallies for target in tally.comparison.targets}
        self.runs_users_code = any(target.launcher.runs_users_code for target in targets)
        # A built-in case is known to use the threads that it is given, and to share nothing with another run.
        self.pace.is_observed = not self.runs_users_code
        for target in targets:
            width = 1 if self.runs_users_code else target.launcher.threads
            on_gpu = target.launcher.on_gpu
            self.pace.note(target, Conduct(width, hands_over=on_gpu, cannot_be_stopped=on_gpu))
        for tally in self.tallies:
            tally.pace = self.pace

    @property
    def renews_interpreters(self) -> bool:
        """Whether each run is an interpreter of its own."""
        return self.is_program or self.pace.way is Way.PLAIN

    @property
    def pairs(self) -> int:
        return min(len(tally.samples) for tally in self.tallies) + self.running

    @property
    def allows_company(self) -> bool:
        """Whether a pair may start beside those of this case that are under way."""
        has_shortcuts = self.pace.is_observed and self.pace.way is Way.ONE_CORE
        return has_shortcuts and not (self.first_running and self.running > 1)

    @property
    def spent(self) -> float:
        return max(tally.spent for tally in self.tallies)

    @property
    def suspicion(self) -> float:
        """The largest ratio that any of its comparisons has so far."""
        means = (fmean(each.log_ratio for each in tally.samples) for tally in self.tallies if tally.has_ratio)
        return math.exp(max(means, default=0))

    @property
    def seconds_a_pair(self) -> float:
        # The first is the longest, since it watches for rare costs.
        return sum(usual := self.pair_seconds[1:] or self.pair_seconds) / max(1, len(usual))


@dataclass(eq=False)
class Interpreters:
    """One interpreter for each side, of one framework, and the cases that have had a pair on them."""

    pool: WorkerPool
    frameworks: tuple[str, str] | None = None
    served: set[OpenCase] = field(default_factory=set)


@dataclass(frozen=True)
class Choice:
    """A case's next pair, and whether its interpreters are to be `fresh` ones."""

    case: OpenCase
    fresh: bool


@dataclass(frozen=True)
class Scheduler:
    """Spends a run's time on the open verdicts. `cases` is their number at the start."""

    policy: SamplingPolicy
    cases: int

    def choose(self, waiting: Sequence[OpenCase], here: Interpreters, seconds_left: float) -> Choice | None:
        """Return the best use of these interpreters, or of the core on which they run."""
        # One short pair usually settles a case that is screened, so a second beside it would be wasted.
        ready = [c for c in waiting if not c.running or (c.allows_company and not self.policy.is_screening)]
        due: Sequence[OpenCase] = self._due(
            [case for case in ready if self._affords(case, case.seconds_a_pair, seconds_left)]
        )
        due = self._most_suspicious(due)
        for case in due:
            is_new_here = case not in here.served or case.renews_interpreters or self._may_stay(case)
            if is_new_here and here.frameworks in (None, case.frameworks) and case.pairs <= due[0].pairs + 1:
                return Choice(case, fresh=False)
        for case in due:
            if self._affords(case, case.seconds_a_pair + case.start_seconds, seconds_left):
                return Choice(case, fresh=True)
        return None

    def plan(self, case: OpenCase, sharing: int, seconds_left: float) -> PairPlan:
        """Plan a pair whose imports serve `sharing` cases."""
        sides = len({target for tally in case.tallies for target in tally.comparison.targets})
        # A budget of nothing asks for a rough look. Otherwise a case's share must hold several pairs.
        share = self.policy.budget * len(case.tallies) / self.cases or 1
        screens = self.policy.is_screening
        threshold = _SCREENING_THRESHOLD if screens else self.policy.for_case(case.name).threshold
        return PairPlan(
            precision=min(max(0.4 * threshold, 0.004), 0.05),
            between=case.tallies[0].variance_between_pairs(),
            longest=_SHORT_PAIR if screens else max(min(share * 2 / LEAST_USEFUL_PAIRS, seconds_left), sides),
            first=not (case.pair_seconds or case.first_running),
            watch=0 if screens else min(max(_WATCH, _WATCH_IN_ALL / self.cases), share / 4),
            sharing=sharing,
            way=case.pace.way,
            number=case.started,
            programs_at_once=self.policy.jobs != 1,
            is_rough=not isinstance(self.policy.goal, Precision),
            screens_for=self.policy.screens_for,
        )

    def seconds_owed(self, case: OpenCase) -> float:
        """Return about how long its remaining assured pairs will take."""
        return max(0, self.policy.assured_pairs - case.pairs) * case.seconds_a_pair

    def _may_stay(self, case: OpenCase) -> bool:
        """Whether a case may have another pair on interpreters that have given it one."""
        return self.policy.is_screening and case.pairs < PAIRS_WITHOUT_NEW_IMPORTS

    def _affords(self, case: OpenCase, seconds: float, seconds_left: float) -> bool:
        if case.pairs < self.policy.assured_pairs or case.pace.is_retrying:
            return True
        # The pair that observed a step is its longest, and says little of what the next will take.
        if case.started and not (case.pairs or case.is_program):
            return seconds_left > 0
        committed = case.spent + case.running * case.seconds_a_pair / len(case.tallies)
        return seconds < seconds_left and committed < self.policy.case_budget

    def _due(self, cases: Sequence[OpenCase]) -> list[OpenCase]:
        """The neediest first. After their first few pairs they get equal time, so none starves the rest."""
        fair = 2 * min((case.spent for case in cases), default=0) + _LEAD
        first = max(FEWEST_PAIRS, self.policy.assured_pairs)
        due = (case for case in cases if case.pairs < first or case.spent <= fair)
        # A long pair that started last would leave the other cores idle.
        return sorted(due, key=lambda case: (case.running, case.pairs, not case.is_lengthy))

    def _most_suspicious(self, due: Sequence[OpenCase]) -> Sequence[OpenCase]:
        """Once each of many cases has had a pair, those that look far slower get their verdicts first."""
        if self.cases < _MANY_CASES or not all(case.pairs for case in due):
            return due
        suspects = (case for case in due if case.pairs < USUAL_PAIRS and case.suspicion > _SUSPICIOUS)
        return sorted(suspects, key=lambda case: -case.suspicion)[:_MOST_SUSPECTS] or due
