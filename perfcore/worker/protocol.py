"""The messages between the host and a worker. Both ends import this file.

Each request has one reply: the type in its brackets, or a `Problem`, or `Ended`.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

# Signals from the host, by name: print where you are; end your fork.
SHOW_STACK = "SIGUSR2"
END_FORK = "SIGUSR1"

_TAG = "perfcore message"
_TYPES: dict[str, type] = {}


class Message:
    """A dataclass that travels as JSON, in which a tuple becomes a list."""

    # The fields that quote the measured code, and so may hold a secret.
    quoting: ClassVar[Sequence[str]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _TYPES[cls.__name__] = cls


Reply = TypeVar("Reply")


class Request(Message, Generic[Reply]):
    """A message from the host."""


@dataclass(frozen=True)
class CaseSpec(Message):
    """A case, as a worker finds it. `form` names a module in `forms/`, which interprets the rest."""

    form: str
    name: str
    path: str = ""
    arguments: Sequence[str] = ()


@dataclass(frozen=True)
class Problem(Message):
    """Why a case has no measurement: it failed, or it is `skipped`. `details` are output and traceback."""

    reason: str
    skipped: bool = False
    details: str = ""
    timed_out: bool = False
    quoting = ("reason", "details")


@dataclass
class Ended(Message):
    """The fork is gone. A negative status is a signal's number."""

    status: int


@dataclass
class Fork(Request[int]):
    """Import what the case needs, if one is given, and fork. The fork gives its pid, and answers the rest."""

    preload: CaseSpec | None


@dataclass
class StartWorker(Request[int]):
    """Import the libraries, and fork a whole worker for a side, which talks over two named pipes.

    The reply is its pid, or 0 if the libraries cannot be shared with sides that bring these `own_folders`.
    """

    libraries: Sequence[str]
    own_folders: Sequence[str]
    variables: dict[str, str]
    package: str
    pipes: Sequence[str]
    log: str


@dataclass(frozen=True)
class OwnMetric(Message):
    """What a case measures whatever the command asks for. Only a tracked value names its `unit`."""

    name: str
    unit: str = ""


@dataclass
class Discovered(Message):
    """A script's cases, with their own timeouts. Without `can_fork`, each fork must import the script.

    `libraries` are installed modules that may be imported ahead of it, in this order. Some cases have
    `metrics` of their own.
    """

    timeouts: dict[str, float | None]
    can_fork: bool
    libraries: Sequence[str] = ()
    metrics: dict[str, OwnMetric] = field(default_factory=dict)
    # Those of the installed modules that importing it has loaded.
    files: Sequence[str] = ()


@dataclass
class Discover(Request[Discovered]):
    """Import a script in the interpreter itself, and list its cases."""

    script: CaseSpec


@dataclass
class BuildResult(Message):
    """A case's first call. `warm_call` is given if it is warm already, `lazy` if its work may be pending.

    A whole program also has the `clocks` of its run. A case that `has_setup` is set up for every call.
    """

    first_call: float
    warm_call: float | None = None
    lazy: str | None = None
    value: Any = None
    clocks: Turn | None = None
    has_setup: bool = False
    # Those of each stretch that the program timed by itself, by its case's name.
    stretches: dict[str, Turn] = field(default_factory=dict)
    quoting = ("value",)


@dataclass
class BuildCase(Request[BuildResult]):
    """Build the case on these cores, and make its first call.

    Code that runs only once may be `traced`, or be timed by the processor because it `shares_core`. If it
    is stopped now and then, the `pause_log` says for how long. A `sampled_run` has a number, by which all
    the cases of one program share it.
    """

    case: CaseSpec
    seed: int
    cores: Sequence[int] = ()
    traced: bool = False
    shares_core: bool = False
    pause_log: str = ""
    sampled_run: int = 0


@dataclass
class Observe(Request[None]):
    """From now on, log what the fork and its programs do that another run would notice. See `observer`."""

    log: str


@dataclass
class MetricValue(Message):
    """One reading of a metric. `parts`, if there are any, add up to it."""

    value: float
    parts: dict[str, float] = field(default_factory=dict)


@dataclass
class ReadMetric(Request[MetricValue]):
    """Read a metric of the built case. `metric` names a module in `metrics/`."""

    metric: str


