"""Times a process of the old side and one of the new side by running them alternately.

The two processes are called a pair. A turn is a short batch of calls by one side, and a round
is one turn by each side.
"""

from dataclasses import dataclass, field, replace

from perfcore.stats import turns
from perfcore.timing.behaviour import Way
from perfcore.timing.pairs import CoreWatch, PairRun
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks
from perfcore.worker.protocol import ReadMemory, TakeTurn, Turn

# Short enough for both sides to see the same machine conditions, but long compared with a switch of sides.
_TURN = 0.001
# Resuming a stopped side wakes all its threads. A longer turn makes that overhead negligible.
_PAUSED_TURN = 0.004
# On several cores, the scheduler needs a while to settle. With turns of 5 ms, a call that starts its own
# threads took a fifth longer than in a plain run.
_PARALLEL_TURN = 0.02
# A busy thread holds the GIL for 5 ms at a time, and a turn must span many such intervals.
_TURN_BESIDE_THREAD = 0.1
# A turn starts with cold caches and branch predictors. A TensorFlow call of 0.24 ms took 0.7, 0.4 and 0.3 ms
# in its first three calls after a switch. Turns are lengthened until that no longer shows, up to this length.
_LONGEST_TURN = 0.06
_LENGTHENING = 4
# The cold start shows if a call takes this many times as long in a short turn as in a longer one.
_COLD_RATIO = 1.05
# It must show in the fastest of this many short turns, so that noise seldom lengthens the turns.
_ROUNDS_FOR_COLD_START = 6
# With calls of this many seconds, a round need not be followed by a round in the reverse order.
_LONG_CALL = 0.5
# A call that is blocked for more than this fraction of its time may be waiting for something that also
# progresses during the other side's turn.
_MUCH_WAITING = 0.1


