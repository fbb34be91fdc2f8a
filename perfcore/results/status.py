"""A project's status at its newest commit: the benchmarks that are slower, fixed, failing or faster."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from perfcore.results.history_steps import HistoryStep
from perfcore.results.series import History, Line
from perfcore.stats.verdicts import SAME_WITHIN

_Item = TypeVar("_Item")

# An environment counts as retired once a benchmark has run at this many later commits without it.
_RETIRED_AFTER = 5
# The share of a large step's log ratio that may remain when the step counts as undone.
_MAX_REMAINING_SHARE = 0.2


@dataclass(frozen=True)
class StepOutcome:
    """A change in a benchmark's value (`step`), and the later change that undid it, if there is one.

    `remaining` is the net ratio: the product of this change's ratio and those of the later changes, up to and
    including `undone_by`. `last` is the index of the last commit at which the benchmark was measured.
    """

    step: HistoryStep
    remaining: float
    undone_by: HistoryStep | None
    last: int


@dataclass(frozen=True)
class FailingLine:
    """A benchmark that failed in one environment at every measured commit from `since` to `last`.

    Commits are given as indexes in the history. `worked` is the last commit at which the benchmark gave a
    value, or None if it never did.
    """

    line: Line
    worked: int | None
    since: int
    last: int

    @property
    def reason(self) -> str:
        return self.line.values[self.last].reason


@dataclass
class Status:
    """A project's slowdowns, fixed slowdowns, failures and speedups.

    Each field is a list of groups. A group holds one benchmark's results at one commit, for
    different parameters or environments. Groups and their members are sorted by importance.
    """

    slower: list[list[StepOutcome]] = field(default_factory=list)
    mended: list[list[StepOutcome]] = field(default_factory=list)
    failing: list[list[FailingLine]] = field(default_factory=list)
    faster: list[list[StepOutcome]] = field(default_factory=list)

    def slower_names(self, confirmed: bool) -> set[str]:
        """Return the names of the benchmarks that are slower.

        If `confirmed` is true, return those with a confirmed slowdown. Otherwise return those whose slowdowns
        are all unconfirmed.
        """
        steps = [group[0].step for group in self.slower]
        sure = {step.line.name for step in steps if step.confirmed}
        return sure if confirmed else {step.line.name for step in steps} - sure

    @property
    def failing_names(self) -> set[str]:
        return {group[0].line.name for group in self.failing}


def status_of(history: History, steps: Iterable[HistoryStep]) -> Status:
    by_line = defaultdict(list)
    for step in sorted(steps, key=lambda step: step.new):
        if step.new not in history.off_branch:
            by_line[step.line].append(step)
    outcomes = []
    failures = []
    for line, last in _current_lines(history).items():
        if line.values[last].status == "failed":
            failures.append(_failing(line, history))
        elif line.values[last].status == "ok":
            own = by_line[line]
            outcomes += [_outcome(step, own[index + 1 :], last) for index, step in enumerate(own)]

    rising = [each for each in outcomes if each.step.estimate.ratio > 1]
    mended = [each for each in rising if each.undone_by]
    mending = {id(each.undone_by) for each in mended}
    falling = [each for each in outcomes if each.step.estimate.ratio < 1 and id(each.step) not in mending]
    slower = sorted((each for each in rising if not each.undone_by), key=_importance)
    faster = sorted((each for each in falling if not each.undone_by), key=_importance)
    mended.sort(key=lambda each: (-each.step.new, _importance(each)))
    failures.sort(key=lambda each: (each.worked is None, -each.since))
    return Status(
        _grouped(slower, _benchmark_and_commit),
        _grouped(mended, _benchmark_and_commit),
        _grouped(failures, lambda each: (each.line.name, each.since, each.reason)),
        _grouped(faster, _benchmark_and_commit),
    )


def _current_lines(history: History) -> dict[Line, int]:
    """Map each time series that is still being measured to the index of its last measured commit.

    A series is one benchmark's values in one environment. It counts as discontinued once the
    benchmark has run at several later commits in other environments only.
    """
    measured: dict[Hashable, set[int]] = defaultdict(set)
    lasts = {}
    for line in history.lines:
        if values := history.on_branch(line):
            measured[line.name, line.parameters].update(values)
            lasts[line] = max(values)
    oldest_allowed = {key: sorted(places)[-_RETIRED_AFTER:][0] for key, places in measured.items()}
    return {line: last for line, last in lasts.items() if last >= oldest_allowed[line.name, line.parameters]}


def _failing(line: Line, history: History) -> FailingLine:
    values = history.on_branch(line)
    worked = max((place for place, value in values.items() if value.number is not None), default=None)
    failed = [place for place, value in values.items() if value.value is None]
    since = next(place for place in failed if worked is None or place > worked)
    return FailingLine(line, worked, since, failed[-1])


def _outcome(step: HistoryStep, later: Sequence[HistoryStep], last: int) -> StepOutcome:
    size = math.log(step.estimate.ratio)
    # At least half of a small step must go, or noise alone would undo it. A little of a huge step may remain.
    may_remain = max(_MAX_REMAINING_SHARE, min(0.5, math.log(1 + SAME_WITHIN) / abs(size)))
    remaining = step.estimate.ratio
    for each in later:
        remaining *= each.estimate.ratio
        if math.log(remaining) / size < may_remain:
            return StepOutcome(step, remaining, each, last)
    return StepOutcome(step, remaining, None, last)


def _importance(outcome: StepOutcome) -> tuple[bool, float]:
    return not outcome.step.confirmed, -abs(math.log(outcome.step.estimate.ratio))


def _benchmark_and_commit(outcome: StepOutcome) -> Hashable:
    return outcome.step.line.name, outcome.step.new


def _grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