@dataclass
class MemoryUse(Message):
    """A case's resident bytes, now and at their peak, and the peak of the largest child that has ended."""

    resident: int
    peak: int
    largest_child: int = 0


class ReadMemory(Request[MemoryUse]):
    """Say how much memory the built case holds."""


@dataclass
class LoadedCode(Message):
    """A digest of all the modules that a case has loaded, and the files of those that are not installed.

    `hidden` has, for any of those that is named like an installed module, the release that it hides.
    Its `files` are those of all its modules.
    """

    digest: str
    own_files: Sequence[str] = ()
    hidden: dict[str, str] = field(default_factory=dict)
    files: Sequence[str] = ()


class DigestCode(Request[LoadedCode]):
    """Say what code the built case has loaded."""


@dataclass
class Reach(Message):
    """Words for the first `use` that a case has made of the change, which may have been `at_import`.

    `modules`, if they were asked for, is a digest of the names of the unchanged modules that it has loaded.
    """

    use: str
    at_import: bool = False
    modules: str = ""
    quoting = ("use",)


@dataclass
class ReadReach(Request[Reach]):
    """Say what the fork has used of the change. It first makes some `calls`, for at most some `seconds`."""

    calls: int = 0
    seconds: float = 0
    with_modules: bool = False


@dataclass
class Concurrency(Message):
    """Whether a fork is without other threads and children, which may spin; and whether it has children.

    It `has_had_helpers` if another thread, or a child that has ended, worked since its case was set up.
    """

    alone: bool
    has_children: bool
    has_had_helpers: bool = False


@dataclass
class Pin(Request[Concurrency]):
    """Move the fork to these cores, if any. One that `settles` first lets its threads stop spinning."""

    cores: Sequence[int]
    settles: bool = False


@dataclass
class Turn(Message):
    """The clocks of some calls in a row. `waits`: how often a thread waited.

    `queued` is its seconds in the run queue. If it `ran_children` to their end, `cpu` has their time, and
    `queued` lacks theirs. `outside` is the processor time that other threads took since the last turn.
    The setups between its calls took `untimed` seconds. `helpers` is the processor time of other threads, and
    of children that ended, within the turn. Under an observer, that took some seconds of `observing`, and
    counted the `clock_reads`.
    """

    calls: int
    wall: float
    cpu: float
    waits: int
    queued: float
    lead_in: int = 0
    ran_children: bool = False
    outside: float = 0
    untimed: float = 0
    helpers: float = 0
    observing: float = 0
    clock_reads: int = 0

    @property
    def blocked(self) -> bool:
        return self.waits > 0


@dataclass
class TakeTurn(Request[Turn]):
    """Time some calls, after `lead_in` untimed ones that refill the caches. Costly setups make it fewer.

    A turn that `spreads` leaves the threads on separate cores, until the next such turn.
    """

    calls: int
    lead_in: int = 0
    spreads: bool = False


class CanDropSetup(Request[bool]):
    """Say whether the call is too short to time after its setup, and does the same work without one."""


class DropSetup(Request[None]):
    """Set the case up once more, and then never again."""


class TearDown(Request[None]):
    """Let the case tidy up after its last call."""


@dataclass
class Exit(Request[Ended]):
    """Tear the case down if need be, and run the exit handlers. One that `finalizes` frees objects too."""

    finalizes: bool = False


@dataclass
class ProfileFor(Request[None]):
    """Add this many seconds to the profile of a step that takes about `step`. It may be only sampled."""

    seconds: float
    step: float
    traced: bool = True


@dataclass(frozen=True)
class Function(Message):
    """A function in a profile. Two are equal if they have one name in files of one name, wherever those are.

    `scope`: a method's class, which must be equal too. Python tells it from 3.11 on.
    `owner`: a package, `user`, or nothing for the standard library.
    `kind`: python, native, builtin, generated (by a framework), or ours.
    `role` and `mechanism` are what its framework says of it, in `frameworks/`.
    `file` is the end of its `path`, as an import would name it.
    """

    stem: str
    name: str
    title: str = field(default="", compare=False)
    file: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)
    owner: str = field(default="", compare=False)
    kind: str = field(default="python", compare=False)
    role: str = field(default="", compare=False)
    mechanism: str = field(default="", compare=False)
    path: str = field(default="", compare=False)
    scope: str = ""

    @property
    def native(self) -> bool:
        return self.kind == "native"

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass
class FrameworkNotes(Message):
    """What the frameworks did behind a step.

    `traces`: by function, how often it was traced or compiled, and why.
    `mechanisms`: by a function's `mechanism`, its title and some advice.
    """

    traces: dict[str, tuple[int, str]] = field(default_factory=dict)
    mechanisms: dict[str, tuple[str, str]] = field(default_factory=dict)
    xla: bool = False
    quoting = ("traces", "mechanisms")