@dataclass
class Rounds:
    """The timings of an old and a new process that take turns, and the settings for timing more.

    A turn is one timed batch of calls. In a round, each side takes one turn.

    - `call_seconds`: the approximate duration of one call on each side.
    - `pauses`: whether each side's process is suspended between its turns.
    - `computing`: whether the calls are known to be CPU-bound, and so are timed by CPU time.
    - `together`: whether the sides run simultaneously on one core, instead of alternating.
    - `busy_thread`: whether a side has a busy background thread, which calls for far longer turns.
    - `lengthened_turn`: a turn's length in seconds if the case needs longer ones than usual, or 0.
    """

    run: PairRun
    forks: Forks
    call_seconds: dict[Target, float]
    pauses: bool
    computing: bool = False
    together: bool = False
    busy_thread: bool = False
    lengthened_turn: float = 0
    taken: list[dict[Target, Turn]] = field(default_factory=list)
    contended: bool = False
    # The total CPU time of all sides, plus the time of their setups.
    seconds: float = 0

    def __post_init__(self) -> None:
        self.watch = CoreWatch(self.run.cores, self.run.claim.cores[0])
        self.calls = dict.fromkeys(self.call_seconds, 0)
        # Each side's resident bytes, keyed by the number of calls made. Only a case's first pair fills it.
        self.resident: dict[Target, dict[int, int]] = {target: {} for target in self.call_seconds}
        self.totals = {target: Turn(0, 0, 0, 0, 0) for target in self.call_seconds}
        self._sizing_seconds = turns.sizing_seconds(self.call_seconds)

    def extend(self, look_at: int = 0) -> None:
        """Run about 20% more rounds than have run so far. A round times each side once.

        The batches grow because the caller recomputes its statistics after each one, which gets slower
        as rounds accumulate. A batch ends early when every side reaches `look_at` calls in total.
        """
        before = min(self.calls.values())
        with self.forks.paused(self.pauses and not self.together):
            for _ in range(max(1, len(self.taken) // 10)):
                # Each order is followed by its reverse, which cancels a steady drift of the machine.
                order = self.run.order()
                self._take(order)
                if max(self.call_seconds.values()) < min(_LONG_CALL, self.run.plan.longest / 4):
                    self._take(order[::-1])
                if before < look_at <= min(self.calls.values()):
                    break
            if self.run.plan.first:
                for target in self.call_seconds:
                    self.resident[target][self.calls[target]] = self.forks.ask(target, ReadMemory()).resident
        self.contended = self.watch.contended(self.seconds)

    def with_warm_turns(self) -> "Rounds":
        """Return this schedule, with longer batches of calls if each batch starts noticeably slowly.

        The sides alternate in batches of calls ("turns"), and each batch starts with cold CPU caches.
        That adds about the same time to both sides, which pulls their ratio towards 1. Batches are
        therefore lengthened until that no longer reduces the time per call noticeably.
        """
        usual = self._usual_turn()
        shortest_call = min(self.call_seconds.values())
        length = min(_LENGTHENING * max(usual, shortest_call), _LONGEST_TURN)
        # A longer turn shows nothing unless it holds several calls.
        if usual >= _LONGEST_TURN or max(self.call_seconds.values()) > _LONGEST_TURN / _LENGTHENING:
            return self
        longer = replace(self, lengthened_turn=length, taken=[], seconds=0)
        # The longer turns go first, so that a case that is still warming up does not seem to need them.
        longer.extend()
        while len(self.taken) < _ROUNDS_FOR_COLD_START:
            self.extend()
        in_short = self._fastest_calls()
        in_long = longer._fastest_calls()
        if all(in_short[target] < _COLD_RATIO * in_long[target] for target in in_long):
            return self
        return replace(longer, call_seconds=in_long, taken=[], seconds=0).with_warm_turns()

    def _fastest_calls(self) -> dict[Target, float]:
        """Return each side's seconds per call in its fastest timed batch of calls."""
        return {
            target: min(seconds_per_call(each[target]) for each in self.taken) for target in self.call_seconds
        }

    def times(self) -> list[turns.PairTimes]:
        """Return, for each comparison, both sides' seconds per call as measured so far."""
        state: turns.CoreState
        if not self.run.on_one_core:
            state = "wall"
        elif self.computing:
            state = "computing"
        else:
            state = "contended" if self.contended else "free"
        paired = ([(each[c.old], each[c.new]) for each in self.taken] for c in self.run.comparisons)
        return [turns.pair_times(each, state) for each in paired]

    def waiting_share(self) -> float:
        """Return the fraction of time that the case spends blocked, such as asleep or waiting for I/O.

        Each side has been timed several times, and its lowest fraction is used. The result is that of
        the side that is blocked more.
        """
        return max(
            min(turns.waiting_share(each[t], self.contended) for each in self.taken)
            for t in self.call_seconds
        )

    def observers_effect(self) -> float:
        """Estimate how much perfcore's logging of file and socket use may have distorted the time ratio.

        For example, if logging took 3% of one side's time and 1% of the other's, the result is 0.02.
        """
        shares = [total.observing / (total.wall + total.untimed) for total in self.totals.values()]
        return max(shares) - min(shares)

    def hands_over_often(self) -> bool:
        return any(all(turns.hands_over_often(each[t]) for each in self.taken) for t in self.call_seconds)

    def has_untimed_thread(self) -> bool:
        """Return whether a side has a background thread that works while that side is not being timed."""
        # Skip the first round, which follows the wait for the other side's warm-up.
        sides = ([each[target] for each in self.taken[1:]] for target in self.call_seconds)
        short = not self.busy_thread and max(self.call_seconds.values()) < _TURN_BESIDE_THREAD
        return short and any(map(turns.has_work_outside, sides))

    def processor_seconds(self) -> list[float]:
        """Return each side's CPU seconds per call."""
        return [
            sum(each[target].cpu for each in self.taken) / self.calls[target] for target in self.call_seconds
        ]

    def _take(self, order: list[Target]) -> None:
        usual = self._usual_turn()
        # A turn of a fixed length could synchronise with a periodic cost.
        length = usual * self.run.chance.uniform(0.7, 1.4)
        requests = {}
        for target in order:
            per_call = self._sizing_seconds[target]
            # An untimed first call refills the caches. It also absorbs any head start that a rate limiter or
            # a sleeping thread gained during the other side's turn.
            is_short = per_call < min(usual, _PAUSED_TURN) / 2
            lead_in = is_short or self.lengthened_turn or self._some_side_waits()
            spreads = self.run.way is Way.ALL_CORES
            requests[target] = TakeTurn(calls_for(length, per_call), 1 if lead_in else 0, spreads)
        if self.together:
            self.taken.append(self.forks.ask_each(requests, self.run.timeout * len(order)))
        else:
            self.taken.append({target: self.forks.ask(target, each) for target, each in requests.items()})
        for target, turn in self.taken[-1].items():
            self.calls[target] += turn.calls + turn.lead_in
            self.seconds += turn.cpu * (1 + turn.lead_in / turn.calls) + turn.untimed
            self.totals[target] = turns.summed(self.totals[target], turn)

    def _usual_turn(self) -> float:
        if self.busy_thread:
            return _TURN_BESIDE_THREAD
        if self.lengthened_turn:
            return self.lengthened_turn
        if self.run.way is Way.ALL_CORES:
            return _PARALLEL_TURN
        return _PAUSED_TURN if self.pauses else _TURN

    def _some_side_waits(self) -> bool:
        if self.together:
            return False
        totals = (total for total in self.totals.values() if total.calls)
        return any(turns.waiting_share(total, contended=True) > _MUCH_WAITING for total in totals)


def seconds_per_call(turn: Turn) -> float:
    """Return the mean time per call in a batch: wall time if the calls blocked, or else CPU time."""
    return (turn.wall if turn.blocked else turn.cpu) / turn.calls


def calls_for(seconds: float, call_seconds: float) -> int:
    return max(1, round(seconds / max(call_seconds, 2e-8)))
