"""One pair: each side builds the case in a fresh fork, warms up, and takes turns with the other on one core.

Usually there are two sides. With more, the same turns give a ratio for each comparison among them.
"""

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from statistics import fmean

from perfcore.stats import turns
from perfcore.timing.cores import CORES, Cores
from perfcore.timing.metrics import Metric
from perfcore.timing.plans import PlannedComparison, Target
from perfcore.timing.pool import Forks, WorkerPool
from perfcore.worker import protocol
from perfcore.worker.protocol import BuildResult, MetricValue, TakeTurn, Turn

# A turn is short enough for both sides to meet the same machine, and long beside the hand-over.
_TURN = 0.002
# With steps of this many seconds, a pair may end before an order has been followed by its reverse.
_LONG_STEP = 0.5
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
    """What earlier pairs have learnt of a case: the seconds of a `step`, and the calls between rare costs."""

    step: float | None = None
    period: float | None = None


@dataclass(frozen=True)
class Sample:
    """What one pair gave for the old side and the new."""

    values: Sequence[MetricValue]
    builds: Sequence[BuildResult]


@dataclass
class InterleavedRun:
    """The sides of some comparisons of one case, measured together. A method gives a sample for each."""

    comparisons: Sequence[PlannedComparison]
    pool: WorkerPool
    timeout: float
    cores: Cores
    chance: random.Random

    def __post_init__(self) -> None:
        self._targets = list(dict.fromkeys(target for each in self.comparisons for target in each.targets))
        # Those of the two sides that have the most.
        self._threads = sorted((target.launcher.threads for target in self._targets), reverse=True)[:2]

    def read(self, metric: Metric) -> list[Sample]:
        """Takes a metric that a fork gives once, one side at a time."""
        end = self.cores.clock() + _READING_SECONDS
        builds: dict[Target, BuildResult] = {}
        readings: dict[Target, list[MetricValue]] = {target: [] for target in self._targets}
        while not builds or self.cores.clock() < end:
            with self._forked() as forks, self.cores.claimed(self._threads[0]) as claim:
                for target in self._order():
                    builds.setdefault(target, forks.ask(target, target.build(claim.cores)))
                    readings[target].append(forks.ask(target, protocol.ReadMetric(metric.name)))
        return self._samples(([_mean(readings[t]) for t in c.targets] for c in self.comparisons), builds)

    def take_turns(self, pace: Pace, cases: int) -> list[Sample]:
        """Takes the time of a warm step. The interpreters serve `cases` cases, which share their start."""
        # The turns need the cores of one side. Spare ones let two sides build and warm up at once.
        for_turns, spare = self._threads
        with self._forked() as forks, self.cores.claimed(for_turns, spare) as claim:
            start, cores = self.cores.clock(), claim.cores
            builds = self._build(forks, cores)
            steps = warm_up(forks, builds, pace)
            window = _window(forks, self.cores.clock() - start, cases)
            if pace.period is None:
                pace.period = _period(forks, max(steps.values()))
            if pace.period:
                # Every process starts at the same point of the cycle, which would bias every pair alike.
                forks.ask_all(TakeTurn(1 + self.chance.randrange(math.ceil(pace.period))))
            has_threads = forks.ask_each({t: protocol.Pin(cores[: t.launcher.threads]) for t in builds})
            claim.keep(for_turns)
            with forks.paused(any(has_threads.values())):
                times = self._rounds(forks, steps, pace.period, window, cores[0])
            for target in builds:
                forks.ask(target, protocol.TearDown())
        return self._samples(([MetricValue(old), MetricValue(new)] for old, new in times), builds)

    def _build(self, forks: Forks, cores: list[int]) -> dict[Target, BuildResult]:
        builds: dict[Target, BuildResult] = {}
        forks.stages = self._stages(len(cores))
        for stage in forks.stages:
            places = zip(stage, [cores, cores[::-1]], strict=False)
            builds |= forks.ask_each({target: target.build(place) for target, place in places})
        return builds

    def _rounds(
        self, forks: Forks, steps: Mapping[Target, float], period: float, window: float, core: int
    ) -> list[tuple[float, float]]:
        """Gives every side a turn, again and again, until the ratios are precise or `window` is spent."""
        per_call, order = turns.paces(steps), self._order()
        parallel = any(target.launcher.threads > 1 or target.launcher.on_gpu for target in order)
        rounds: list[dict[Target, Turn]] = []
        start, busy, our_cpu = self.cores.clock(), self.cores.busy_seconds(core), 0.0
        while True:
            # Each order is followed by its reverse, which cancels a steady drift of the machine.
            order = order[::-1] if len(rounds) % 2 else self._order()
            # A turn of a fixed length could keep in time with a periodic cost.
            length = _TURN * self.chance.uniform(0.7, 1.4)
            rounds.append({})
            for target in order:
                calls, lead_in = _calls_for(length, per_call[target]), int(per_call[target] < _TURN / 2)
                rounds[-1][target] = forks.ask(target, TakeTurn(calls, lead_in))
                our_cpu += rounds[-1][target].cpu * (1 + lead_in / calls)

            elapsed = self.cores.clock() - start
            if len(rounds) % 2 and fmean(steps.values()) < _LONG_STEP:
                continue
            # The kernel counts in ticks of 10 ms, and the hand-overs are ours too.
            contended = self.cores.busy_seconds(core) - busy - our_cpu > 0.02 + 0.2 * elapsed
            state: turns.CoreState = "wall" if parallel else "contended" if contended else "free"
            covered = min(sum(each[target].calls for each in rounds) for target in order) >= _PERIODS * period
            paired = [[(each[c.old], each[c.new]) for each in rounds] for c in self.comparisons]
            precise = len(rounds) >= 8 and all(turns.relative_error(p, state) < _PRECISION for p in paired)
            if covered and (precise or our_cpu > window or elapsed > 4 * window):
                return [turns.step_seconds(each, state) for each in paired]

    def _samples(
        self, values: Iterable[list[MetricValue]], builds: dict[Target, BuildResult]
    ) -> list[Sample]:
        paired = zip(values, self.comparisons, strict=True)
        return [Sample(each, [builds[planned.old], builds[planned.new]]) for each, planned in paired]

    def _forked(self) -> AbstractContextManager[Forks]:
        stages = self._stages(len(self.cores.available()))
        return self.pool.forks(self._targets, self.timeout, stages, import_timeout=self.timeout)

    def _stages(self, cores: int) -> list[list[Target]]:
        """The sides in twos, which work at once until the turns begin; or singly, on too few cores."""
        order, size = self._order(), 2 if sum(self._threads) <= cores else 1
        return [order[start : start + size] for start in range(0, len(order), size)]

    def _order(self) -> list[Target]:
        """The sides from a random one, forwards or backwards: neighbours stay close, and none is favoured."""
        first = self.chance.randrange(len(self._targets))
        return (self._targets[first:] + self._targets[:first])[:: self.chance.choice([1, -1])]


