"""`Estimate`, the type for a ratio with a confidence interval throughout perfcore."""

import math
from dataclasses import dataclass

from perfcore.support.units import format_ratio

# The largest half width of an interval, as a log ratio. A wider interval is useless, and might overflow.
_MAX_HALF_WIDTH = 500


@dataclass(frozen=True)
class Estimate:
    """The new side's value divided by the old side's, with a confidence interval.

    `low` and `high` are the ends of the interval. An end is None if it is unknown, for example when
    only one process of each side has been timed.
    """

    ratio: float
    low: float | None = None
    high: float | None = None

    @property
    def interval(self) -> str:
        return f"{format_ratio(self.low)} to {format_ratio(self.high)}" if self.low and self.high else "none"

    def above(self, bound: float) -> bool:
        """Return whether the whole interval is above `bound`."""
        return self.low is not None and self.low > bound

    def below(self, bound: float) -> bool:
        return self.high is not None and self.high < bound

    def clears(self, margin: float = 0) -> bool:
        """Return whether the whole interval is above `1 + margin`, or below the reciprocal of that."""
        return self.above(1 + margin) or self.below(1 / (1 + margin))

    def within(self, margin: float) -> bool:
        return 1 / (1 + margin) <= (self.low or 0) and (self.high or math.inf) <= 1 + margin

    def disagrees_with(self, other: "Estimate") -> bool:
        """Return whether two independent estimates of one ratio differ by more than their intervals allow."""
        return self.times(other.inverse()).clears()

    def inverse(self) -> "Estimate":
        return Estimate(1 / self.ratio, self.high and 1 / self.high, self.low and 1 / self.low)

    def times(self, other: "Estimate") -> "Estimate":
        """Return the product of two independent estimates. Their log errors add in quadrature."""
        ratio = self.ratio * other.ratio
        if not (self.low and self.high and other.low and other.high):
            return Estimate(ratio)
        below = math.hypot(math.log(self.low / self.ratio), math.log(other.low / other.ratio))
        above = math.hypot(math.log(self.high / self.ratio), math.log(other.high / other.ratio))
        if max(below, above) > _MAX_HALF_WIDTH:
            return Estimate(ratio)
        return Estimate(ratio, ratio * math.exp(-below), ratio * math.exp(above))
