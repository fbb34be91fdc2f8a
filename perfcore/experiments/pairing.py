"""One case in one pair of interpreters: both build it, warm up in step, and take turns on one core."""

import math
import os
import random
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from perfcore.experiments import turns
from perfcore.experiments.turns import Core, Round, Turn
from perfcore.experiments.workers import Failed, Skipped, Worker
from perfcore.worker.channel import Message

SIDES = ("old", "new")

# A turn is short enough for both sides to meet the same machine, and long beside the hand-over.
_TURN = 0.002
# Beyond this ratio the sides stop making equal numbers of calls, or the faster would stay cold.
_LOPSIDED = 10
# A pair goes on until its ratio is this precise, or its time is up.
_PRECISION = 0.005
# On a shared machine, turns of about this many seconds are as noisy as one process's luck. A pair that took
# t to get ready then gives the most for its time with turns that last the geometric mean of the two.
_BALANCE = 0.7
# How long each side is watched, once, for a cost that only some calls pay; and the periods in a pair.
_WATCH = 0.2
_PERIODS = 5


@dataclass(frozen=True)
class Entrant:
    """One side's part in a case: what its worker imports before it forks, and what the fork builds."""

    preload: Message
    build: Message
    threads: int = 1
    on_gpu: bool = False


@dataclass
class Pace:
    """What earlier pairs have learnt about a case. `period` is in calls, and None until it is watched."""

    step: float | None = None
    period: float | None = None


@dataclass(frozen=True)
class Sample:
    seconds: tuple[float, float]
    builds: Sequence[Message]


