"""A simulated machine with fake workers, on which the engine runs in milliseconds and repeats exactly."""

import heapq
import math
import random
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise

from perfcore.support.suspension import Suspensions
from perfcore.timing.behaviour import Behaviour
from perfcore.timing.cores import CoreClaim
from perfcore.timing.plans import CaseRef, PlannedComparison, Target
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.probes import Activity
from perfcore.timing.sampling import measure
from perfcore.worker import protocol
from perfcore.worker.protocol import CaseSpec, Problem


@dataclass(frozen=True)
class Noise:
    """The standard deviation of the logarithm of the speed, between turns, forks and interpreters.

    With `tails`, forks and interpreters follow Student's distribution with that many degrees of freedom.
    """

    turn: float = 0
    fork: float = 0
    interpreter: float = 0
    tails: int | None = None


@dataclass(frozen=True)
class FakeStep:
    """How a case behaves on one side. Every `period` calls, one takes `spike` seconds more.

    A call also `sleeps` for some seconds, and `leaks` some bytes. One that `watches_clock` spins on it.
    The first call of each turn takes `cold` seconds more, the second half as much more, and so on.

    A script's step may spread its work over `width` threads, from its call number `wide_from`. It may have a
    `conflict` with any other run, or only fail when another is alive (`fails_in_company`).
    """

    seconds: float
    first_call: float | None = None
    period: int = 1
    spike: float = 0
    noise: Noise | None = None
    has_threads: bool = False
    sleeps: float = 0
    watches_clock: bool = False
    hand_overs: int = 0
    busy_thread: bool = False
    memory: float = 1e7
    leaks: float = 0
    fails: str | None = None
    skips: str | None = None
    width: int = 1
    wide_from: int = 0
    conflict: str = ""
    fails_in_company: bool = False
    cold: float = 0


@dataclass(frozen=True)
class Event:
    """Something that a worker was asked to do."""

    action: str
    side: str
    case: str
    interpreter: int
    fork: int
    calls: int = 0
    together: bool = False


@dataclass
class SimulatedMachine:
    """Stands in for `Cores`. Its clock moves only while the engine waits. `slowness` goes by that clock.

    The command is suspended at each time in `suspended_at`, which adds a minute to the turn under way.
    If the cases are a script's, they are observed and get all cores. Other programs keep `cores_taken` busy.
    """

    noise: Noise = field(default_factory=Noise)
    import_seconds: float = 0.1
    slowness: Callable[[float], float] = lambda now: 1
    seed: int = 0
    cores: int = 1
    memory: float = 1e11
    suspended_at: list[float] = field(default_factory=list)
    is_script: bool = False
    cores_taken: float = 0
    quota: float = math.inf
    can_pin = True

    def __post_init__(self):
        self.now, self.chance = 0.0, random.Random(self.seed)
        self.events = []
        self.workers = []
        self.most_alive = 0
        self._ending = []
        self.most_jobs = 0
        self.asked = set()
        self.suspensions = Suspensions()
        self.built = set()
        self.most_built = 0
        self.quota = min(self.quota, self.cores)

    def luck(self, spread, tails=None):
        scale = math.sqrt(tails / self.chance.gammavariate(tails / 2, 2)) if tails else 1
        return math.exp(max(-2, min(2, self.chance.gauss(0, spread) * scale)))

    def available(self):
        return list(range(self.cores))

    def starting_with(self, first):
        return list(dict.fromkeys([*first, *self.available()]))

    def clock(self):
        return self.now

    def is_suspended_now(self):
        due = bool(self.suspended_at) and self.suspended_at[0] <= self.now
        if due:
            self.suspended_at.pop(0)
            self.suspensions.count += 1
        return due

    def busy_seconds(self, core):
        return 0

    def others_seconds(self, cores):
        return self.cores_taken * self.now

    def free_bytes(self):
        return self.memory

    def claim(self, count, spare=0):
        return CoreClaim(dict.fromkeys(self.available()[: count + spare], lambda: None))

    def claim_if_free(self, count):
        return self.claim(count) if len(self._ending) < self.cores else None

    def background(self):
        return self

    def start(self, work):
        """Does the work at once, and keeps its result back until the time at which it would have ended."""
        began = self.now
        result = work()
        heapq.heappush(self._ending, (self.now, len(self.events), result))
        self.now, self.most_jobs = began, max(self.most_jobs, len(self._ending))

    def wake(self):
        pass

    def join(self):
        pass

    def next_result(self, timeout):
        self.now, _, result = heapq.heappop(self._ending)
        return result

    def snapshots(self, steps, **policy):
        """All that the engine yields. `steps` has each case's step on each side. Neighbours are compared."""
        steps = {str(name): each for name, each in steps.items()}
        sides = zip("abcdefgh", zip(*steps.values(), strict=True), strict=False)
        how = {"threads": self.cores, "runs_users_code": True} if self.is_script else {}
        launchers = [
            FakeLauncher(self, side, dict(zip(steps, own, strict=True)), **how) for side, own in sides
        ]
        cases = [CaseRef(CaseSpec("fake", name)) for name in steps]
        groups = [
            [PlannedComparison(case.name, Target(old, case), Target(new, case)) for case in cases]
            for old, new in pairwise(launchers)
        ]
        chance = random.Random(self.seed)
        for results in measure(groups, SamplingPolicy(**policy), None, self, chance):
            yield [results[each] for of_case in zip(*groups, strict=True) for each in of_case]

    def compare(self, steps, **policy):
        """The final results, case by case."""
        *_, results = self.snapshots(steps, **policy)
        return results


