"""The commits at which a stored history moves: confirmed steps where it is paired, and hints where not."""

import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from perfcore.results.asv_files import Value
from perfcore.results.series import History
from perfcore.stats.estimates import Estimate

# A hint goes by up to so many values on each side, and by two at least.
_WINDOW = 5
LEAST_HINT = 1.1


@dataclass(frozen=True)
class HistoryStep:
    """A series moved between the commits at the places `old` and `new` of its history.

    `name` is that of a case of ours or of another benchmark. `latest` is the newest value over the one
    before the step. A step is `confirmed` if its two commits were compared directly.
    """

    name: str
    parameters: tuple[str, ...]
    environment: str
    old: int
    new: int
    estimate: Estimate
    latest: float
    confirmed: bool


def steps_in(history: History) -> list[HistoryStep]:
    """The newest first, and at one commit the largest first."""
    named = [(name, (), series) for name, series in history.own.items()]
    others = [(name, *each) for name, sets in history.others.items() for each in sets.items()]
    steps = [
        HistoryStep(name, parameters, environment, *found)
        for name, parameters, series in (*named, *others)
        for environment, line in series.items()
        for found in _moves(line, history)
    ]
    return sorted(steps, key=lambda step: (-step.new, -step.estimate.ratio))


def hinted_ratio(before: list[float], after: list[float]) -> float | None:
    """That of the medians, if the two stretches are further apart than either is wide, and by a tenth."""
    lower, upper = sorted((before, after), key=min)
    gap, widest = min(upper) - max(lower), max(max(each) - min(each) for each in (lower, upper))
    if min(len(before), len(after)) < 2 or gap <= max(widest, (LEAST_HINT - 1) * max(lower)):
        return None
    return statistics.median(after) / statistics.median(before)


def _moves(line: Mapping[int, Value], history: History) -> Iterator[tuple[int, int, Estimate, float, bool]]:
    positive = {place: number for place, value in line.items() if (number := value.number or 0) > 0}
    places, numbers = list(positive), list(positive.values())
    for index in range(1, len(places)):
        old, new = places[index - 1], places[index]
        if pairing := line[new].pairing:
            check = pairing.check
            if check and check.is_step and check.estimate and check.since == history.commits[old][0]:
                yield old, new, check.estimate, numbers[-1] / numbers[index - 1], True
        elif not 1 / LEAST_HINT < numbers[index] / numbers[index - 1] < LEAST_HINT:
            before = numbers[max(0, index - _WINDOW) : index]
            if ratio := hinted_ratio(before, numbers[index : index + _WINDOW]):
                yield old, new, Estimate(ratio, None, None), numbers[-1] / statistics.median(before), False
