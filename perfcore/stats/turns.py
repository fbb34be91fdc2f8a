"""Statistics of interleaved timings: each side's time per call, its variance, and periodic spikes.

The old and the new side run alternately. A "turn" is one side's batch of consecutive calls.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal, TypeVar

from perfcore.worker.protocol import Turn

# How the core was used, which decides the clock to read.
# `wall`: the case uses several cores or a GPU, so only wall time is meaningful.
# `free`: no other program used the core. `contended`: other programs did.
# `computing`: the calls are known to keep their core busy.
CoreState = Literal["wall", "free", "contended", "computing"]

# Beyond this ratio of speeds the sides make unequal numbers of calls, or the faster side would stay cold.
_MAX_SPEED_RATIO = 10
# A spike is a turn that takes this many times the usual time.
_SPIKE_FACTOR = 2.5
# Spikes matter if they take this fraction of the time.
_MIN_SPIKE_SHARE = 0.03
SPIKES_FOR_A_PERIOD = 3
# At ten times this rate, sharing a core slowed a call by 13% and hid a fifth of a known change.
_MOST_WAITS_A_SECOND = 300
# Idle threads use some CPU seconds merely to resume after being stopped. This much is ignored.
_RESUME_SECONDS = 0.004

# A turn of the old side, and one of the new.
Round = tuple[Turn, Turn]
_Side = TypeVar("_Side")


@dataclass(frozen=True)
class PairTimes:
    """The seconds per call of one process of each side, which ran alternating batches of calls.

    `variance` is the variance of log(new / old), or None if each side ran only one batch. For each
    side, `spikes` lists the total number of calls made by the end of each unusually slow batch. The
    list is empty if those batches took a negligible time.
    """

    old: float
    new: float
    variance: float | None
    spikes: Sequence[Sequence[int]]

    @property
    def log_ratio(self) -> float:
        return math.log(self.new / self.old)


def sizing_seconds(call_seconds: Mapping[_Side, float]) -> dict[_Side, float]:
    """Return the call duration to assume for each side when choosing its number of calls per batch.

    `call_seconds` holds the measured durations. Sides of similar speed are all given the duration
    of the slowest among them, so that they make equal numbers of calls.
    """
    found = {}
    slowest = math.inf
    for side in sorted(call_seconds, key=lambda side: -call_seconds[side]):
        if slowest > _MAX_SPEED_RATIO * call_seconds[side]:
            slowest = call_seconds[side]
        found[side] = slowest
    return found


def pair_times(rounds: Sequence[Round], core: CoreState) -> PairTimes:
    """Return each side's mean seconds per call, and the variance of log(new mean / old mean).

    The mean is used because a minimum or a median would hide a cost that only some calls pay.
    """
    seconds = []
    spikes = []
    times = []
    for side, own in enumerate(zip(*turn_seconds(rounds, core), strict=True)):
        evened, found = _spread_periodic_cost(own, [each[side] for each in rounds])
        seconds.append(sum(evened) / sum(each[side].calls for each in rounds))
        times.append([each * len(evened) / sum(evened) for each in evened])
        spikes.append(found)
    count = len(rounds)
    squares = sum((new - old) ** 2 for old, new in zip(*times, strict=True))
    return PairTimes(seconds[0], seconds[1], squares / (count - 1) / count if count > 1 else None, spikes)


def turn_seconds(rounds: Sequence[Round], core: CoreState) -> list[tuple[float, float]]:
    """Return the old and new side's seconds in each round, excluding time lost to other programs.

    A round has one timed batch of calls from each side. Time spent blocked (asleep or waiting for
    I/O) is part of a side's cost, but time spent waiting for a busy core is not. So if neither side
    blocked, the seconds are CPU time. If a side blocked while other programs used the core, its
    blocked time is estimated and added to its CPU time. The estimate is the larger of:

    - the batch's off-CPU time, minus the time it waited in the kernel's run queue;
    - the side's lowest off-CPU time per call in any batch, times the calls in this batch.

    If `core` is "wall", none of this applies, and the seconds are always wall time.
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
        if not turn.blocked:
            return turn.cpu
        least_wait = least[k] * turn.calls if core == "contended" else 0
        return turn.cpu + max(least_wait, turn.wall - turn.cpu - turn.queued)

    return [(seconds(turns, 0), seconds(turns, 1)) for turns in rounds]


