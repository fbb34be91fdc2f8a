"""Data classes for measuring a "pair", which is one process of each side, measured together.

They hold the plan for a pair, its results, and what it revealed about how to measure the case.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from perfcore.timing.behaviour import Behaviour, Way, combined
from perfcore.timing.plans import Target
from perfcore.timing.pool import CaseError
from perfcore.worker.protocol import BuildResult, LoadedCode, MetricValue


@dataclass(frozen=True)
class MemoryNote:
    """One side's peak memory while it was timed, and its growth per call (0 if none), both in bytes."""

    peak: float
    growth: float = 0


@dataclass
class SideRun:
    """The results of measuring a case once on one side.

    - `memory`: recorded only in a case's first measurement, or in each one for a whole program.
    - `code`: a description of the code the side loaded, recorded only in the first measurement.
    - `error`: the last line of an error that the case printed without failing.
    - `calls`: the number of consecutive calls that were timed.
    """

    value: MetricValue
    build: BuildResult
    memory: MemoryNote | None = None
    code: LoadedCode | None = None
    error: str = ""
    figures: Mapping[str, float] | None = None
    calls: int = 0


@dataclass(frozen=True)
class Sample:
    """The results of timing one pair of processes: one of the old side and one of the new.

    Each sequence has two entries, old and then new, which `SideRun` describes. The other fields
    apply to the pair as a whole:

    - `variance`: the variance of log(new time / old time), if it could be estimated.
    - `disturbed`: the pair ran on one core, and other programs used that core too.
    - `cores_lacking`: how many of a parallel case's cores other programs may have taken.
    - `run`: the id of the run of perfcore that measured the pair.
    - `seconds`: how long it took to measure the pair.
    """

    values: Sequence[MetricValue]
    builds: Sequence[BuildResult]
    variance: float | None = None
    disturbed: bool = False
    memory: Sequence[MemoryNote] = ()
    code: Sequence[LoadedCode] = ()
    run: str = ""
    seconds: float = 0
    calls: int = 0
    errors: Sequence[str] = ()
    # For each side, the case's extra figures, keyed by benchmark name.
    figures: Sequence[Mapping[str, float]] = ()
    way: Way = Way.ONE_CORE
    cores_lacking: float = 0

    @property
    def log_ratio(self) -> float:
        return math.log(self.values[1].value / self.values[0].value)


def sample_of(old: SideRun, new: SideRun, variance: float | None = None, disturbed: bool = False) -> Sample:
    runs = (old, new)
    return Sample(
        values=[each.value for each in runs],
        builds=[each.build for each in runs],
        variance=variance,
        disturbed=disturbed,
        memory=[old.memory, new.memory] if old.memory and new.memory else [],
        code=[old.code, new.code] if old.code and new.code else [],
        calls=min(old.calls, new.calls),
        errors=[each.error for each in runs],
        figures=[each.figures for each in runs if each.figures is not None],
    )


