"""Finding the commits at which a benchmark's stored value changes. Such a change is called a step.

A step can be confirmed only if the commits were timed side by side. If they were timed
separately, it is only reported as possible.
"""

import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from perfcore.results.pairings import Check
from perfcore.results.series import History, Line
from perfcore.stats.change_points import change_points, usual_noise
from perfcore.stats.estimates import Estimate

# asv's 99% interval is this many standard errors wide.
_INTERVAL_WIDTH = 5.15
_RECENT_VALUES = 20


@dataclass(frozen=True)
class HistoryStep:
    """A change in a benchmark's value between the commits at indexes `old` and `new` of the history.

    `check` is a direct comparison of those two commits, which confirms the change. Without one, the
    change may really lie anywhere between the two indexes in `span`. `is_drift` marks a gradual
    change that no single commit causes.
    """

    line: Line
    old: int
    new: int
    span: tuple[int, int]
    estimate: Estimate
    check: Check | None = None
    is_drift: bool = False

    @property
    def confirmed(self) -> bool:
        return self.check is not None

    @property
    def latest(self) -> float | None:
        """The benchmark's newest value divided by its value before the step, or None if either is missing."""
        before = self.line.values[self.old].number
        newest = self.line.values[max(self.line.values)].number
        return newest / before if newest and before else None


def steps_in(history: History) -> list[HistoryStep]:
    """Return the changes in value of all the history's benchmarks, newest first.

    Changes at the same commit are sorted by ratio, highest first.
    """
    places = {commit: place for place, (commit, _) in enumerate(history.commits)}
    steps = [step for line in history.lines for step in _confirmed_steps(line, places, history)]
    if history.has_unpaired:
        steps += _possible_steps(history)
    return sorted(steps, key=lambda step: (-step.new, -step.estimate.ratio))


def _confirmed_steps(line: Line, places: Mapping[str, int], history: History) -> Iterator[HistoryStep]:
    # The index of the last commit with a value, keyed by whether the commit is off the branch.
    previous = {False: -1, True: -1}
    for new, value in line.values.items():
        if not value.pairing or value.number is None:
            continue
        is_off_branch = new in history.off_branch
        for check in filter(None, (value.pairing.check, value.pairing.drift)):
            old = places.get(check.since, new)
            is_drift = check is value.pairing.drift
            # A commit in between that was measured later has narrowed the step, and has a check of its own.
            is_current = is_drift or old >= previous[is_off_branch]
            if check.is_step and check.estimate and old != new and old in line.values and is_current:
                yield HistoryStep(line, old, new, (old, new), check.estimate, check, is_drift)
        previous[is_off_branch] = new


def _possible_steps(history: History) -> Iterator[HistoryStep]:
    numbers = {}
    for line in history.lines:
        values = history.on_branch(line)
        if not all(value.pairing or value.number is None for value in values.values()):
            numbers[line] = {
                place: number for place, each in values.items() if (number := each.number) and number > 0
            }
    prior = usual_noise(list(each.values()) for each in numbers.values())
    for line, by_place in numbers.items():
        places = list(by_place)
        for found in change_points(list(by_place.values()), max(prior, _stated_noise(line))):
            old = places[found.index - 1]
            new = places[found.index]
            if not line.values[new].pairing:
                span = places[found.earliest - 1], places[found.latest]
                yield HistoryStep(line, old, new, span, Estimate(found.ratio))


def _stated_noise(line: Line) -> float:
    """Estimate the relative standard error of a benchmark's latest values from asv's confidence intervals.

    Return 0 if those values have no intervals.
    """
    latest = list(line.values.values())[-_RECENT_VALUES:]
    widths = [(each.high - each.low) / each.value for each in latest if each.low and each.high and each.value]
    return statistics.median(widths) / _INTERVAL_WIDTH if widths else 0
