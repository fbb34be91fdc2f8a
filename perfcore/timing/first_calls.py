"""What a warm step's first calls show that its later calls hide: a cache, a changed input, a compilation."""

import math
from dataclasses import dataclass

from perfcore.results.cases import CaseResult
from perfcore.support.units import format_seconds
from perfcore.timing.plans import SIDES
from perfcore.timing.samples import Sample
from perfcore.timing.tallies import Tally

# First calls are worth a result from this ratio, both to each other and to the later calls' ratio, and from
# this many seconds apart.
_APART = math.log(1.3)
_LEAST_SECONDS_APART = 0.002
# Later calls do far less work than the first from this multiple; and next to none from that, if this short.
_FAR_LESS = 3
_NEXT_TO_NONE = 1000
_TRIVIAL_SECONDS = 2e-6
# A case whose own verdict is settled gets up to this many pairs for the sake of its first calls.
MOST_PAIRS = 10


def seconds_of(sample: Sample, side: int) -> float:
    return max(sample.builds[side].first_call, 1e-9)


@dataclass(frozen=True)
class FirstCalls:
    """The first calls of a tally's pairs, beside the `warm` result of its later calls."""

    tally: Tally
    warm: CaseResult

    def seconds(self, side: int) -> list[float]:
        return [seconds_of(sample, side) for sample in self.tally.samples]

    def seem_to_differ(self) -> bool:
        """Whether the sides' first calls are apart by far more than their later calls account for."""
        # The least of each, since a disturbance only ever adds.
        old = min(self.seconds(0))
        new = min(self.seconds(1))
        warm_old, warm_new = self._warm_seconds()
        own = math.log(new / old)
        later = math.log(warm_new / warm_old)
        unexplained = abs((new - old) - (warm_new - warm_old))
        far = abs(new - old) > _LEAST_SECONDS_APART and unexplained > abs(new - old) / 2
        return far and min(abs(own), abs(own - later)) > _APART

    def warning(self, found: CaseResult | None) -> str | None:
        """Says when the verdict may not be about the work that was meant. `found` is the first calls' own."""
        firsts = [min(self.seconds(side)) for side in (0, 1)]
        warms = self._warm_seconds()
        side = max((0, 1), key=lambda side: firsts[side] / warms[side])
        first = firsts[side]
        warm = warms[side]
        trivial = warm < _TRIVIAL_SECONDS and first > max(_NEXT_TO_NONE * warm, _LEAST_SECONDS_APART)
        ratio = f"its first call is {found.change} on the new side" if found else ""
        if not (trivial or (found and first > _FAR_LESS * warm)):
            return ratio and f"{ratio}. The verdict is about later calls; --first-call judges by the first."
        return (
            f"{ratio + ', and ' if ratio else ''}later calls do far less work than the first "
            f"({format_seconds(warm)} against {format_seconds(first)} on the {SIDES[side]} side). The step "
            "changes its input, is cached, or compiles. The verdict is about later calls; --first-call "
            "judges by the first."
        )

    def _warm_seconds(self) -> tuple[float, float]:
        return self.warm.old_value or math.nan, self.warm.new_value or math.nan
