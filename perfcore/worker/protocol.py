"""The messages between the main perfcore process and a worker. Both import this module.

Each request gets one reply: the type named in `Request[...]`, a `Problem`, or `Ended`.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

# The names of the signals with which the host asks for a stack dump, and for the fork to be ended.
SHOW_STACK = "SIGUSR2"
END_FORK = "SIGUSR1"

_TAG = "perfcore message"
_TYPES: dict[str, type] = {}


class Message:
    """The base class of dataclasses that are sent as JSON. Tuples arrive as lists."""

    # The names of the fields that contain text from the measured code, and so may contain secrets.
    quoting: ClassVar[Sequence[str]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _TYPES[cls.__name__] = cls


Reply = TypeVar("Reply")


class Request(Message, Generic[Reply]):
    """The base class of messages from the host to a worker. The type parameter is the type of the reply."""


@dataclass(frozen=True)
class CaseSpec(Message):
    """The information that a worker needs to locate a case.

    `form` names a module in `forms/`, which interprets the other fields.
    """

    form: str
    name: str
    path: str = ""
    arguments: Sequence[str] = ()


@dataclass(frozen=True)
class Problem(Message):
    """A reply saying that a case failed or was `skipped`, and why. `details` holds output and a traceback."""

    reason: str
    skipped: bool = False
    details: str = ""
    timed_out: bool = False
    quoting = ("reason", "details")


@dataclass
class Ended(Message):
    """A reply saying that the fork has exited. A negative `status` is minus the signal that killed it."""

    status: int


@dataclass
class Fork(Request[int]):
    """A request to fork the worker. If `preload` is given, the worker first imports that case's modules.

    The fork replies with its pid and answers all further requests.
    """

    preload: CaseSpec | None


@dataclass
class StartWorker(Request[int]):
    """A request to import `libraries` and then fork a new worker for one side, which inherits those imports.

    The new worker communicates over the two named `pipes`. The reply is its pid, or 0 if the sides cannot
    share the libraries. That happens if an import fails, or if a library tries to import a module from
    `own_folders`, which hold the code that differs between the sides.
    """

    libraries: Sequence[str]
    own_folders: Sequence[str]
    variables: dict[str, str]
    package: str
    pipes: Sequence[str]
    log: str


@dataclass(frozen=True)
class OwnMetric(Message):
    """The metric that a case always measures, regardless of the metric that the user asked for.

    For example, an asv `peakmem_` benchmark always measures memory. `unit` is set only for
    `track_` benchmarks, which declare their own unit.
    """

    name: str
    unit: str = ""


@dataclass
class Discovered(Message):
    """The cases found in a script.

    - `timeouts` maps the name of every case to its own timeout, or to None.
    - `can_fork` is false if the worker cannot safely fork after importing the script. Each fork must then
      import the script itself.
    - `libraries` are installed modules that can be imported before the script, in this order.
    - `metrics` maps a case's name to its metric, if the case always measures that one metric.
    """

    timeouts: dict[str, float | None]
    can_fork: bool
    libraries: Sequence[str] = ()
    metrics: dict[str, OwnMetric] = field(default_factory=dict)
    # The files of the installed modules that are loaded once the script has been imported.
    files: Sequence[str] = ()


@dataclass
class Discover(Request[Discovered]):
    """A request to import a script in the worker itself, without forking, and list its cases."""

    script: CaseSpec


@dataclass
class BuildResult(Message):
    """The outcome of a case's first call.

    - `first_call` is the duration of that call in seconds.
    - `warm_call` is the duration of a later call, if building the case has already made one.
    - `lazy` describes the returned value if it is lazy, like an unread iterator or a future.
    - `value` is a summary of the returned value.
    - `clocks` holds the timings of the run if the case is a whole program or a timed section of a program.
    - `has_setup` is true if a setup runs before every call.
    """

    first_call: float
    warm_call: float | None = None
    lazy: str | None = None
    value: Any = None
    clocks: Turn | None = None
    has_setup: bool = False
    # The timings of each section that the program timed itself, keyed by case name.
    stretches: dict[str, Turn] = field(default_factory=dict)
    quoting = ("value",)


@dataclass
class BuildCase(Request[BuildResult]):
    """A request to set up a case on the given `cores` and make its first call.

    Four fields apply only to code that runs once, such as a whole program:

    - `traced` runs the code under the tracing profiler.
    - `shares_core` times the code by CPU time, because another process uses the same core.
    - `pause_log` is the file in which perfcore records how long it has paused the process.
    - `sampled_run`, if not 0, runs the code under the sampling profiler and is an id for that run.
      If a program has several cases, requests with the same id share one run of the program.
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
    """A request to start logging activity that could interfere with a concurrent run. See `observer`."""

    log: str