@dataclass(eq=False)
class FakeLauncher:
    machine: SimulatedMachine
    side: str
    steps: dict[str, FakeStep]
    threads: int = 1
    on_gpu: bool = False
    seed: int = 0
    edited: dict = field(default_factory=dict)
    runs_users_code: bool = False

    python = "python"
    package = "perfcore"
    folders = ()

    @property
    def identity(self):
        return repr((self.side, self.steps))

    @property
    def common_variables(self):
        return self.side

    def start(self):
        return FakeWorker(self)


@dataclass
class FakeProbe:
    """Stands in for `Probe`."""

    worker: "FakeWorker"
    log = "log"

    @contextmanager
    def polling(self, ignored=0):
        activity = Activity()
        start = self.worker.machine.now
        yield activity
        activity.ready = [self.worker.width] * 10
        activity.seconds = self.worker.machine.now - start

    def footprint(self):
        return Behaviour(conflict=self.worker._step.conflict)

    def processor_seconds(self):
        return 0


class FakeWorker:
    """Stands in for `Worker`. It has a method for each request, which gives its duration and its reply."""

    def __init__(self, launcher):
        self.machine = launcher.machine
        self._launcher = launcher
        self.alive = True
        self._number = len(self.machine.workers)
        self._forks = 0
        self._case = ""
        self.start_seconds = self.machine.import_seconds
        self._interpreter_luck = {}
        self._pinned = self.together = False
        self.probe = FakeProbe(self)
        self.machine.workers.append(self)
        self.machine.most_alive = max(
            self.machine.most_alive, sum(each.alive for each in self.machine.workers)
        )

    def send(self, request):
        self._request, self._sent_at = request, self.machine.now
        self.machine.asked.add(self)
        # All that have been asked, and have not yet answered, work at once.
        for worker in self.machine.asked:
            worker.together = len(self.machine.asked) > 1 and worker._pinned

    def receive(self, timeout):
        self.machine.asked.discard(self)
        seconds, reply = self._ANSWERS[type(self._request)](self, self._request)
        self.machine.now = max(self.machine.now, self._sent_at + min(seconds, timeout))
        if isinstance(reply, protocol.Turn) and self.machine.is_suspended_now():
            reply = replace(reply, wall=reply.wall + 60, cpu=reply.cpu + 60)
        self.machine.suspensions.check()
        return Problem(f"no answer within {timeout:g} s", timed_out=True) if seconds > timeout else reply

    def pause(self, paused):
        self._record("pause" if paused else "resume")

    def end_fork(self, finalizes=False):
        self._pinned = False
        self.machine.asked.discard(self)
        self.machine.built.discard(self)

    def printed_errors(self):
        return []

    def output(self):
        return ""

    def abandon(self):
        pass

    def close(self):
        self.alive = False

    def _record(self, action, calls=0):
        self.machine.events.append(
            Event(action, self._launcher.side, self._case, self._number, self._forks, calls, self.together)
        )

    def _fork(self, request):
        self._forks += 1
        return (self.start_seconds if self._forks == 1 else 0) + 0.01, 0

    def _build(self, request):
        machine = self.machine
        self._case = request.case.name
        self._calls = 0
        self._pinned = False
        self._step = step = self._launcher.steps[self._case]
        self._record("build")
        self._cores = len(request.cores)
        machine.built.add(self)
        machine.most_built = max(machine.most_built, len(machine.built))
        if step.fails_in_company and len(machine.built) > 1:
            return 0, Problem("the address is in use")
        if step.fails or step.skips:
            return 0, Problem(step.fails or step.skips, skipped=not step.fails)
        self._noise = step.noise or machine.noise
        interpreter = self._interpreter_luck.setdefault(
            self._case, machine.luck(self._noise.interpreter, self._noise.tails)
        )
        self._luck = interpreter * machine.luck(self._noise.fork, self._noise.tails)
        self._first_call = (step.first_call or step.seconds) * self._luck
        return self._first_call, protocol.BuildResult(self._first_call)

    @property
    def width(self):
        return self._step.width if self._calls >= self._step.wide_from else 1

    def _run(self, calls):
        step = self._step
        before = self._calls
        machine = self.machine
        self._calls += calls
        work = calls * step.seconds + step.spike * (self._calls // step.period - before // step.period)
        # Other programs take their share of the cores from a step that would use them all.
        work /= max(1, min(self.width, self._cores - machine.cores_taken))
        # The noise of several long calls partly averages out.
        noise = self._noise.turn / (max(1, calls) ** 0.5 if step.seconds >= 0.004 else 1)
        return work * self._luck * machine.luck(noise) * machine.slowness(machine.now)

    def _turn(self, request):
        self._record("turn" if self._pinned else "warm up", request.calls)
        lead_in = self._run(request.lead_in)
        seconds = self._run(request.calls)
        seconds += 2 * self._step.cold * 0.5**request.lead_in * (1 - 0.5**request.calls)
        cpu = seconds / (2 if self.together and self._step.watches_clock else 1)
        slept = self._step.sleeps
        wall = seconds + slept * request.calls
        turn = protocol.Turn(
            request.calls, wall, cpu, bool(slept) + self._step.hand_overs, seconds - cpu, request.lead_in
        )
        turn.helpers = seconds * (self.width > 1)
        if self._step.busy_thread:
            # The two threads have 5 ms in turn, and a turn begins with the step's.
            taken = 0.005 * (seconds // 0.005)
            turn = replace(turn, wall=wall + taken, cpu=cpu + taken, outside=0.005)
        return (lead_in + wall) * (2 if self.together else 1), turn

    def _pin(self, request):
        self._pinned = True
        self._cores = len(request.cores) or self._cores
        return 0, protocol.Concurrency(not self._step.has_threads, False, self.width > 1)

    def _memory(self, request):
        held = self._step.memory + self._step.leaks * self._calls
        return 0, protocol.MemoryUse(held, held)

    _ANSWERS = {
        protocol.Fork: _fork,
        protocol.BuildCase: _build,
        protocol.TakeTurn: _turn,
        protocol.ReadMemory: _memory,
        protocol.DigestCode: lambda self, request: (0, protocol.LoadedCode(repr(self._step))),
        protocol.Pin: _pin,
        protocol.ReadMetric: lambda self, request: (0, protocol.MetricValue(self._first_call)),
        protocol.Observe: lambda self, request: (0, None),
        protocol.TearDown: lambda self, request: (0, None),
    }
