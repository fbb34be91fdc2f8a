"""One case in fresh interpreters, a side in each: all build it, warm up in step, and take turns on one core.

Usually there are two sides. With more, the same turns give a ratio for each pair that is asked for.
"""

import math
import os
import random
import signal
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from statistics import fmean

from perfcore.stats import turns
from perfcore.stats.turns import Core, Turn
from perfcore.timing import cores
from perfcore.timing.workers import Failed, Skipped, Worker
from perfcore.worker.protocol import Message

SIDES = ("old", "new")

# The seats of an old side and a new one.
Pair = tuple[int, int]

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
_TIMES = ("first_call", "imports")


@dataclass(frozen=True)
class Entrant:
    """One side's part in a case: what its worker imports before it forks, and what the fork builds.

    Entrants of one `family` may share an interpreter. A `whole` program has a first call and no other.
    """

    preload: Message
    build: Message
    threads: int = 1
    on_gpu: bool = False
    family: str = ""
    timeout: float | None = None
    whole: bool = False


@dataclass
class Pace:
    """What earlier heats have learnt about a case. `period` is in calls, and None until it is watched."""

    step: float | None = None
    period: float | None = None


@dataclass(frozen=True)
class Sample:
    seconds: tuple[float, float]
    builds: Sequence[Message]


