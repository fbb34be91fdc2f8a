"""Checks a case's first call for effects that later calls hide: caching, a mutated input, or compilation."""

import math
from dataclasses import dataclass

from perfcore.results.cases import CaseResult
from perfcore.support.units import format_seconds
from perfcore.timing.plans import SIDES
from perfcore.timing.samples import Sample
from perfcore.timing.tallies import Tally

# First calls get a result of their own if their log ratio is this far from both 0 and the warm calls' log
# ratio, and if they are this many seconds apart.
_LEAST_LOG_RATIO = math.log(1.3)
_LEAST_SECONDS_APART = 0.002
# Later calls do far less work than the first if the first takes this many times as long.
_LESS_WORK_FACTOR = 3
# They do almost no work if the first takes this many times as long, and they are shorter than this.
_TRIVIAL_FACTOR = 1000
_TRIVIAL_SECONDS = 2e-6
# A case that already has a verdict gets up to this many pairs, to settle the verdict on its first calls.
MOST_PAIRS = 10


def seconds_of(sample: Sample, side: int) -> float:
    return max(sample.builds[side].first_call, 1e-9)


@dataclass(frozen=True)
class FirstCalls:
    """The timings of a case's first call in each process, on both sides of a comparison.

    `warm` is the result of comparing the later calls, which ran after the warm-up.
    """

    tally: Tally
    warm: CaseResult

    def seconds(self, side: int) -> list[float]:
        return [seconds_of(sample, side) for sample in self.tally.samples]

    def seem_to_differ(self) -> bool:
        """Return whether the sides differ in first-call time far more than in the time of later calls."""
        # Use the minimum, since noise only ever adds time.
        old = min(self.seconds(0))
        new = min(self.seconds(1))
        warm_old, warm_new = self._warm_seconds()
        own = math.log(new / old)
        later = math.log(warm_new / warm_old)
        unexplained = abs((new - old) - (warm_new - warm_old))
        far = abs(new - old) > _LEAST_SECONDS_APART and unexplained > abs(new - old) / 2
        return far and min(abs(own), abs(own - later)) > _LEAST_LOG_RATIO

    def warning(self, found: CaseResult | None) -> str:
        """Return a warning if ignoring the first call may make the verdict misleading, or else "".

        That happens if later calls do far less work than the first, as with a cache, or if the first
        call changed speed. `found` is the comparison of the first calls, if it showed such a change.
        """
        firsts = [min(self.seconds(side)) for side in (0, 1)]
        warms = self._warm_seconds()
        side = max((0, 1), key=lambda side: firsts[side] / warms[side])
        first = firsts[side]
        warm = warms[side]
        trivial = warm < _TRIVIAL_SECONDS and first > max(_TRIVIAL_FACTOR * warm, _LEAST_SECONDS_APART)
        advice = "The verdict is about later calls; --first-call judges by the first."
        change = f"its first call is {found.change} on the new side" if found else ""
        if not (trivial or (found and first > _LESS_WORK_FACTOR * warm)):
            return f"{change}. {advice}" if found else ""
        less_work = (
            f"later calls do far less work than the first ({format_seconds(warm)} against "
            f"{format_seconds(first)} on the {SIDES[side]} side). The function changes its input, "
            f"is cached, or compiles. {advice}"
        )
        return f"{change}, and {less_work}" if found else less_work

    def _warm_seconds(self) -> tuple[float, float]:
        return self.warm.old_value or math.nan, self.warm.new_value or math.nan