def warm_up(forks: Forks, builds: Mapping[Target, BuildResult], pace: Pace) -> dict[Target, float]:
    """Makes equal numbers of calls until a turn is full and its time has settled. Gives each step's time."""
    steps = {target: build.warm_call or build.first_call for target, build in builds.items()}
    if all(build.warm_call for build in builds.values()) and max(steps.values()) > _TURN:
        return steps
    for attempt in range(12):
        calls = _calls_for(_TURN, pace.step if attempt == 0 and pace.step else max(steps.values()))
        before, taken = steps, forks.ask_all(TakeTurn(calls))
        steps = {target: (turn.wall if turn.blocked else turn.cpu) / calls for target, turn in taken.items()}
        steady = all(before[target] < 1.25 * steps[target] for target in steps)
        # Compilers commonly profile the first call or two. A step of seconds cannot afford to ask.
        if steady and (attempt > 0 or max(steps.values()) > 1):
            break
    pace.step = max(steps.values())
    return steps


def seconds_to_first_result(target: Target, timeout: float) -> float:
    """How long one side takes, alone, to build the case and make its first call."""
    threads = target.launcher.threads
    with WorkerPool() as pool, pool.forks([target], timeout) as forks, CORES.claimed(threads) as claim:
        start = CORES.clock()
        forks.ask(target, target.build(claim.cores))
        return CORES.clock() - start


def _window(forks: Forks, seconds_to_build: float, cases: int) -> float:
    """For how many seconds to take turns, given what the pair has cost so far. See `_BALANCE`."""
    pairs, imports = len(forks.workers) / 2, max(worker.start_seconds for worker in forks.workers.values())
    return pairs * math.sqrt(_BALANCE * (seconds_to_build / pairs + imports / cases))


def _period(forks: Forks, step: float) -> float:
    """The number of calls between those that cost far more than the rest, or 0."""
    calls = _calls_for(_TURN / 8, step)
    count = int(_WATCH / (calls * step))
    if count < 8:
        return 0
    return calls * max(map(turns.period, forks.ask_all(protocol.WatchTurns(calls, count)).values()))


def _calls_for(seconds: float, step: float) -> int:
    return max(1, round(seconds / max(step, 2e-8)))


def _mean(readings: Sequence[MetricValue]) -> MetricValue:
    parts = {name: fmean(each.parts.get(name, 0) for each in readings) for name in readings[0].parts}
    return MetricValue(fmean(each.value for each in readings), parts)
