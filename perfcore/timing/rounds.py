"""The rounds of one pair, in each of which every side has a turn."""

from dataclasses import dataclass, field

from perfcore.stats import turns
from perfcore.timing.conduct import Way
from perfcore.timing.pairs import CoreWatch, PairRun
from perfcore.timing.plans import Target
from perfcore.timing.pool import Forks
from perfcore.worker.protocol import ReadMemory, TakeTurn, Turn

# A turn is short enough for both sides to meet the same machine, and long beside the hand-over.
_TURN = 0.001
# Letting a stopped side go on wakes all its threads, which takes a longer turn to outweigh.
_PAUSED_TURN = 0.004
# On several cores, the kernel needs a while to settle. With turns of 5 ms, a step that starts its own threads
# took a fifth longer than in a plain run.
_PARALLEL_TURN = 0.02
# A busy thread takes the interpreter's lock for 5 ms at a time, and a turn must hold many such spells.
_TURN_BESIDE_THREAD = 0.1
# With steps of this many seconds, a pair may end before an order has been followed by its reverse.
_LONG_STEP = 0.5
# A step that waits for more than this part of its time may be waiting for something that goes on meanwhile.
_MUCH_WAITING = 0.1


@dataclass
class Rounds:
    """Turns that the sides take one after the other, or `together` on their one core.

    `steps` are the seconds of each side's call. With `pauses`, a side is stopped outside its turns. Steps
    that are known to be `computing` are timed by the processor. Turns are far longer beside a `busy_thread`.
    """

    run: PairRun
    forks: Forks
    steps: dict[Target, float]
    pauses: bool
    computing: bool = False
    together: bool = False
    busy_thread: bool = False
    taken: list[dict[Target, Turn]] = field(default_factory=list)
    contended: bool = False
    # The processor time of all sides, and that of their setups.
    seconds: float = 0

    def __post_init__(self) -> None:
        self.watch = CoreWatch(self.run.cores, self.run.claim.cores[0])
        self.calls = dict.fromkeys(self.steps, 0)
        # For a case's first pair: each side's resident bytes, by the number of calls that it had made.
        self.resident: dict[Target, dict[int, int]] = {target: {} for target in self.steps}
        self.totals = {target: Turn(0, 0, 0, 0, 0) for target in self.steps}
        self._paces = turns.paces(self.steps)

    def extend(self, look_at: int = 0) -> None:
        """Adds about a fifth, since a look at the result costs time that grows with the rounds.

        It stops sooner when every side reaches the number of calls to `look_at`.
        """
        before = min(self.calls.values())
        with self.forks.paused(self.pauses and not self.together):
            for _ in range(max(1, len(self.taken) // 10)):
                # Each order is followed by its reverse, which cancels a steady drift of the machine.
                self._take(order := self.run.order())
                if max(self.steps.values()) < min(_LONG_STEP, self.run.plan.longest / 4):
                    self._take(order[::-1])
                if before < look_at <= min(self.calls.values()):
                    break
            for target in self.steps if self.run.plan.first else ():
                self.resident[target][self.calls[target]] = self.forks.ask(target, ReadMemory()).resident
        self.contended = self.watch.contended(self.seconds)

    def times(self) -> list[turns.PairTimes]:
        """What they show for each comparison."""
        state: turns.CoreState = "computing" if self.computing else "contended" if self.contended else "free"
        paired = ([(each[c.old], each[c.new]) for each in self.taken] for c in self.run.comparisons)
        return [turns.pair_times(each, state if self.run.on_one_core else "wall") for each in paired]

    def waiting_share(self) -> float:
        """The part of its time for which a side waits, at least, in the side that waits most."""
        return max(
            min(turns.waiting_share(each[t], self.contended) for each in self.taken) for t in self.steps
        )

    def observers_effect(self) -> float:
        """Return by how much the observer may have changed a ratio, from its part of each side's time."""
        shares = [total.observing / (total.wall + total.untimed) for total in self.totals.values()]
        return max(shares) - min(shares)

    def hands_over_often(self) -> bool:
        return any(all(turns.hands_over_often(each[t]) for each in self.taken) for t in self.steps)

    def miss_a_thread(self) -> bool:
        """Whether a side has a thread that works between its turns, and so is not counted in full."""
        # What precedes the first round is the wait for the other side's warm-up.
        sides = ([each[target] for each in self.taken[1:]] for target in self.steps)
        short = not self.busy_thread and max(self.steps.values()) < _TURN_BESIDE_THREAD
        return short and any(map(turns.has_work_outside, sides))

    def processor_seconds(self) -> list[float]:
        """Each side's, for a call."""
        return [sum(each[target].cpu for each in self.taken) / self.calls[target] for target in self.steps]

    def _take(self, order: list[Target]) -> None:
        usual = self._usual_turn()
        # A turn of a fixed length could keep in time with a periodic cost.
        length = usual * self.run.chance.uniform(0.7, 1.4)
        requests = {}
        for target in order:
            step = self._paces[target]
            # An untimed call refills the caches. It also uses up the time for which a rate limit, or a thread
            # that sleeps, has been running while the other side had its turn.
            lead_in = step < min(usual, _PAUSED_TURN) / 2 or self._some_side_waits()
            requests[target] = TakeTurn(calls_for(length, step), int(lead_in), self.run.way is Way.ALL_CORES)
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
        if self.run.way is Way.ALL_CORES:
            return _PARALLEL_TURN
        return _PAUSED_TURN if self.pauses else _TURN

    def _some_side_waits(self) -> bool:
        if self.together:
            return False
        totals = (total for total in self.totals.values() if total.calls)
        return any(turns.waiting_share(total, contended=True) > _MUCH_WAITING for total in totals)


def calls_for(seconds: float, step: float) -> int:
    return max(1, round(seconds / max(step, 2e-8)))
