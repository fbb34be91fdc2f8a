"""From the clocks of a pair's turns to a time for each side, its precision, and any cost that recurs."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal, TypeVar

from perfcore.worker.protocol import Turn

# `wall`: several cores or a GPU, where only the wall clock means anything. `computing`: the steps are known
# to keep their core busy. Otherwise the core was `free`, or `contended` by other programs.
CoreState = Literal["wall", "free", "contended", "computing"]

# Beyond this ratio the sides stop making equal numbers of calls, or the faster would stay cold.
_LOPSIDED = 10
# A spike is a turn of this many times the usual length. Spikes matter from this share of the time.
_SPIKE = 2.5
_WORTH_COVERING = 0.03
SPIKES_FOR_A_PERIOD = 3
# At ten times this, sharing a core cost a step 13%, and hid a fifth of a planted change.
_MOST_WAITS_A_SECOND = 300
# Idle threads that were stopped take some time merely to go on.
_LEAST_OUTSIDE = 0.004

# A turn of the old side, and one of the new.
Round = tuple[Turn, Turn]
_Side = TypeVar("_Side")


@dataclass(frozen=True)
class PairTimes:
    """Each side's seconds for a call, and the variance of their log ratio, which a single round lacks.

    `spikes` has, for each side, the number of calls made by the end of each spike, if the spikes matter.
    """

    old: float
    new: float
    variance: float | None
    spikes: Sequence[Sequence[int]]

    @property
    def log_ratio(self) -> float:
        return math.log(self.new / self.old)


def paces(steps: Mapping[_Side, float]) -> dict[_Side, float]:
    """The time of a step by which each side's turns are sized: that of the slowest side near it."""
    found = {}
    leader = math.inf
    for side in sorted(steps, key=lambda side: -steps[side]):
        found[side] = leader = steps[side] if leader > _LOPSIDED * steps[side] else leader
    return found


def pair_times(rounds: Sequence[Round], core: CoreState) -> PairTimes:
    """Each side's total over its calls. A minimum or a median would hide a cost that only some calls pay."""
    seconds = []
    spikes = []
    times = []
    for side, own in enumerate(zip(*turn_seconds(rounds, core), strict=True)):
        evened, found = _evened(own, [each[side] for each in rounds])
        seconds.append(sum(evened) / sum(each[side].calls for each in rounds))
        times.append([each * len(evened) / sum(evened) for each in evened])
        spikes.append(found)
    count = len(rounds)
    squares = sum((new - old) ** 2 for old, new in zip(*times, strict=True))
    return PairTimes(seconds[0], seconds[1], squares / (count - 1) / count if count > 1 else None, spikes)


def turn_seconds(rounds: Sequence[Round], core: CoreState) -> list[tuple[float, float]]:
    """Each turn's wall time, less what other programs took from it.

    Where neither side waited for anything, that is exactly the processor time. Where one did, its waiting
    is its own cost, and counts. On a contended core that waiting has to be told from queueing: it is at
    least what the run queue does not explain, and at least that of the side's least disturbed turn.
    """
    least = [min((turns[k].wall - turns[k].cpu) / turns[k].calls for turns in rounds) for k in (0, 1)]

    def seconds(turns: Round, k: int) -> float:
        turn = turns[k]
        if core != "wall" and not (turns[0].blocked or turns[1].blocked):
            return turn.cpu
        if core in ("wall", "free"):
            return turn.wall
        if core == "computing" and turn.ran_children:
            return turn.cpu
        surely = least[k] * turn.calls if core == "contended" else 0
        return turn.cpu + turn.blocked * max(surely, turn.wall - turn.cpu - turn.queued)

    return [(seconds(turns, 0), seconds(turns, 1)) for turns in rounds]


def summed(first: Turn, second: Turn) -> Turn:
    """Return the clocks of two turns together."""
    totals = {name: value + getattr(second, name) for name, value in vars(first).items()}
    return Turn(**totals | {"ran_children": first.ran_children or second.ran_children})


def waiting_share(turn: Turn, contended: bool) -> float:
    """The part of a turn, taken alone, in which the code waited for something other than its core."""
    # A parent may be queued behind its own child, whose time is in `cpu` already.
    queued = turn.queued if contended and not turn.ran_children else 0
    return turn.blocked * (turn.wall - turn.cpu - queued) / turn.wall


def hands_over_often(turn: Turn) -> bool:
    """Whether its threads pass work to each other so often that sharing a core would make them slower."""
    return turn.waits > 5 + _MOST_WAITS_A_SECOND * turn.cpu


def has_work_outside(turns: Sequence[Turn]) -> bool:
    """Whether other threads took a good part of one side's processor time between these turns of it."""
    return sum(turn.outside for turn in turns) > _LEAST_OUTSIDE + 0.1 * sum(turn.cpu for turn in turns)


def calls_to_cover(spikes: Sequence[int]) -> int:
    """How many calls would show whether these spikes recur, and with what period."""
    longest = max((later - earlier for earlier, later in pairwise([0, *spikes])), default=0)
    enough = spikes[SPIKES_FOR_A_PERIOD - 1 : SPIKES_FOR_A_PERIOD]
    return enough[0] if enough else math.ceil(1.1 * SPIKES_FOR_A_PERIOD * longest)


def _evened(times: Sequence[float], turns: Sequence[Turn]) -> tuple[Sequence[float], list[int]]:
    """The times with any periodic cost shared among all calls, and where the spikes were.

    As they are, the times would depend on whether the pair ended just before a spike or just after.
    """
    usual = statistics.median(time / turn.calls for time, turn in zip(times, turns, strict=True))
    plain = [usual * turn.calls for turn in turns]
    excess = {at: time - plain[at] for at, time in enumerate(times) if time > _SPIKE * plain[at]}
    if sum(excess.values()) < _WORTH_COVERING * sum(times):
        return times, []
    made = list(accumulate(turn.calls + turn.lead_in for turn in turns))
    spikes = [made[at] for at in excess]
    # A spike of the machine's own making is far smaller than those of a cost that matters, or as rare.
    large = {at: each for at, each in excess.items() if each > max(excess.values()) / 4}
    period = _period([made[at] for at in large], max(turn.calls for turn in turns), made[-1])
    if not period:
        return times, spikes
    per_call = statistics.fmean(large.values()) / period
    evened = [time - large.get(at, 0) + per_call * turns[at].calls for at, time in enumerate(times)]
    return evened, [made[at] for at in large]


def _period(spikes: Sequence[int], resolution: int, calls: int) -> float | None:
    """The calls between spikes, if they are regular throughout. One may be lost in an untimed call."""
    if len(spikes) < SPIKES_FOR_A_PERIOD:
        return None
    gaps = [later - earlier for earlier, later in pairwise(spikes)]
    usual = statistics.median_low(gaps)
    periods = sum(max(1, round(gap / usual)) for gap in gaps)
    period = sum(gaps) / periods
    slack = 0.05 * usual + resolution
    regular = all(abs(gap - period * max(1, round(gap / period))) <= slack for gap in gaps)
    throughout = calls < (len(spikes) + 1) * 1.2 * period
    return period if regular and throughout and period > 3 * resolution else None