@dataclass
class CaseKnowledge:
    """What earlier measurements have shown about a case, which decides how it is measured next.

    Several fields concern "plain" runs, in which each side runs alone in an interpreter of its own.

    - `is_plain`: the user asked for plain runs.
    - `is_throttled`: a CPU quota applies, so a case that needs several cores gets plain runs.
    - `failure`: an error that perfcore may have caused by forking the case, pinning it to a core or
      logging its use of files. Once this is set, all the case's runs are plain.
    - `is_retrying`: the first plain run after `failure` has not finished yet.
    - `call_seconds`: the duration of one call on the slowest side.
    - `calls`: how many calls a measurement needs to include a cost that arises once in many calls.
    - `solo_cpu_seconds`: the CPU time of each side's program when run alone, if all are CPU-bound.
    """

    is_plain: bool = False
    is_throttled: bool = False
    behaviours: dict[Target, Behaviour] = field(default_factory=dict)
    is_observed: bool = False
    failure: CaseError | None = None
    is_retrying: bool = False
    call_seconds: float | None = None
    calls: int = 0
    solo_cpu_seconds: dict[Target, float] = field(default_factory=dict)
    # Whether the sides use as much CPU time on a shared core as they do alone. None until that is tested.
    tolerates_sharing: bool | None = None
    # Whether the case is set up once for all its calls. Every pair must follow the first pair's decision.
    drops_setup: bool | None = None
    # Whether the case is a program that is long enough to take turns, and whose sides fit in memory together.
    is_worth_turns: bool = False

    @property
    def behaviour(self) -> Behaviour:
        return combined(self.behaviours.values())

    @property
    def way(self) -> Way:
        way = self.behaviour.way
        if self.is_plain or self.failure or (way is Way.ALL_CORES and self.is_throttled):
            return Way.PLAIN
        return way

    @property
    def may_share(self) -> bool:
        """Whether the old and the new side may be timed simultaneously, sharing one CPU core."""
        return (
            self.way is Way.ONE_CORE
            and self.tolerates_sharing is not False
            and not self.behaviour.watches_clock
        )

    @property
    def may_alternate(self) -> bool:
        """Whether the old and the new program may run alternately, each paused while the other runs."""
        behaviour = self.behaviour
        is_allowed = self.way is not Way.PLAIN and not (
            behaviour.watches_clock or behaviour.cannot_be_stopped
        )
        return self.is_worth_turns and is_allowed

    def note(self, target: Target, behaviour: Behaviour) -> None:
        # A side that is limited to one core cannot use more, however many threads it starts.
        if target.launcher.threads == 1 and not target.launcher.on_gpu:
            behaviour = replace(behaviour, width=1, hands_over=False)
        # Build a new dict, since shallow copies of this object share the old one.
        self.behaviours = self.behaviours | {
            target: combined([self.behaviours.get(target, behaviour), behaviour])
        }

    def learn(self, before: "CaseKnowledge", after: "CaseKnowledge") -> None:
        """Copy into this object the fields that differ between `before` and `after`.

        A background job works on its own copy of this object. The arguments are that copy's initial and
        current states.
        """
        refuses_sharing = self.tolerates_sharing is False
        for name in (
            "is_observed",
            "call_seconds",
            "calls",
            "solo_cpu_seconds",
            "tolerates_sharing",
            "drops_setup",
            "is_worth_turns",
        ):
            if getattr(after, name) != getattr(before, name):
                setattr(self, name, getattr(after, name))
        if refuses_sharing:
            self.tolerates_sharing = False
        for target, behaviour in after.behaviours.items():
            self.note(target, behaviour)

    def check_sharing(self, together: Sequence[float], alone: Sequence[float]) -> bool:
        """Record and return whether the sides can be timed while they share one core.

        They can if each side's CPU time on the shared core (`together`) is not far below its CPU time
        `alone`. Code that busy-waits until a deadline fails this check, because it gets less CPU time
        before the deadline when it shares the core.
        """
        self.tolerates_sharing = all(shared > 0.7 * own for shared, own in zip(together, alone, strict=True))
        return self.tolerates_sharing


@dataclass(frozen=True)
class PairPlan:
    """The settings for measuring one pair of processes. All times are in seconds.

    The two sides run alternately until the standard error of the log of their time ratio falls to
    `precision`, or until `longest` seconds have passed. They stop sooner if starting a new pair
    would improve the estimate more.

    - `between`: the variance between pairs, which measuring one pair for longer cannot reduce.
    - `sharing`: how many cases share the cost of this pair's imports.
    - `first`: whether this is the case's first pair. The first pair runs each side for up to
      `watch` seconds, to detect any occasional slow call.
    - `number`: how many pairs of the case were started before this one.
    - `is_rough`: whether less precision is acceptable when the sides differ greatly in speed.
    - `screens_for`: set if the pair only checks whether the case uses changed code. The pair then
      calls the case for up to this long, and ends as soon as changed code is used.
    """

    precision: float
    between: float
    sharing: int
    longest: float
    first: bool
    watch: float
    way: Way
    number: int
    programs_at_once: bool = True
    is_rough: bool = True
    screens_for: float | None = None

    @property
    def is_screening(self) -> bool:
        return self.screens_for is not None
