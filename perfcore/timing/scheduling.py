"""What to measure next: which case, and whether in new interpreters or in new forks of the present ones."""

import math
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from perfcore.stats.levels import Spread
from perfcore.stats.verdicts import FEWEST_PAIRS
from perfcore.timing.conduct import Conduct, Way
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import WorkerPool
from perfcore.timing.samples import Pace, PairPlan
from perfcore.timing.tallies import RatioModels, Tally

# The seconds for which each side of a case is watched for a rare cost: at least, and shared among few cases.
_WATCH, _WATCH_IN_ALL = 0.7, 8
# How many seconds a case may get ahead of the one that has had least, beyond twice as many.
_LEAD = 15


@dataclass(eq=False)
class OpenCase:
    """The comparisons of one case that have no verdict yet. They are measured together.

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
        self.name, self.frameworks, self.is_program = first.name, first.frameworks, first.old.case.runs_once
        self.is_lengthy = first.old.case.is_lengthy
        targets = {target for tally in self.tallies for target in tally.comparison.targets}
        self.runs_users_code = any(target.launcher.runs_users_code for target in targets)
        # A built-in case is known to use the threads that it is given, and to share nothing with another run.
        self.pace.is_observed = not self.runs_users_code
        for target in targets:
            width = 1 if self.runs_users_code else target.launcher.threads
            self.pace.note(target, Conduct(width, hands_over=target.launcher.on_gpu))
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
    def seconds_a_pair(self) -> float:
        # The first is the longest, since it watches for rare costs.
        return sum(usual := self.pair_seconds[1:] or self.pair_seconds) / max(1, len(usual))


@dataclass(eq=False)
class Interpreters:
    """One interpreter for each side, of one framework, and how many `pairs` each case has had on them."""

    pool: WorkerPool
    frameworks: tuple[str, str] | None = None
    pairs: Counter[OpenCase] = field(default_factory=Counter)
    name: str = field(default_factory=lambda: uuid.uuid4().hex[:12])


@dataclass(frozen=True)
class Choice:
    """A case's next pair, and whether its interpreters are to be `fresh` ones."""

    case: OpenCase
    fresh: bool


@dataclass(frozen=True)
class Scheduler:
    """Spends a run's time on the open verdicts. `cases` is their number at the start."""

    policy: SamplingPolicy
    models: RatioModels
    cases: int

    def choose(self, waiting: Sequence[OpenCase], here: Interpreters, seconds_left: float) -> Choice | None:
        """The best use of these interpreters, or of the core on which they run."""
        ready = [case for case in waiting if not case.running or case.allows_company]
        due = self._due([case for case in ready if self._affords(case, case.seconds_a_pair, seconds_left)])
        if not due:
            return None
        local = [case for case in due if here.frameworks in (None, case.frameworks)]
        if new_here := [case for case in local if not here.pairs[case] and case.pairs <= due[0].pairs + 1]:
            return Choice(new_here[0], fresh=False)
        neediest = due[0]
        renewable = self._affords(neediest, neediest.seconds_a_pair + neediest.start_seconds, seconds_left)
        if neediest in local:
            again = (
                c for c in local if not renewable or here.pairs[c] < self._forks_worthwhile(c, len(local))
            )
            if case := next(again, None):
                return Choice(case, fresh=False)
        return Choice(neediest, fresh=True) if renewable else None

    def plan(self, case: OpenCase, sharing: int, seconds_left: float) -> PairPlan:
        """For a pair whose imports serve `sharing` cases."""
        spread, sides = (
            self._spread(case),
            len({t for tally in case.tallies for t in tally.comparison.targets}),
        )
        # A budget of nothing asks for a rough look. Otherwise a case's share must hold several pairs.
        share = self.policy.budget * len(case.tallies) / self.cases or 1
        return PairPlan(
            precision=min(max(0.4 * self.policy.threshold, 0.004), 0.05),
            between=spread.fork**2 + spread.interpreter**2,
            longest=max(min(share * 2 / FEWEST_PAIRS, seconds_left), sides),
            first=not (case.pair_seconds or case.first_running),
            watch=min(max(_WATCH, _WATCH_IN_ALL / self.cases), share / 4),
            sharing=sharing,
            way=case.pace.way,
            number=case.started,
            programs_at_once=self.policy.jobs != 1,
            is_rough=self.policy.margin is None,
        )

    def seconds_owed(self, case: OpenCase) -> float:
        """About how long its remaining assured pairs will take."""
        return max(0, self.policy.assured_pairs - case.pairs) * case.seconds_a_pair

    def _affords(self, case: OpenCase, seconds: float, seconds_left: float) -> bool:
        within_share = case.spent + case.running * case.seconds_a_pair / len(case.tallies) < self.policy.share
        is_owed = case.pairs < self.policy.assured_pairs or case.pace.is_retrying
        # The pair that observed a step is its longest, and says little of what the next will take.
        is_first_to_count = not (case.pairs or case.is_program) and seconds_left > 0
        return (
            is_owed or (is_first_to_count and bool(case.started)) or (seconds < seconds_left and within_share)
        )

    def _due(self, cases: Sequence[OpenCase]) -> list[OpenCase]:
        """The neediest first. After their first few pairs they get equal time, so none starves the rest."""
        fair = 2 * min((case.spent for case in cases), default=0) + _LEAD
        first = max(FEWEST_PAIRS, self.policy.assured_pairs)
        due = (case for case in cases if case.pairs < first or case.spent <= fair)
        # A long pair that started last would leave the other cores idle.
        return sorted(due, key=lambda case: (case.running, case.pairs, not case.is_lengthy))

    def _forks_worthwhile(self, case: OpenCase, sharing: int) -> float:
        """How many pairs to fork from one set of interpreters, by the optimum of two-stage sampling."""
        if case.renews_interpreters:
            return math.inf
        samples = case.tallies[0].samples
        # Forks say nothing of how far interpreters scatter, and until that is known it sets the interval.
        if not samples or len({sample.interpreters for sample in samples}) + case.running < FEWEST_PAIRS:
            return 1
        spread, turns = self._spread(case), sum(each.variance or 0 for each in samples) / len(samples)
        costs = case.start_seconds / sharing / case.seconds_a_pair
        return round(math.sqrt(costs * (spread.fork**2 + turns)) / spread.interpreter)

    def _spread(self, case: OpenCase) -> Spread:
        return self.models.spread(case.tallies[0])
