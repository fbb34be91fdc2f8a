"""From the clocks of a pair's turns to a time for each side, and to the length that a pair needs."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

from perfcore.worker.protocol import Turn

# `wall`: several cores or a GPU, where only the wall clock means anything. Otherwise the one core's state.
CoreState = Literal["wall", "free", "contended"]

# Beyond this ratio the sides stop making equal numbers of calls, or the faster would stay cold.
_LOPSIDED = 10
_SPIKE = 2.5
_WORTH_COVERING = 0.015


# A turn of the old side, and one of the new.
Round = tuple[Turn, Turn]
_Side = TypeVar("_Side")


def paces(steps: Mapping[_Side, float]) -> dict[_Side, float]:
    """The time of a step by which each side's turns are sized: that of the slowest side near it."""
    found, leader = {}, math.inf
    for side in sorted(steps, key=lambda side: -steps[side]):
        found[side] = leader = steps[side] if leader > _LOPSIDED * steps[side] else leader
    return found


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
        if core != "contended":
            return turn.wall
        return turn.cpu + turn.blocked * max(least[k] * turn.calls, turn.wall - turn.cpu - turn.queued)

    return [(seconds(turns, 0), seconds(turns, 1)) for turns in rounds]


def step_seconds(rounds: Sequence[Round], core: CoreState) -> tuple[float, float]:
    """Each side's total over its calls. A minimum or a median would hide a cost that only some calls pay."""
    times = turn_seconds(rounds, core)
    old, new = (sum(each[k] for each in times) / sum(turns[k].calls for turns in rounds) for k in (0, 1))
    return old, new


def relative_error(rounds: Sequence[Round], core: CoreState) -> float:
    """The standard error of the pair's own ratio, from how its rounds scatter."""
    times = turn_seconds(rounds, core)
    old, new = (statistics.fmean(each[k] for each in times) for k in (0, 1))
    return statistics.stdev(each[1] / new - each[0] / old for each in times) / math.sqrt(len(times))


def period(times: Sequence[float]) -> float:
    """The mean number of turns between those that cost far more than the rest, if they matter; else 0."""
    typical = statistics.median(times)
    spikes = [time for time in times if time > _SPIKE * typical]
    excess = sum(spikes) - typical * len(spikes)
    return len(times) / len(spikes) if excess > _WORTH_COVERING * sum(times) else 0
