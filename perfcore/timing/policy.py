"""The sampling policy: what to measure, how precisely, for how long, and on how many cores."""

import math
from dataclasses import dataclass, replace

from perfcore.results.metrics import TIME, Metric
from perfcore.stats.verdicts import FEWEST_PAIRS
from perfcore.support.errors import PerfcoreError


@dataclass(frozen=True)
class SamplingPolicy:
    """Times are in seconds. `jobs` is the most pairs that are measured at once.

    An open case gets its `assured_pairs` even if the `budget` is spent. With `clear`, sampling goes on until
    the interval of a change lies wholly past the threshold. With a `margin`, it also goes on until the
    interval reaches no further than that from the ratio, which is enough unless it `needs_verdict`. No case
    gets more than its `share` of seconds, whatever the others leave. Where a `rough` size will do, a large
    change may have a wider interval. With `plain`, no shortcut is taken.
    """

    threshold: float = 0.02
    budget: float = 270
    assured_pairs: int = FEWEST_PAIRS
    timeout: float = 600
    metric: Metric = TIME
    clear: bool = False
    jobs: int | None = None
    margin: float | None = None
    needs_verdict: bool = True
    share: float = math.inf
    rough: bool = False
    plain: bool = False

    def asked(
        self,
        threshold: float,
        budget: float | None,
        timeout: float,
        metric: Metric = TIME,
        assured: int = 0,
        jobs: int | None = None,
        plain: bool = False,
    ) -> "SamplingPolicy":
        """This policy with the user's limits. A budget that they give is kept to, beyond `assured` pairs."""
        for name, value in {
            "threshold": threshold,
            "budget": budget,
            "timeout": timeout,
            "jobs": jobs,
        }.items():
            if value is not None and not (0 < value < math.inf or (name, value) == ("threshold", 0)):
                raise PerfcoreError(f"The {name} is {value}. Give a number above 0.")
        policy = replace(self, threshold=threshold, timeout=timeout, metric=metric, jobs=jobs, plain=plain)
        return policy if budget is None else replace(policy, budget=budget, assured_pairs=assured)
