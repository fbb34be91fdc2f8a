"""What sampling aims at, and how many pairs that will take. The intervals hold under any of these goals."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from perfcore.stats.estimates import Estimate
from perfcore.stats.intervals import FEWEST_PAIRS, Statistics
from perfcore.stats.verdicts import SAME_WITHIN, verdict_of

# Enough for a steady case to get any verdict; and for most cases.
LEAST_USEFUL_PAIRS = 6
USUAL_PAIRS = 10
# A change's size is known well enough once its interval's high end is this many times its low end.
_NARROW = 1.3
_MOST_PAIRS = 1_000_000


@dataclass(frozen=True)
class Goal:
    """A verdict. The risk is shared among so many `candidates`, of which this comparison was picked."""

    candidates: int = 1

    def is_met(self, estimate: Estimate, threshold: float) -> bool:
        verdict = verdict_of(estimate, threshold)
        # Whoever lowers the threshold wants small changes found, and an early `same` would hide them.
        if verdict == "same" and threshold < 0.02:
            return estimate.within(max(2 * threshold, 0.01))
        return verdict != "inconclusive"

    def risk_shares(self, cases: int) -> int:
        return cases * self.candidates


class Confirmation(Goal):
    """An interval that either confirms a step that a search has found, or shows it to be small."""

    def is_met(self, estimate: Estimate, threshold: float) -> bool:
        return confirms(estimate, threshold) or estimate.within(max(SAME_WITHIN, threshold))


@dataclass(frozen=True, kw_only=True)
class Precision(Goal):
    """An interval that reaches no further than the `margin` from its ratio, with or without a verdict."""

    margin: float

    def is_met(self, estimate: Estimate, threshold: float) -> bool:
        return (estimate.high or math.inf) <= (1 + self.margin) * estimate.ratio

    def risk_shares(self, cases: int) -> int:
        # A value raises no alarm, so its interval need only hold by itself.
        return 1


def confirms(estimate: Estimate | None, threshold: float) -> bool:
    """The rule by which every search confirms a step: its whole interval lies past the threshold."""
    return estimate is not None and estimate.clears(threshold)


def is_narrow(estimate: Estimate, threshold: float) -> bool:
    return (estimate.high or math.inf) <= max(_NARROW, (1 + 2 * threshold) ** 2) * (estimate.low or 0)


def pairs_needed(
    found: Statistics, risk: float, is_enough: Callable[[Estimate], bool], hopeful: bool = False
) -> int:
    """Return about how many pairs in all would be enough, if later ones scatter as these do.

    The usual forecast allows for any mean within a standard error of the observed one. A `hopeful` one
    expects less scatter, and no change unless one is in sight.
    """
    error = found.standard_error
    if hopeful:
        mean = found.mean if abs(found.mean) > 2 * error else 0
        outcomes = [replace(found, mean=mean, deviation=0.7 * found.deviation)]
    else:
        deviation = max(found.deviation, found.least_deviation)
        means = [found.mean + error * step / 2 for step in range(-2, 3)]
        outcomes = [replace(found, mean=mean, deviation=deviation) for mean in means]
    count = max(found.count + 1, FEWEST_PAIRS)
    while count < _MOST_PAIRS:
        if all(is_enough(replace(each, count=count).estimate(risk)) for each in outcomes):
            break
        count = math.ceil(1.2 * count)
    return count