@dataclass
class MetricValue(Message):
    """One reading of a metric. `parts` is an optional breakdown that sums to `value`."""

    value: float
    parts: dict[str, float] = field(default_factory=dict)


@dataclass
class ReadMetric(Request[MetricValue]):
    """A request to read a metric of the built case. `metric` names a module in `metrics/`."""

    metric: str


@dataclass
class MemoryUse(Message):
    """A case's current and peak resident memory, and the peak of its largest exited child, in bytes."""

    resident: int
    peak: int
    largest_child: int = 0


class ReadMemory(Request[MemoryUse]):
    """A request for the memory use of the built case."""


@dataclass
class LoadedCode(Message):
    """A description of the modules that a case has loaded.

    - `digest` changes when any of the modules changes.
    - `own_files` are the files of the modules that are not installed in the environment.
    - `hidden` maps each of `own_files` that shadows an installed package to that package's name and version.
    - `files` are the files of all the modules.
    """

    digest: str
    own_files: Sequence[str] = ()
    hidden: dict[str, str] = field(default_factory=dict)
    files: Sequence[str] = ()


class DigestCode(Request[LoadedCode]):
    """A request for a description of the modules that the built case has loaded."""


@dataclass
class Reach(Message):
    """A report of whether a case has used any code or file that differs between the sides.

    - `use` describes the first such use, and is empty if there was none.
    - `at_import` is true if that use happened before the fork, while the script was imported.
    - `modules` is a digest of the names of the unchanged modules that the case loaded, if requested.
    """

    use: str
    at_import: bool = False
    modules: str = ""
    quoting = ("use",)


@dataclass
class ReadReach(Request[Reach]):
    """A request to report whether the case has used any code or file that differs between the sides.

    The process that holds the case first calls it up to `calls` times, for at most `seconds`.
    """

    calls: int = 0
    seconds: float = 0
    with_modules: bool = False


@dataclass
class Concurrency(Message):
    """A report on the extra threads and child processes of the forked process that runs a case.

    - `alone` is true if the process is known to have neither. Such a process uses no CPU time
      while it waits for a request.
    - `has_had_helpers` is true if an extra thread, or a child that has now exited, has used CPU
      time since the case's setup.
    """

    alone: bool
    has_children: bool
    has_had_helpers: bool = False


@dataclass
class Pin(Request[Concurrency]):
    """A request to pin the fork to `cores`, if any are given.

    If `settles` is true, the fork first waits for its other threads to go idle. Thread pools often busy-wait
    for a while after their work is done.
    """

    cores: Sequence[int]
    settles: bool = False


@dataclass
class Turn(Message):
    """The timings of one batch of consecutive calls (a "turn"). All times are in seconds.

    - `wall` and `cpu` are the total wall time and CPU time of the `calls`.
    - `waits` counts voluntary context switches.
    - `queued` is the time spent in the run queue, waiting for a core.
    - `lead_in` is the number of untimed calls that came first.
    - `ran_children` is true if child processes ran and exited. `cpu` includes them and `queued` does not.
    - `outside` is the CPU time that other threads used between the previous turn and this one.
    - `untimed` is the time spent on setups between the calls.
    - `helpers` is the CPU time that other threads and exited children used during the turn.
    - `observing` is the overhead of the `Observer` audit hook, if one is active.
    - `clock_reads` is how often the case read a clock. It is counted only while an `Observer` is active.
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
    """A request to time `calls` calls, after `lead_in` untimed calls that warm the CPU caches.

    The worker makes fewer calls if the setup before each call is slow. If `spreads` is true, the
    case's threads may run on any of its cores during the calls, and each is pinned to a separate
    core afterwards. Otherwise they might all wake on the same core at the next request.
    """

    calls: int
    lead_in: int = 0
    spreads: bool = False


class CanDropSetup(Request[bool]):
    """A request to check whether the per-call setup can be skipped. See `setups.can_drop_setup`."""


class DropSetup(Request[None]):
    """A request to run the case's per-call setup one last time, and skip it from then on."""


class TearDown(Request[None]):
    """A request to run the case's teardown after its last call."""


@dataclass
class Exit(Request[Ended]):
    """A request to tear the case down if necessary, run the exit handlers, and exit.

    With `finalizes`, the interpreter shuts down normally, so that objects' finalizers run too.
    """

    finalizes: bool = False


@dataclass
class ProfileFor(Request[None]):
    """A request to profile the case for `seconds` more seconds.

    `step` is the approximate duration of one call. If `traced` is false, only the sampling profiler
    runs, and function calls are not traced.
    """

    seconds: float
    step: float
    traced: bool = True


