"""A simulated machine with fake workers, on which the engine runs in milliseconds and repeats exactly."""

import math
import random
import signal
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest import mock

from perfcore.analyses.compare import rows_of
from perfcore.subjects.matching import Match
from perfcore.timing import cores, sampling
from perfcore.timing import interleaving as pairing
from perfcore.timing.interleaving import Entrant
from perfcore.timing.workers import Failed, Skipped, TimedOut


@dataclass(frozen=True)
class Noise:
    """The standard deviation of the logarithm of the speed, between turns, forks and interpreters."""

    turn: float = 0
    fork: float = 0
    interpreter: float = 0


@dataclass(frozen=True)
class FakeStep:
    """How a case behaves on one side. Every `period` calls, one takes `spike` seconds more."""

    seconds: float
    first_call: float | None = None
    period: int = 1
    spike: float = 0
    noise: Noise | None = None
    has_threads: bool = False
    fails: str | None = None
    skips: str | None = None


@dataclass(frozen=True)
class Event:
    """Something that a worker was asked to do."""

    action: str
    side: str
    case: str
    interpreter: int
    fork: int
    calls: int = 0


@dataclass
class SimulatedMachine:
    """Its clock moves only while the engine waits for a worker. `slowness` is a factor, by the time."""

    noise: Noise = field(default_factory=Noise)
    import_seconds: float = 0.1
    slowness: Callable[[float], float] = lambda now: 1
    seed: int = 0

    def __post_init__(self):
        self.now, self.chance = 0.0, random.Random(self.seed)
        self.events, self.workers, self.most_alive = [], [], 0

    def luck(self, spread):
        return math.exp(self.chance.gauss(0, spread))

    def compare(self, steps, **policy):
        """`steps` gives each case's step on the first side, the second and so on. Neighbours are compared."""
        self.steps = steps
        count = len(next(iter(steps.values())))
        seats = [
            SimpleNamespace(start=lambda k=k: FakeWorker(self, "abcdefgh"[k]), side=SimpleNamespace(seed=0))
            for k in range(count)
        ]
        matches = [
            Match(name, (Entrant({}, {"name": name}),) * 2, seats=(k, k + 1))
            for name in steps
            for k in range(count - 1)
        ]

        @contextmanager
        def claimed(count, spare=0):
            yield SimpleNamespace(cores=[0, 1][: count + spare], keep=lambda count: None)

        def send_signal(heat, k, number):
            heat.workers[k].record("pause" if number == signal.SIGSTOP else "resume")

        with ExitStack() as stack:
            for owner, name, value in [
                (cores, "clock", lambda: self.now),
                (cores, "claimed", claimed),
                (cores, "available", lambda: [0, 1]),
                (pairing, "time", SimpleNamespace(monotonic=lambda: self.now)),
                (pairing, "_busy_seconds", lambda core: 0),
                (pairing.Heat, "_signal", send_signal),
                (sampling, "random", SimpleNamespace(Random=lambda: random.Random(self.seed))),
            ]:
                stack.enter_context(mock.patch.object(owner, name, value))
            return rows_of(matches, seats, sampling.Rules(**policy))


class FakeWorker:
    def __init__(self, machine, side):
        self.machine, self.side, self.alive = machine, side, True
        self.number, self.forks, self.case = len(machine.workers), 0, ""
        self.start_seconds = machine.import_seconds
        machine.workers.append(self)
        machine.most_alive = max(machine.most_alive, sum(each.alive for each in machine.workers))
        self._interpreter_luck = {}

    def record(self, action, calls=0):
        self.machine.events.append(Event(action, self.side, self.case, self.number, self.forks, calls))

    def post(self, request):
        self._request, self._posted_at = request, self.machine.now

    def reply(self, timeout):
        seconds, reply = getattr(self, f"_{self._request['do']}")(self._request)
        self.machine.now = max(self.machine.now, self._posted_at + min(seconds, timeout))
        if seconds > timeout:
            raise TimedOut(f"no answer within {timeout:g} s")
        return reply

    def _fork(self, request):
        self.forks += 1
        return (self.start_seconds if self.forks == 1 else 0) + 0.01, {"pid": 0}

    def _build(self, request):
        machine, self.case, self._calls = self.machine, request["name"], 0
        self._step = step = machine.steps[self.case]["abcdefgh".index(self.side)]
        self.record("build")
        if step.fails or step.skips:
            raise Failed(step.fails) if step.fails else Skipped(step.skips)
        self._noise = step.noise or machine.noise
        interpreter = self._interpreter_luck.setdefault(self.case, machine.luck(self._noise.interpreter))
        self._luck = interpreter * machine.luck(self._noise.fork)
        first_call = (step.first_call or step.seconds) * self._luck
        return first_call, {"first_call": first_call}

    def _run(self, calls):
        step, before = self._step, self._calls
        self._calls += calls
        work = calls * step.seconds + step.spike * (self._calls // step.period - before // step.period)
        return (
            work * self._luck * self.machine.luck(self._noise.turn) * self.machine.slowness(self.machine.now)
        )

    def _turn(self, request):
        self.record("turn" if "lead_in" in request else "warm up", request["calls"])
        lead_in, seconds = self._run(request.get("lead_in", 0)), self._run(request["calls"])
        turn = {"calls": request["calls"], "wall": seconds, "cpu": seconds, "blocked": False, "queued": 0}
        return lead_in + seconds, turn

    def _trace(self, request):
        times = [self._run(request["calls"]) for _ in range(request["turns"])]
        return sum(times), {"turns": times}

    def _move(self, request):
        return 0, {"alone": not self._step.has_threads}

    def end_fork(self):
        pass

    def close(self):
        self.alive = False
