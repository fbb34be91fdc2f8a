"""The input to the timing code: cases, the sides to run them on, and the comparisons to measure."""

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
    """The description of one case on one side, as listed by a user's script or the built-in workloads.

    - `problem`: why the case is already known to fail or to be skipped.
    - `preload`: the worker may run the case's imports once, before it forks a process to measure the case.
    - `runs_once`: the case is a whole program, and not a function that is called repeatedly.
    - `framework`: cases with the same `framework` may share an interpreter.
    - `task`: cases with the same `task` are different ways to do the same thing.
    - `needs_program`: the case needs an external program, such as a compiler.
    - `libraries`: modules that the case needs, and that may be imported once for several sides.
    - `metric`: the metric that the case always reports, regardless of the metric that the user asked for.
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
    # Whether the case is a section of a program that the program times itself.
    is_stretch: bool = False
    # Warnings that are shown with the case's verdict.
    warnings: tuple[str, ...] = ()
    # Whether its pairs take many times as long as those of most cases.
    is_lengthy: bool = False
    # Extra figures to read after timing the case: one request for the first pair, and one for later pairs.
    figures: tuple[ReadFigures, ReadFigures] | None = None

    @cached_property
    def name(self) -> str:
        """The case's name with secrets masked, for display and storage. Only workers get `spec.name`."""
        return masked_case_name(self.spec.name)

    @property
    def failure(self) -> Problem | None:
        return None if self.skipped else self.problem

    @property
    def skipped(self) -> str | None:
        return self.problem.reason if self.problem and self.problem.skipped else None


@dataclass(frozen=True)
class Target:
    """One case on one side. Each forked worker process sets up and runs one target."""

    launcher: Launcher
    case: CaseRef

    def build(self, cores: list[int], shares_core: bool = False) -> BuildCase:
        """Return a request to set up the case on `cores`.

        If the side has fewer threads than there are `cores`, the extra cores are left unused.
        """
        return BuildCase(
            self.case.spec, self.launcher.seed, cores[: self.launcher.threads], shares_core=shares_core
        )


@dataclass(frozen=True)
class Changes:
    """Instrumented versions of two sides, which report when a case uses code that differs between them.

    `launchers` holds the launchers of the instrumented old and new side, or None if the sides' code is
    identical.
    """

    launchers: tuple[Launcher, Launcher] | None


@dataclass(frozen=True, eq=False)
class PlannedComparison:
    """One case to measure on two sides.

    Comparisons with the same `name` are measured together, so a side that they share is set up only once.

    `changes` is a function that returns the two sides with their differing code instrumented, so that a case
    that never uses that code can be skipped. The function returns None if instrumentation cannot detect such
    use.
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
    """Return the case called `name`, or a placeholder if `cases` lacks it.

    The placeholder is still sent to the worker, which then explains why the case is missing.
    """
    like = next(iter(cases.values()))
    return cases.get(name) or replace(like, spec=replace(like.spec, name=name), metric=None)


def skip_reason(old: CaseRef, new: CaseRef) -> str | None:
    """Return why two cases cannot be compared, or None if no reason is known before measuring."""
    # A placeholder for a missing case has no metric. That is no mismatch, and its worker will report it.
    both_known = old.name != new.name or (old.metric and new.metric)
    if old.metric != new.metric and both_known and not (old.problem or new.problem):
        return f"they measure different things: {_what(old.metric)}, and {_what(new.metric)}"
    if old.skipped == new.skipped:
        return old.skipped
    reasons = zip(SIDES, (old.skipped, new.skipped), strict=True)
    return "; ".join(f"{side}: {reason}" for side, reason in reasons if reason)


def _what(metric: Metric | None) -> str:
    if metric is None:
        return "the time of a call"
    return (
        "a time that the case measures itself" if metric.in_turns else f"{metric.description} ({metric.unit})"
    )
