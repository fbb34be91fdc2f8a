"""Decides how long one old and one new process keep alternating in timing a case.

They stop when starting fresh processes would narrow the confidence interval faster than taking
more timings from these.
"""

from dataclasses import dataclass

from perfcore.stats.turns import SPIKES_FOR_A_PERIOD, PairTimes, calls_to_cover
from perfcore.timing.rounds import Rounds
from perfcore.timing.samples import CaseKnowledge, PairPlan

# A case's first pair runs each side for at least this many seconds, and this many calls if affordable.
_LEAST_WATCH = 0.2
WATCHED_CALLS = 200
# In any pair, each side runs for at least this many seconds.
_SHORTEST = 0.03
# A variance needs this many rounds. With fewer rounds, each side must have run for this many seconds.
_FEWEST_ROUNDS = 6
_LONG_ENOUGH = 0.4
# A log ratio of this size is a clear change, whatever a rare cost might add.
_CLEAR_LOG_RATIO = 0.1
# A standard error of this fraction of the change is precise enough, up to the following maximum.
_PART_OF_CHANGE = 0.1
_MAX_ERROR = 0.03


@dataclass
class Window:
    """The rule that decides when an old-side and a new-side process have been timed for long enough.

    The two processes are timed alternately. `setup` is the number of seconds that they took to
    start, build the case and warm up.
    """

    plan: PairPlan
    knowledge: CaseKnowledge
    setup: float

    def closes(self, rounds: Rounds) -> bool:
        """Return whether to stop timing the current pair of old and new processes.

        Some cases have a slow call at regular intervals. On stopping, record in `self.knowledge` how
        many calls later pairs must make so as to include those slow calls.
        """
        times = rounds.times()
        calls = min(rounds.calls.values())
        spikes = [each for pair in times for each in pair.spikes]
        covered = all(
            rounds.calls[target] >= calls_to_cover(own)
            for comparison, pair in zip(rounds.run.comparisons, times, strict=True)
            for target, own in zip(comparison.targets, pair.spikes, strict=True)
        )
        recurring = max((calls_to_cover(each) for each in spikes if len(each) > 1), default=0)
        # A cost that has recurred three times has a known period, so it needs no more calls.
        covered = covered and (
            calls >= self.knowledge.calls or any(len(s) >= SPIKES_FOR_A_PERIOD for s in spikes)
        )
        if rounds.watch.elapsed < self.plan.longest and not (covered and self._enough(rounds, times, calls)):
            return False
        # A pair that was too short to meet the recurring cost is no evidence that the cost is gone.
        if recurring or calls >= self.knowledge.calls:
            self.knowledge.calls = recurring
        return True

    def _enough(self, rounds: Rounds, times: list[PairTimes], calls: int) -> bool:
        each_side = sum(pair.old + pair.new for pair in times) / len(times) / 2 * calls
        each_side = max(each_side, rounds.seconds / len(rounds.call_seconds))
        small = any(abs(pair.log_ratio) < _CLEAR_LOG_RATIO for pair in times)
        if self.plan.first:
            affordable = each_side / calls * WATCHED_CALLS <= self.plan.watch
            # If that many calls would take too long, still spend a quarter of the allowed time on more calls.
            watching = small and calls < WATCHED_CALLS and (affordable or each_side < self.plan.watch / 4)
            if watching or each_side < min(_LEAST_WATCH, self.plan.watch):
                return False
        if each_side < (_SHORTEST if len(rounds.taken) >= _FEWEST_ROUNDS else _LONG_ENOUGH):
            return False
        # The variance v of the turns falls as 1/t. If starting a pair costs c, the best duration t satisfies
        # v * c = between * t.
        worthwhile = self.plan.between * rounds.watch.elapsed / self.setup
        wanted = [(pair, self._precision_for(pair)) for pair in times]
        precise = sum((pair.variance or 0) <= max(error**2, worthwhile) for pair, error in wanted)
        # A majority is enough, since the noisiest comparisons can get more pairs without the others.
        return precise > len(times) / 2

    def _precision_for(self, pair: PairTimes) -> float:
        enough_for_change = min(_PART_OF_CHANGE * abs(pair.log_ratio), _MAX_ERROR)
        return max(self.plan.precision, enough_for_change if self.plan.is_rough else 0)