def summed(first: Turn, second: Turn) -> Turn:
    """Combine the timings of two batches of calls into one, by adding up their times and counts."""
    totals = {name: value + getattr(second, name) for name, value in vars(first).items()}
    return Turn(**totals | {"ran_children": first.ran_children or second.ran_children})


def waiting_share(turn: Turn, contended: bool) -> float:
    """Return the fraction of the wall time that a batch of calls spent blocked, such as on I/O.

    If `contended` is true, time spent waiting for a free CPU core does not count as blocked.
    """
    # A parent may be queued behind its own child, whose time is already counted in `cpu`.
    queued = turn.queued if contended and not turn.ran_children else 0
    return (turn.wall - turn.cpu - queued) / turn.wall if turn.blocked else 0


def hands_over_often(turn: Turn) -> bool:
    """Return whether a case's threads blocked so often that sharing one core would slow them.

    `turn` holds the measurements of one timed batch of calls.
    """
    return turn.waits > 5 + _MOST_WAITS_A_SECOND * turn.cpu


def has_work_outside(turns: Sequence[Turn]) -> bool:
    """Return whether a side's background threads used significant CPU time while it was not timed."""
    return sum(turn.outside for turn in turns) > _RESUME_SECONDS + 0.1 * sum(turn.cpu for turn in turns)


def calls_to_cover(spikes: Sequence[int]) -> int:
    """Return how many calls of a case are needed to see whether its slow spikes are periodic.

    A spike is an unusually slow batch of calls. For each spike so far, `spikes` holds the total
    number of calls that had been made when it ended.
    """
    if len(spikes) >= SPIKES_FOR_A_PERIOD:
        return spikes[SPIKES_FOR_A_PERIOD - 1]
    longest = max((later - earlier for earlier, later in pairwise([0, *spikes])), default=0)
    return math.ceil(1.1 * SPIKES_FOR_A_PERIOD * longest)


def _spread_periodic_cost(times: Sequence[float], turns: Sequence[Turn]) -> tuple[Sequence[float], list[int]]:
    """Spread a cost that recurs every N calls evenly over all calls.

    Otherwise the result would depend on whether timing stopped just before or just after that cost.
    `turns` are batches of calls, and `times` has the duration of each. Return the adjusted
    durations, and the cumulative call count at the end of each unusually slow batch.
    """
    usual = statistics.median(time / turn.calls for time, turn in zip(times, turns, strict=True))
    plain = [usual * turn.calls for turn in turns]
    excess = {at: time - plain[at] for at, time in enumerate(times) if time > _SPIKE_FACTOR * plain[at]}
    if sum(excess.values()) < _MIN_SPIKE_SHARE * sum(times):
        return times, []
    made = list(accumulate(turn.calls + turn.lead_in for turn in turns))
    spikes = [made[at] for at in excess]
    # Look for a period only among the largest spikes. Spikes from machine noise are far smaller, or rare.
    large = {at: each for at, each in excess.items() if each > max(excess.values()) / 4}
    period = _period([made[at] for at in large], max(turn.calls for turn in turns), made[-1])
    if not period:
        return times, spikes
    per_call = statistics.fmean(large.values()) / period
    evened = [time - large.get(at, 0) + per_call * turns[at].calls for at, time in enumerate(times)]
    return evened, [made[at] for at in large]


def _period(spikes: Sequence[int], resolution: int, calls: int) -> float | None:
    """Return N if the case has an unusually slow call about every N calls, or else None.

    `spikes` holds the position of each slow call among the `calls` made in total, accurate to
    within `resolution` calls. The slow calls must recur from start to end. A gap between two of
    them may be a multiple of N, because some calls are not timed and so a slow one can be missed.
    """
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