@dataclass
class Heat:
    """`workers` and `entrants` go by seat. A side that fails or skips raises, with its `seat` set."""

    workers: Mapping[int, Worker]
    entrants: Mapping[int, Entrant]
    pairs: Sequence[Pair]
    timeout: float
    chance: random.Random
    _groups: dict[int, int] = field(default_factory=dict)
    # The number of cores that it has while the sides get ready.
    _held: int = 0

    def first_calls(self) -> list[Sample]:
        """One side at a time. Cheap builds are repeated, since each gives a single call."""
        end = cores.clock() + 0.2
        builds: list[dict[int, Message]] = []
        while not builds or cores.clock() < end:
            with self._forked(), cores.claimed(self._threads[-1]) as claim:
                builds.append({k: self._ask(k, self._build_request(k, claim.cores)) for k in self._order()})
        means = {
            k: first | {key: fmean(each[k].get(key, 0) for each in builds) for key in _TIMES if key in first}
            for k, first in builds[0].items()
        }
        return [
            Sample((means[a]["first_call"], means[b]["first_call"]), (means[a], means[b]))
            for a, b in self.pairs
        ]

    def steady(self, pace: Pace, cases: int) -> list[Sample]:
        """`cases` is the number that these interpreters serve, which share the cost of their start."""
        with self._forked(), cores.claimed(self._threads[-1], spare=self._threads[-2]) as claim:
            start, held = time.monotonic(), claim.cores
            self._held = len(held)
            builds: dict[int, Message] = {}
            for together in self._at_once(self._held):
                places = zip(together, [held, held[::-1]], strict=False)
                builds |= self._gather({k: self._build_request(k, place) for k, place in places})
            steps = self._warm_up(builds, pace)
            scale = len(self.entrants) / 2
            ready = (time.monotonic() - start) / scale + self._start_seconds() / cases
            if pace.period is None:
                pace.period = self._watch(max(steps.values()))
            if pace.period:
                # Every process starts at the same point of the cycle, which would bias every pair alike.
                self._all({"do": "turn", "calls": 1 + self.chance.randrange(math.ceil(pace.period))})
            moves = self._gather(
                {k: {"do": "move", "cores": held[: each.threads]} for k, each in self.entrants.items()}
            )
            claim.keep(self._threads[-1])
            rest = not all(move["alone"] for move in moves.values())
            times = self._take_turns(steps, pace.period, scale * math.sqrt(_BALANCE * ready), rest, held[0])
            for k in (k for k, build in builds.items() if build.get("finish")):
                self._signal(k, signal.SIGCONT)
                self._ask(k, {"do": "finish"})
        return [Sample(each, (builds[a], builds[b])) for each, (a, b) in zip(times, self.pairs, strict=True)]

    @property
    def _threads(self) -> list[int]:
        return sorted(entrant.threads for entrant in self.entrants.values())

    def _start_seconds(self) -> float:
        return max(self.workers[k].start_seconds for k in self.entrants)

    def _warm_up(self, builds: Mapping[int, Message], pace: Pace) -> dict[int, float]:
        """Equal numbers of calls, until a turn is full and its time has settled. Gives the time of a step."""
        steps = {k: build.get("warm_call") or build["first_call"] for k, build in builds.items()}
        if all(build.get("warm_call") for build in builds.values()) and max(steps.values()) > _TURN:
            return steps
        for attempt in range(12):
            calls = _calls_for(_TURN, pace.step if attempt == 0 and pace.step else max(steps.values()))
            replies = self._all({"do": "turn", "calls": calls})
            before, steps = steps, {k: _undisturbed(reply) / calls for k, reply in replies.items()}
            steady = all(before[k] < 1.25 * steps[k] for k in steps)
            # Compilers commonly profile the first call or two. A step of seconds cannot afford to ask.
            if steady and (attempt > 0 or max(steps.values()) > 1):
                break
        pace.step = max(steps.values())
        return steps

    def _watch(self, step: float) -> float:
        calls = _calls_for(_TURN / 8, step)
        count = int(_WATCH / (calls * step))
        if count < 8:
            return 0
        traces = self._all({"do": "trace", "calls": calls, "turns": count})
        return calls * max(turns.period(trace["turns"]) for trace in traces.values())

    def _take_turns(
        self, steps: Mapping[int, float], period: float, window: float, rest: bool, core: int
    ) -> list[tuple[float, float]]:
        paces = turns.paces(steps)
        parallel = any(entrant.threads > 1 or entrant.on_gpu for entrant in self.entrants.values())
        rounds: list[dict[int, Turn]] = []
        start, busy, order, ours = time.monotonic(), _busy_seconds(core), self._order(), 0.0
        for k in self.entrants if rest else ():
            self._signal(k, signal.SIGSTOP)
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
            rounds.append(taken)

            elapsed = time.monotonic() - start
            if len(rounds) % 2 and sum(steps.values()) < len(steps) / 2:
                continue
            # The kernel counts in ticks of 10 ms, and the hand-overs are ours too.
            contended = _busy_seconds(core) - busy - ours > 0.02 + 0.2 * elapsed
            state: Core = "wall" if parallel else "contended" if contended else "free"
            covered = min(sum(each[k].calls for each in rounds) for k in steps) >= _PERIODS * period
            paired = [[(each[a], each[b]) for each in rounds] for a, b in self.pairs]
            precise = len(rounds) >= 8 and all(turns.relative_error(p, state) < _PRECISION for p in paired)
            if covered and (precise or ours > window or elapsed > 4 * window):
                return [turns.step_seconds(each, state) for each in paired]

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
            for together in self._at_once(len(cores.available())):
                for k in together:
                    stack.callback(self.workers[k].end_fork)
                replies = self._gather({k: {"do": "fork", **self.entrants[k].preload} for k in together})
                self._groups |= {k: reply["pid"] for k, reply in replies.items()}
            yield

    def _build_request(self, k: int, place: Sequence[int]) -> Message:
        return {"do": "build", **self.entrants[k].build, "cores": place[: self.entrants[k].threads]}

    def _at_once(self, room: int) -> list[list[int]]:
        """Until the turns begin, two sides work at once if there are cores for both."""
        order, size = self._order(), 2 if sum(self._threads[-2:]) <= room else 1
        return [order[start : start + size] for start in range(0, len(order), size)]

    def _all(self, request: Message) -> dict[int, Message]:
        replies: dict[int, Message] = {}
        for together in self._at_once(self._held):
            replies |= self._gather(dict.fromkeys(together, request))
        return replies

    def _ask(self, k: int, request: Message) -> Message:
        return self._gather({k: request})[k]

    def _gather(self, requests: Mapping[int, Message]) -> dict[int, Message]:
        for k, request in requests.items():
            self.workers[k].post(request)
        replies = {}
        for k in sorted(requests):
            own = None if requests[k]["do"] == "fork" else self.entrants[k].timeout
            try:
                replies[k] = self.workers[k].reply(min(self.timeout, own or math.inf))
            except (Failed, Skipped) as error:
                error.seat = k
                raise
        return replies

    def _order(self) -> list[int]:
        """Round the table, from any seat and either way: neighbours stay close, and no seat is favoured."""
        seats, first = sorted(self.entrants), self.chance.randrange(len(self.entrants))
        return (seats[first:] + seats[:first])[:: self.chance.choice([1, -1])]


def _calls_for(seconds: float, step: float) -> int:
    return max(1, round(seconds / max(step, 2e-8)))


def _undisturbed(reply: Message) -> float:
    return float(reply["wall"] if reply["blocked"] else reply["cpu"])


def _busy_seconds(core: int) -> float:
    with open("/proc/stat") as table:
        ticks = next((line.split()[1:4] for line in table if line.startswith(f"cpu{core} ")), [])
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