@dataclass
class Pair:
    workers: Sequence[Worker]
    entrants: Sequence[Entrant]
    timeout: float
    chance: random.Random
    _groups: list[int] = field(default_factory=list)

    def first_calls(self) -> Sample:
        """One side at a time. Cheap builds are repeated, since each gives a single call."""
        cores, end = self._shuffled_cores(), time.monotonic() + 0.2
        builds: list[list[Message]] = []
        while not builds or time.monotonic() < end:
            with self._forked():
                built = {k: self._ask(k, self._build_request(k, cores)) for k in self._order()}
            builds.append([built[0], built[1]])
        old, new = (sum(each[k]["first_call"] for each in builds) / len(builds) for k in (0, 1))
        return Sample((old, new), builds[0])

    def steady(self, pace: Pace, cases: int) -> Sample:
        """`cases` is the number that this pair of interpreters serves, which share the cost of its start."""
        cores = self._shuffled_cores()
        with self._forked():
            start = time.monotonic()
            # Nothing is timed yet, so the sides get ready at once, on cores of their own if there are enough.
            apart = len(cores) >= sum(entrant.threads for entrant in self.entrants)
            ends = dict(zip(self._order(), [cores, cores[::-1]], strict=True))
            builds = self._both([self._build_request(k, ends[k]) for k in (0, 1)], at_once=apart)
            steps = self._warm_up(builds, pace)
            window = math.sqrt(_BALANCE * (time.monotonic() - start + self._start_seconds() / cases))
            if pace.period is None:
                pace.period = self._watch(steps)
            if pace.period:
                # Every process starts at the same point of the cycle, which would bias every pair alike.
                self._both([{"do": "turn", "calls": 1 + self.chance.randrange(math.ceil(pace.period))}] * 2)
            moves = self._both(
                [{"do": "move", "cores": cores[: entrant.threads]} for entrant in self.entrants]
            )
            rest = not all(move["alone"] for move in moves)
            return Sample(self._take_turns(steps, pace.period, window, cores[0], rest), builds)

    def _start_seconds(self) -> float:
        return max(worker.start_seconds for worker in self.workers)

    def _warm_up(self, builds: Sequence[Message], pace: Pace) -> list[float]:
        """Equal numbers of calls, until a turn is full and its time has settled. Gives the time of a step."""
        steps = [build.get("warm_call") or build["first_call"] for build in builds]
        if all(build.get("warm_call") for build in builds) and max(steps) > _TURN:
            return steps
        for attempt in range(12):
            calls = _calls_for(_TURN, pace.step if attempt == 0 and pace.step else max(steps))
            replies = self._both([{"do": "turn", "calls": calls}] * 2)
            before, steps = steps, [_undisturbed(reply) / calls for reply in replies]
            steady = all(then < 1.25 * now for then, now in zip(before, steps, strict=True))
            # Compilers commonly profile the first call or two. A step of seconds cannot afford to ask.
            if steady and (attempt > 0 or max(steps) > 1):
                break
        pace.step = max(steps)
        return steps

    def _watch(self, steps: Sequence[float]) -> float:
        calls = _calls_for(_TURN / 8, max(steps))
        count = int(_WATCH / (calls * max(steps)))
        if count < 8:
            return 0
        traces = self._both([{"do": "trace", "calls": calls, "turns": count}] * 2)
        return calls * max(turns.period(trace["turns"]) for trace in traces)

    def _take_turns(
        self, steps: Sequence[float], period: float, window: float, core: int, rest: bool
    ) -> tuple[float, float]:
        lopsided = max(steps) > _LOPSIDED * min(steps)
        paces = steps if lopsided else [max(steps)] * 2
        parallel = any(entrant.threads > 1 or entrant.on_gpu for entrant in self.entrants)
        rounds: list[Round] = []
        start, busy, order, ours = time.monotonic(), _busy_seconds(core), self._order(), 0.0
        if rest:
            self._signal(0, signal.SIGSTOP)
            self._signal(1, signal.SIGSTOP)
        while True:
            # Each order is followed by its reverse, which cancels a steady drift of the machine.
            order = order[::-1] if len(rounds) % 2 else self._order()
            # A turn of a fixed length could keep in time with a periodic cost.
            length = _TURN * self.chance.uniform(0.7, 1.4)
            taken = {}
            for k in order:
                lead_in = int(paces[k] < _TURN / 2)
                taken[k] = self._turn(k, _calls_for(length, paces[k]), lead_in, rest)
                ours += taken[k].cpu * (1 + lead_in / taken[k].calls)
            rounds.append((taken[0], taken[1]))

            elapsed = time.monotonic() - start
            if len(rounds) % 2 and sum(steps) < 1:
                continue
            # The kernel counts in ticks of 10 ms, and the hand-overs are ours too.
            contended = _busy_seconds(core) - busy - ours > 0.02 + 0.2 * elapsed
            state: Core = "wall" if parallel else "contended" if contended else "free"
            covered = min(sum(each[k].calls for each in rounds) for k in (0, 1)) >= _PERIODS * period
            precise = len(rounds) >= 8 and turns.relative_error(rounds, state) < _PRECISION
            if covered and (precise or ours > window or elapsed > 4 * window):
                return turns.step_seconds(rounds, state)

    def _turn(self, k: int, calls: int, lead_in: int, rest: bool) -> Turn:
        """With `rest`, a side is stopped between its turns, since its idle threads may spin."""
        if rest:
            self._signal(k, signal.SIGCONT)
        turn = Turn(**self._ask(k, {"do": "turn", "calls": calls, "lead_in": lead_in}))
        if rest:
            self._signal(k, signal.SIGSTOP)
        return turn

    def _signal(self, k: int, number: int) -> None:
        # A fork that has died is reported by the next request.
        with suppress(ProcessLookupError):
            os.killpg(self._groups[k], number)

    @contextmanager
    def _forked(self) -> Iterator[None]:
        with ExitStack() as stack:
            for worker in self.workers:
                stack.callback(worker.end_fork)
            replies = self._both([{"do": "fork", **entrant.preload} for entrant in self.entrants])
            self._groups = [reply["pid"] for reply in replies]
            yield

    def _build_request(self, k: int, cores: Sequence[int]) -> Message:
        return {"do": "build", **self.entrants[k].build, "cores": cores[: self.entrants[k].threads]}

    def _ask(self, k: int, request: Message) -> Message:
        self.workers[k].post(request)
        with _blamed_on(k):
            return self.workers[k].reply(self.timeout)

    def _both(self, requests: Sequence[Message], at_once: bool = True) -> list[Any]:
        if not at_once:
            return [self._ask(k, request) for k, request in enumerate(requests)]
        for k in self._order():
            self.workers[k].post(requests[k])
        replies = []
        for k, worker in enumerate(self.workers):
            with _blamed_on(k):
                replies.append(worker.reply(self.timeout))
        return replies

    def _order(self) -> list[int]:
        return self.chance.sample([0, 1], 2)

    def _shuffled_cores(self) -> list[int]:
        cores = sorted(os.sched_getaffinity(0))
        return self.chance.sample(cores, len(cores))


@contextmanager
def _blamed_on(k: int) -> Iterator[None]:
    try:
        yield
    except (Failed, Skipped) as error:
        error.side = SIDES[k]
        raise


def _calls_for(seconds: float, step: float) -> int:
    return max(1, round(seconds / max(step, 2e-8)))


def _undisturbed(reply: Message) -> float:
    return float(reply["wall"] if reply["blocked"] else reply["cpu"])


def _busy_seconds(core: int) -> float:
    with open("/proc/stat") as table:
        ticks = next((line.split()[1:4] for line in table if line.startswith(f"cpu{core} ")), [])
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
