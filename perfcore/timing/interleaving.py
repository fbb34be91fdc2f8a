"""One pair: each side builds the case in a fresh fork, warms up, and takes turns with the other on one core.

Usually there are two sides. With more, the same turns give a ratio for each comparison among them.
"""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean

from perfcore.stats import turns
from perfcore.timing.cores import CORES, Cores
from perfcore.timing.metrics import Metric
from perfcore.timing.plans import PlannedComparison, Target
from perfcore.timing.pool import Forks, WorkerPool
from perfcore.worker import protocol
from perfcore.worker.protocol import BuildResult, MetricValue, Reply, Request, TakeTurn, Turn

# A turn is short enough for both sides to meet the same machine, and long beside the hand-over.
_TURN = 0.002
# A pair goes on until its ratio is this precise, or its time is up.
_PRECISION = 0.005
# On a shared machine, turns of about this many seconds are as noisy as one process's luck. A pair that took
# t to get ready then gives the most for its time with turns that last the geometric mean of the two.
_BALANCE = 0.7
# How long each side is watched, once, for a cost that only some calls pay; and the periods in a pair.
_WATCH = 0.2
_PERIODS = 5
# For how long a cheap build is repeated, where each gives a single reading.
_READING_SECONDS = 0.2


@dataclass
class Pace:
    """What earlier pairs have learnt of a case: its time, and the calls between its rare costs, or 0."""

    step: float | None = None
    period: float | None = None


@dataclass(frozen=True)
class Sample:
    """What one pair gave for the old side and the new."""

    values: tuple[MetricValue, MetricValue]
    builds: tuple[BuildResult, BuildResult]


class InterleavedRun:
    """The sides of some comparisons of one case, measured together. Each method gives a sample for each."""

    def __init__(
        self,
        comparisons: Sequence[PlannedComparison],
        pool: WorkerPool,
        timeout: float,
        cores: Cores,
        chance: random.Random,
    ) -> None:
        self._comparisons, self._pool, self._timeout = comparisons, pool, timeout
        self._cores, self._chance = cores, chance
        self._targets = list(dict.fromkeys(target for each in comparisons for target in each.targets))
        *_, self._next_most_threads, self._most_threads = sorted(
            each.launcher.threads for each in self._targets
        )

    def read(self, metric: Metric) -> list[Sample]:
        """Takes a metric that a fork gives once, one side at a time."""
        end, builds = self._cores.clock() + _READING_SECONDS, dict[Target, BuildResult]()
        readings: dict[Target, list[MetricValue]] = {each: [] for each in self._targets}
        while not builds or self._cores.clock() < end:
            with self._forked() as forks, self._cores.claimed(self._most_threads) as claim:
                for target in self._order():
                    builds.setdefault(target, forks.ask(target, target.build(claim.cores)))
                    readings[target].append(forks.ask(target, protocol.ReadMetric(metric.name)))
        means = {target: _mean(each) for target, each in readings.items()}
        return [
            Sample((means[c.old], means[c.new]), (builds[c.old], builds[c.new])) for c in self._comparisons
        ]

    def take_turns(self, pace: Pace, cases: int) -> list[Sample]:
        """Takes the time of a warm step. The interpreters serve `cases` cases, which share their start."""
        with (
            self._forked() as forks,
            self._cores.claimed(self._most_threads, self._next_most_threads) as claim,
        ):
            start, held = self._cores.clock(), claim.cores
            builds: dict[Target, BuildResult] = {}
            stages = self._stages(len(held))
            for stage in stages:
                places = zip(stage, [held, held[::-1]], strict=False)
                builds |= forks.ask_each({target: target.build(place) for target, place in places})
            steps = warm_up(forks, builds, stages, pace)
            scale, imports = len(builds) / 2, max(each.start_seconds for each in forks.workers.values())
            ready = (self._cores.clock() - start) / scale + imports / cases
            if pace.period is None:
                pace.period = _period(forks, stages, max(steps.values()))
            if pace.period:
                # Every process starts at the same point of the cycle, which would bias every pair alike.
                _ask_all(forks, stages, TakeTurn(1 + self._chance.randrange(math.ceil(pace.period))))
            pinned = forks.ask_each({each: protocol.Pin(held[: each.launcher.threads]) for each in builds})
            claim.keep(self._most_threads)
            pausing = not all(each.alone for each in pinned.values())
            times = self._turns(
                forks, steps, pace.period, scale * math.sqrt(_BALANCE * ready), pausing, held[0]
            )
            for target in builds:
                forks.workers[target].pause(False)
                forks.ask(target, protocol.TearDown())
        return [
            Sample((MetricValue(old), MetricValue(new)), (builds[each.old], builds[each.new]))
            for each, (old, new) in zip(self._comparisons, times, strict=True)
        ]

    def _turns(
        self,
        forks: Forks,
        steps: Mapping[Target, float],
        period: float,
        window: float,
        pausing: bool,
        core: int,
    ) -> list[tuple[float, float]]:
        """Rounds of turns, until the ratios are precise or `window` is spent. Gives each comparison's times.

        With `pausing`, a side is stopped between its turns, since its idle threads may spin.
        """
        paces, order = turns.paces(steps), self._order()
        parallel = any(each.launcher.threads > 1 or each.launcher.on_gpu for each in order)
        rounds: list[dict[Target, Turn]] = []
        start, busy, ours = self._cores.clock(), self._cores.busy_seconds(core), 0.0
        for target in order if pausing else ():
            forks.workers[target].pause(True)
        while True:
            # Each order is followed by its reverse, which cancels a steady drift of the machine.
            order = order[::-1] if len(rounds) % 2 else self._order()
            # A turn of a fixed length could keep in time with a periodic cost.
            length = _TURN * self._chance.uniform(0.7, 1.4)
            rounds.append({})
            for target in order:
                lead_in = int(paces[target] < _TURN / 2)
                if pausing:
                    forks.workers[target].pause(False)
                turn = rounds[-1][target] = forks.ask(
                    target, TakeTurn(_calls_for(length, paces[target]), lead_in)
                )
                if pausing:
                    forks.workers[target].pause(True)
                ours += turn.cpu * (1 + lead_in / turn.calls)

            elapsed = self._cores.clock() - start
            if len(rounds) % 2 and sum(steps.values()) < len(steps) / 2:
                continue
            # The kernel counts in ticks of 10 ms, and the hand-overs are ours too.
            contended = self._cores.busy_seconds(core) - busy - ours > 0.02 + 0.2 * elapsed
            state: turns.CoreState = "wall" if parallel else "contended" if contended else "free"
            covered = min(sum(each[target].calls for each in rounds) for target in order) >= _PERIODS * period
            paired = [[(each[c.old], each[c.new]) for each in rounds] for c in self._comparisons]
            precise = len(rounds) >= 8 and all(turns.relative_error(p, state) < _PRECISION for p in paired)
            if covered and (precise or ours > window or elapsed > 4 * window):
                return [turns.step_seconds(each, state) for each in paired]

    @contextmanager
    def _forked(self) -> Iterator[Forks]:
        stages = self._stages(len(self._cores.available()))
        with self._pool.forks(self._targets, self._timeout, stages, self._timeout) as forks:
            yield forks

    def _stages(self, cores: int) -> list[list[Target]]:
        """The sides in twos, which work at once until the turns begin; or singly, if there are too few cores."""
        order, size = self._order(), 2 if self._most_threads + self._next_most_threads <= cores else 1
        return [order[start : start + size] for start in range(0, len(order), size)]

    def _order(self) -> list[Target]:
        """The sides from a random one, forwards or backwards: neighbours stay close, and none is favoured."""
        first = self._chance.randrange(len(self._targets))
        return (self._targets[first:] + self._targets[:first])[:: self._chance.choice([1, -1])]


