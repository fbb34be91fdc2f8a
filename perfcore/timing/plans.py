"""What the engine is asked to measure."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from perfcore.results.metrics import Metric
from perfcore.support.masking import masked_case_name
from perfcore.timing.worker import Launcher
from perfcore.worker.protocol import BuildCase, CaseSpec, Problem, ReadFigures

SIDES = ("old", "new")


@dataclass(frozen=True)
class CaseRef:
    """A case that a subject offers on a side. One with a `problem` is known to be skipped or to fail.

    With `preload`, its imports come before the fork. Cases of one `framework` may share an interpreter.
    Those of one `task` are ways to do the same thing. A case that `runs_once` is a whole program, and
    one that `needs_program` runs only where a compiler or the like is installed. Its `libraries` may be
    imported before it, once for several sides. One with a `metric` measures that itself, whatever is asked.
    """

    spec: CaseSpec
    problem: Problem | None = None
    preload: bool = True
    timeout: float | None = None
    runs_once: bool = False
    framework: str = ""
    has_framework: bool = True
    task: str = ""
    needs_program: bool = False
    libraries: tuple[str, ...] = ()
    metric: Metric | None = None
    # Whether it is a part of a program that the program times by itself; and doubts that its verdict carries.
    is_stretch: bool = False
    warnings: tuple[str, ...] = ()
    # Whether each of its pairs takes many times as long as most cases' do.
    is_lengthy: bool = False
    # What else to read from a step once it is timed: in its first pair, and in later ones.
    figures: tuple[ReadFigures, ReadFigures] | None = None

    @cached_property
    def name(self) -> str:
        """The name that is shown and stored. Only its worker is told the one in `spec`."""
        return masked_case_name(self.spec.name)

    @property
    def failure(self) -> Problem | None:
        return None if self.skipped else self.problem

    @property
    def skipped(self) -> str | None:
        return self.problem.reason if self.problem and self.problem.skipped else None


@dataclass(frozen=True)
class Target:
    """One case on one side: what a fork builds."""

    launcher: Launcher
    case: CaseRef

    def build(self, cores: list[int], shares_core: bool = False) -> BuildCase:
        """The request to build it on as many of these cores as it has threads."""
        return BuildCase(
            self.case.spec, self.launcher.seed, cores[: self.launcher.threads], shares_core=shares_core
        )


@dataclass(frozen=True)
class Changes:
    """The `launchers` of two sides with their changed code marked. Sides with equal code have none."""

    launchers: tuple[Launcher, Launcher] | None


@dataclass(frozen=True, eq=False)
class PlannedComparison:
    """One case to measure on two sides. Those of one name take their turns together, and share builds.

    `changes` works out what differs between the sides, if that can be watched.
    """

    name: str
    old: Target
    new: Target
    changes: Callable[[], Changes | None] | None = None

    @property
    def targets(self) -> tuple[Target, Target]:
        return self.old, self.new

    @property
    def own_metric(self) -> Metric | None:
        return self.old.case.metric or self.new.case.metric

    @property
    def threads(self) -> int:
        return max(target.launcher.threads for target in self.targets)

    @property
    def frameworks(self) -> tuple[str, str]:
        return self.old.case.framework, self.new.case.framework


def case_named(name: str, cases: Mapping[str, CaseRef]) -> CaseRef:
    """Return the case of that name. A side that lacks it is asked all the same, and its worker says why."""
    like = next(iter(cases.values()))
    return cases.get(name) or replace(like, spec=replace(like.spec, name=name), metric=None)


def skip_reason(old: CaseRef, new: CaseRef) -> str | None:
    """Why two cases cannot be compared, if that is known beforehand."""
    # A side that lacks a case of the same name does not know its metric, and its worker says why.
    both_known = old.name != new.name or (old.metric and new.metric)
    if old.metric != new.metric and both_known and not (old.problem or new.problem):
        return f"they measure different things: {_what(old.metric)}, and {_what(new.metric)}"
    if old.skipped == new.skipped:
        return old.skipped
    reasons = zip(SIDES, (old.skipped, new.skipped), strict=True)
    return "; ".join(f"{side}: {reason}" for side, reason in reasons if reason)


def _what(metric: Metric | None) -> str:
    if metric is None:
        return "a step"
    return "a time that it takes itself" if metric.in_turns else f"{metric.description} ({metric.unit})"
