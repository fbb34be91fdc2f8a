"""What a pair gives for one comparison, and what the pairs of a case teach the later ones."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from perfcore.timing.conduct import Conduct, Way, combined
from perfcore.timing.plans import Target
from perfcore.timing.pool import CaseError
from perfcore.worker.protocol import BuildResult, LoadedCode, MetricValue


@dataclass(frozen=True)
class MemoryNote:
    """One side's peak bytes while it was timed, and the bytes by which it grew with every call, if it did."""

    peak: float
    growth: float = 0


@dataclass
class SideRun:
    """What one side gave in one pair. Only a case's first pair has its loaded `code`, and a step's `memory`.

    `error` is the last line of one that it printed though it went on. `calls` were timed in a row.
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
    """What one pair gave for the old side and the new. See `SideRun`.

    `variance` is that of its log ratio, where its turns tell it. It was `disturbed` if other programs used
    its one core. If it needed several, `cores_lacking` of them may have gone to other programs. It cost a
    number of `seconds`, in the `run` of perfcore that measured it.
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
    # For each side, the case's further figures by their benchmarks' names.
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
class Pace:
    """What earlier pairs have learnt of a case.

    `step` is the seconds of its slowest side's call, and `calls` how many a pair needs to cover a cost that
    recurs. `alone` has the processor seconds of programs that were seen only
    to compute. A case whose `failure` may be due to a shortcut `is_retrying` without any, and if that goes
    well it takes none from then on. Where `turns_are_unfair`, a case that needs several cores takes none
    either.
    """

    is_plain: bool = False
    turns_are_unfair: bool = False
    conducts: dict[Target, Conduct] = field(default_factory=dict)
    is_observed: bool = False
    failure: CaseError | None = None
    is_retrying: bool = False
    step: float | None = None
    calls: int = 0
    alone: dict[Target, float] = field(default_factory=dict)
    # Whether its sides have been seen to take the processor time on a shared core that they take alone.
    bears_sharing: bool | None = None
    # Whether its calls are repeated after one setup. Every pair has to do as the first did.
    drops_setup: bool | None = None
    # Whether it is a program that is long enough to take turns, and whose sides fit in memory together.
    is_worth_turns: bool = False

    @property
    def conduct(self) -> Conduct:
        return combined(self.conducts.values())

    @property
    def way(self) -> Way:
        way = self.conduct.way
        if self.is_plain or self.failure or (way is Way.ALL_CORES and self.turns_are_unfair):
            return Way.PLAIN
        return way

    @property
    def may_share(self) -> bool:
        """Whether both sides may run at once on one core."""
        return self.way is Way.ONE_CORE and self.bears_sharing is not False and not self.conduct.watches_clock

    @property
    def may_alternate(self) -> bool:
        """Whether each side's program may be stopped while the other has a turn."""
        conduct = self.conduct
        is_allowed = self.way is not Way.PLAIN and not (conduct.watches_clock or conduct.cannot_be_stopped)
        return self.is_worth_turns and is_allowed

    def note(self, target: Target, conduct: Conduct) -> None:
        # A side that was given one core has no use for more, whatever it starts.
        if target.launcher.threads == 1 and not target.launcher.on_gpu:
            conduct = replace(conduct, width=1, hands_over=False)
        # A copy of this pace shares the old table.
        self.conducts = self.conducts | {target: combined([self.conducts.get(target, conduct), conduct])}

    def learn(self, before: "Pace", after: "Pace") -> None:
        """Take over what a pair has changed in its own copy of the pace."""
        refuses_sharing = self.bears_sharing is False
        for name in (
            "is_observed",
            "step",
            "calls",
            "alone",
            "bears_sharing",
            "drops_setup",
            "is_worth_turns",
        ):
            if getattr(after, name) != getattr(before, name):
                setattr(self, name, getattr(after, name))
        if refuses_sharing:
            self.bears_sharing = False
        for target, conduct in after.conducts.items():
            self.note(target, conduct)

    def check_sharing(self, together: Sequence[float], alone: Sequence[float]) -> bool:
        """Check that no side does less work on a shared core, as native code that spins on a clock does."""
        self.bears_sharing = all(shared > 0.7 * own for shared, own in zip(together, alone, strict=True))
        return self.bears_sharing


@dataclass(frozen=True)
class PairPlan:
    """How one pair is to be measured. Times are in seconds.

    Its turns aim at a standard error of `precision`, and end sooner if another pair would give more for the
    time: that goes by the variance `between` pairs and the cost of imports, which `sharing` cases
    share. They never pass `longest`. One that `is_rough` needs less precision for a large change.
    Each side of a case's `first` pair is watched for up to `watch`, for a cost that few calls pay.
    The case has had `number` pairs before this one. A pair on marked sides ends as soon as the case reaches
    the change, and otherwise `screens_for` some more seconds.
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