def warm_up(
    forks: Forks, builds: Mapping[Target, BuildResult], stages: Sequence[Sequence[Target]], pace: Pace
) -> dict[Target, float]:
    """Makes equal numbers of calls until a turn is full and its time has settled. Gives each step's time."""
    steps = {target: build.warm_call or build.first_call for target, build in builds.items()}
    if all(build.warm_call for build in builds.values()) and max(steps.values()) > _TURN:
        return steps
    for attempt in range(12):
        calls = _calls_for(_TURN, pace.step if attempt == 0 and pace.step else max(steps.values()))
        taken = _ask_all(forks, stages, TakeTurn(calls))
        before, steps = (
            steps,
            {k: (turn.wall if turn.blocked else turn.cpu) / calls for k, turn in taken.items()},
        )
        steady = all(before[target] < 1.25 * steps[target] for target in steps)
        # Compilers commonly profile the first call or two. A step of seconds cannot afford to ask.
        if steady and (attempt > 0 or max(steps.values()) > 1):
            break
    pace.step = max(steps.values())
    return steps


def seconds_to_first_result(target: Target, timeout: float) -> float:
    """How long one side takes, alone, to build the case and make its first call."""
    with (
        WorkerPool() as pool,
        pool.forks([target], timeout) as forks,
        CORES.claimed(target.launcher.threads) as claim,
    ):
        start = CORES.clock()
        forks.ask(target, target.build(claim.cores))
        return CORES.clock() - start


def _period(forks: Forks, stages: Sequence[Sequence[Target]], step: float) -> float:
    """The number of calls between those that cost far more than the rest, or 0."""
    calls = _calls_for(_TURN / 8, step)
    count = int(_WATCH / (calls * step))
    if count < 8:
        return 0
    watched = _ask_all(forks, stages, protocol.WatchTurns(calls, count))
    return calls * max(turns.period(each.seconds) for each in watched.values())


def _ask_all(
    forks: Forks, stages: Sequence[Sequence[Target]], request: Request[Reply]
) -> dict[Target, Reply]:
    replies = (forks.ask_each(dict.fromkeys(stage, request)) for stage in stages)
    return {target: reply for each in replies for target, reply in each.items()}


def _calls_for(seconds: float, step: float) -> int:
    return max(1, round(seconds / max(step, 2e-8)))


def _mean(readings: Sequence[MetricValue]) -> MetricValue:
    parts = {name: fmean(each.parts.get(name, 0) for each in readings) for name in readings[0].parts}
    return MetricValue(fmean(each.value for each in readings), parts)
