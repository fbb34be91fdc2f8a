"""For how long a pair takes turns: while they narrow the ratio more, for their cost, than a new pair."""

from dataclasses import dataclass

from perfcore.stats.turns import SPIKES_FOR_A_PERIOD, PairTimes, calls_to_cover
from perfcore.timing.rounds import Rounds
from perfcore.timing.samples import Pace, PairPlan

# A case's first pair watches each side for this many seconds, and if it can afford to for this many calls.
_LEAST_WATCH = 0.2
WATCHED_CALLS = 200
# A side's least seconds in any pair, and the rounds that tell a variance, unless they take this much longer.
_SHORTEST = 0.03
_FEWEST_ROUNDS = 6
_LONG_ENOUGH = 0.4
# From this size, in logarithms, a change is established whatever a rarer cost adds.
_CLEAR = 0.1
# A change needs no finer standard error than this part of itself, up to a limit for its interval.
_PART_OF_CHANGE = 0.1
_ROUGHEST = 0.03


@dataclass
class Window:
    """The rule for one pair, which took `setup` seconds to start, build and warm up."""

    plan: PairPlan
    pace: Pace
    setup: float

    def closes(self, rounds: Rounds) -> bool:
        """Whether the pair ends here. If so, it leaves in the pace what later pairs must cover."""
        times = rounds.times()
        calls = min(rounds.calls.values())
        spikes = [each for pair in times for each in pair.spikes]
        covered = all(
            rounds.calls[target] >= calls_to_cover(own)
            for comparison, pair in zip(rounds.run.comparisons, times, strict=True)
            for target, own in zip(comparison.targets, pair.spikes, strict=True)
        )
        recurring = max((calls_to_cover(each) for each in spikes if len(each) > 1), default=0)
        # A cost that has come round three times needs no more watching for than that.
        covered = covered and (calls >= self.pace.calls or any(len(s) >= SPIKES_FOR_A_PERIOD for s in spikes))
        if rounds.watch.elapsed < self.plan.longest and not (covered and self._enough(rounds, times, calls)):
            return False
        # A pair too short to have met the cost says nothing against it.
        if recurring or calls >= self.pace.calls:
            self.pace.calls = recurring
        return True

    def _enough(self, rounds: Rounds, times: list[PairTimes], calls: int) -> bool:
        each_side = sum(pair.old + pair.new for pair in times) / len(times) / 2 * calls
        each_side = max(each_side, rounds.seconds / len(rounds.steps))
        small = any(abs(pair.log_ratio) < _CLEAR for pair in times)
        if self.plan.first:
            affordable = each_side / calls * WATCHED_CALLS <= self.plan.watch
            # Where so many calls would take too long, a part of that time still shows more of them.
            watching = small and calls < WATCHED_CALLS and (affordable or each_side < self.plan.watch / 4)
            if watching or each_side < min(_LEAST_WATCH, self.plan.watch):
                return False
        if each_side < (_SHORTEST if len(rounds.taken) >= _FEWEST_ROUNDS else _LONG_ENOUGH):
            return False
        # The variance falls as 1/t. With c for a pair's start, t gives the most where v c = between t.
        worthwhile = self.plan.between * rounds.watch.elapsed / self.setup
        wanted = [(pair, self._precision_for(pair)) for pair in times]
        precise = sum((pair.variance or 0) <= max(error**2, worthwhile) for pair, error in wanted)
        # Among many sides the noisiest can have further pairs, without the others.
        return precise > len(times) / 2

    def _precision_for(self, pair: PairTimes) -> float:
        enough_for_change = min(_PART_OF_CHANGE * abs(pair.log_ratio), _ROUGHEST)
        return max(self.plan.precision, enough_for_change if self.plan.is_rough else 0)