@dataclass
class RawProfile(Message):
    """What the tracer and the sampler saw in `steps` steps, which took `plain` seconds without them.

    `nodes` are the call tree, callers first: the caller's index, the function's, its own seconds, and the
    number of gaps between events in those, each lengthened by about `gap_cost`. `calls` and `lines` go by
    function. Beside `plain` the steps spent some seconds on garbage `collection`, and for `shared` seconds
    they waited or had help from other threads or children. Their `kernel_share` was in the system.
    Each of the `call_sites` has a caller, a function that it calls, a line at which it does, and how often.
    """

    steps: int
    functions: list[Function]
    calls: list[int]
    nodes: list[Any]
    gap_cost: float
    modules: list[str]
    notes: FrameworkNotes
    plain: float = 0
    collection: float = 0
    shared: float = 0
    kernel_share: float = 0
    samples: list[tuple[Sequence[int], float]] = field(default_factory=list)
    lines: list[float] = field(default_factory=list)
    bytes_grown: float = 0
    objects_grown: float = 0
    call_sites: list[Sequence[int]] = field(default_factory=list)
    quoting = ("notes",)


@dataclass
class GetProfile(Request["RawProfile | None"]):
    """Finish the profile, and with `memory` also see whether that grows. The next starts afresh."""

    memory: bool = False


@dataclass
class Operators(Message):
    """What a framework's own profiler saw in one step: by name, the calls and their own seconds.

    `runtime` has its spans around the operators. With the profiler on, the step took `seconds`.
    """

    operators: dict[str, Sequence[float]]
    runtime: dict[str, Sequence[float]]
    seconds: float = 0


@dataclass
class ProfileOperators(Request["Operators | None"]):
    """Make this many calls under the profiler of the framework that the case uses, if it has one."""

    calls: int


@dataclass
class Watch(Request[None]):
    """From now on, watch the fork and every Python that it starts. `what` names a module in `watching/`."""

    what: str
    arguments: Sequence[Any] = ()


@dataclass
class SampledStack(Message):
    """The seconds that belong to a stack, which has each function's index and line, the outermost first.

    Its `place` is "thread", "child", "lock" or "collection", or nothing for the main thread's own time.
    """

    place: str
    frames: Sequence[Sequence[int]]
    is_native: bool
    seconds: float


@dataclass
class Samples(Message):
    """What a `count` of samples of all threads and children show of some timed code.

    Each of the `periods` has its seconds; those for which threads worked, waited for a core, and all slept;
    and how often a thread stopped to wait.
    A program also has its `modules`, its `kernel_share`, its `run_seconds`, and those `outside` the samples.
    """

    functions: list[Function]
    stacks: list[SampledStack]
    count: int
    periods: list[list[float]]
    notes: FrameworkNotes
    processes_started: int = 0
    threads_started: int = 0
    modules: Sequence[str] = ()
    run_seconds: float = 0
    kernel_share: float = 0
    outside: dict[str, float] = field(default_factory=dict)


class ReadSamples(Request[Samples]):
    """Give a program's sampled run, or what `Watch("threads")` has seen since the last such request."""


class ReadLineTimes(Request["list[tuple[str, int, int, float]]"]):
    """Say what `Watch("lines")` has seen: a file, a function's first line, a line, and its seconds."""


@dataclass
class AllowTracing(Request[None]):
    """Let this process, and its children, look into the fork."""

    pid: int


@dataclass(frozen=True)
class ReadFigures(Request["dict[str, float]"]):
    """Call these `track_` benchmarks of perfcore's own suite on the built case. NaN is for one it lacks."""

    folder: str
    benchmarks: Sequence[str]


def encode(message: object) -> str:
    return json.dumps(message, default=lambda each: {_TAG: type(each).__name__, **vars(each)})


def decode(text: str | bytes) -> Any:
    return json.loads(text, object_hook=lambda d: _TYPES[d.pop(_TAG)](**d) if _TAG in d else d)
