"""A ratio with its interval: the one type for it, from the sampler to the site."""

import math
from dataclasses import dataclass

from perfcore.support.units import format_ratio

# In logarithms. An interval that is wider says nothing, and might overflow.
_WIDEST = 500


@dataclass(frozen=True)
class Estimate:
    """A ratio of new over old, and its interval. An end that is not known is None, as after a single pair."""

    ratio: float
    low: float | None = None
    high: float | None = None

    @property
    def interval(self) -> str:
        return f"{format_ratio(self.low)} to {format_ratio(self.high)}" if self.low and self.high else "none"

    def above(self, bound: float) -> bool:
        """Whether the whole interval is above it."""
        return self.low is not None and self.low > bound

    def below(self, bound: float) -> bool:
        return self.high is not None and self.high < bound

    def clears(self, margin: float = 0) -> bool:
        """Whether the whole interval is further than this from 1."""
        return self.above(1 + margin) or self.below(1 / (1 + margin))

    def within(self, margin: float) -> bool:
        return 1 / (1 + margin) <= (self.low or 0) and (self.high or math.inf) <= 1 + margin

    def inverse(self) -> "Estimate":
        return Estimate(1 / self.ratio, self.high and 1 / self.high, self.low and 1 / self.low)

    def times(self, other: "Estimate") -> "Estimate":
        """The product of two independent estimates, whose errors add in squares."""
        ratio = self.ratio * other.ratio
        if not (self.low and self.high and other.low and other.high):
            return Estimate(ratio)
        below = math.hypot(math.log(self.low / self.ratio), math.log(other.low / other.ratio))
        above = math.hypot(math.log(self.high / self.ratio), math.log(other.high / other.ratio))
        if max(below, above) > _WIDEST:
            return Estimate(ratio)
        return Estimate(ratio, ratio * math.exp(-below), ratio * math.exp(above))