@dataclass(frozen=True)
class Function(Message):
    """A function in a profile.

    Two functions are equal if they have the same `name`, file `stem` and `scope`, whichever folders their
    files are in.

    - `scope` is a method's class. Python provides it from 3.11 on.
    - `owner` is a package's name, `user`, or empty for the standard library.
    - `kind` is python, native, builtin, generated (by a framework), or ours (perfcore's own).
    - `role` and `mechanism` are labels that the hooks in `frameworks/` assign.
    - `file` is `path` relative to its entry on the import path.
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
    """The framework activity that was observed during a profile.

    - `traces` maps a function's name to how often it was traced or compiled, and why.
    - `mechanisms` maps the name of a framework feature, such as `autograph`, to a title and advice for the
      user. The names are those in `Function.mechanism`.
    """

    traces: dict[str, tuple[int, str]] = field(default_factory=dict)
    mechanisms: dict[str, tuple[str, str]] = field(default_factory=dict)
    xla: bool = False
    quoting = ("traces", "mechanisms")


@dataclass
class RawProfile(Message):
    """The data that the tracing and sampling profilers collected over `steps` calls of a case.

    - `nodes` is the call tree, callers first. Each node holds its caller's index, its function's index, its
      self time, and the number of gaps that make up the self time. A gap is the interval between two
      consecutive call or return events.
    - `gap_cost` is the approximate time that tracing adds to each gap.
    - `calls` and `lines` count the calls and the executed lines of each entry of `functions`.
    - `plain` is the time that the same calls take without profiling.
    - `collection` is the time spent on garbage collection, which `plain` excludes.
    - `shared` estimates the time spent outside the profiled thread. It is the larger of the time that the
      thread was blocked and the CPU time of other threads and child processes.
    - `kernel_share` is the fraction of the time spent in the kernel.
    - `call_sites` holds (caller, callee, line, count) entries.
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
    """A request to finish and return the profile. The next `ProfileFor` starts a new profile.

    With `memory`, the worker also checks whether memory use grows with each call.
    """

    memory: bool = False


@dataclass
class Operators(Message):
    """The results of a framework's own profiler, averaged per call of the case.

    `operators` maps each operator's name to its count and self time. `runtime` does the same for
    the framework code that dispatches the operators. `seconds` is the duration of a call with the
    profiler on.
    """

    operators: dict[str, Sequence[float]]
    runtime: dict[str, Sequence[float]]
    seconds: float = 0


@dataclass
class ProfileOperators(Request["Operators | None"]):
    """A request to make `calls` calls under the framework's own profiler, if there is one."""

    calls: int


@dataclass
class Watch(Request[None]):
    """A request to start a monitor, such as the stack sampler, in the process that runs the case.

    The monitor also starts in any Python subprocesses. `what` names the monitor's module in
    `profiling/watching/`.
    """

    what: str
    arguments: Sequence[Any] = ()


@dataclass
class SampledStack(Message):
    """A call stack and the seconds attributed to it.

    `frames` holds (function index, line) pairs, outermost first. `place` says where the time was spent: in
    another "thread", in a "child" process, waiting for a "lock", or in garbage "collection". It is empty for
    the main thread's own time.
    """

    place: str
    frames: Sequence[Sequence[int]]
    is_native: bool
    seconds: float


@dataclass
class Samples(Message):
    """The result of sampling all threads and child processes of the timed code `count` times.

    `periods` divides the sampled time into consecutive intervals. Each entry holds five numbers: the
    interval's length, the CPU time of all threads, their time in the run queue, the time that all threads
    slept, and the number of voluntary context switches.

    `modules`, `kernel_share`, `run_seconds` and `outside` are set only for whole programs. `outside` holds
    the run time that no sample covers, keyed by its presumed cause, such as "interpreter".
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
    """A request for the call stacks that the sampling profiler recorded while the case ran.

    If the case is a whole program, the samples cover its single run. For any other case,
    `Watch("threads")` must be sent first, and they cover the time since the last `ReadSamples`.
    """


class ReadLineTimes(Request["list[tuple[str, int, int, float]]"]):
    """A request for the results of `Watch("lines")`, as (file, function's first line, line, seconds)."""


@dataclass
class AllowTracing(Request[None]):
    """A request to let the process `pid` and its children attach to the case's process with ptrace."""

    pid: int


@dataclass(frozen=True)
class ReadFigures(Request["dict[str, float]"]):
    """A request for extra metrics of the case that is set up, such as its number of Python calls.

    Each metric is computed by an asv `track_` benchmark. `benchmarks` names them, and `folder`
    holds perfcore's own asv suite, which defines them. The reply maps each name to its value, or to
    NaN if the metric does not apply to the case.
    """

    folder: str
    benchmarks: Sequence[str]


def encode(message: object) -> str:
    return json.dumps(message, default=lambda each: {_TAG: type(each).__name__, **vars(each)})


def decode(text: str | bytes) -> Any:
    return json.loads(text, object_hook=lambda d: _TYPES[d.pop(_TAG)](**d) if _TAG in d else d)
