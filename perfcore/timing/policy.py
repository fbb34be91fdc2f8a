"""The sampling policy: the metric, the stopping rule, the time budget and the number of parallel jobs."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from perfcore.results.metrics import TIME, Metric
from perfcore.samples.store import Afresh, PairStore, answering
from perfcore.stats.stopping import LEAST_USEFUL_PAIRS, Goal
from perfcore.support.errors import PerfcoreError
from perfcore.support.patterns import is_found_in


@dataclass(frozen=True)
class SamplingPolicy:
    """The settings for a measurement. All times are in seconds.

    A case is measured in pairs (one process of each side, timed together) until it meets the
    `goal`. It gets `assured_pairs` pairs even if the `budget` is spent. It gets further pairs only
    while its own time stays within `case_budget`.

    - `jobs`: the maximum number of pairs that are measured at once.
    - `plain`: run each side alone, from start to exit, in an interpreter of its own.
    - `store`: the cache to which pairs are added, and whose earlier pairs are reused.
    - `thresholds`: patterns of case names, each with a threshold that overrides `threshold`.
    - `skips_unreached`: first check which cases use changed code, and time only those.
    - `screens_for`: how long that check may keep calling each case. It is None outside the check.
    """

    threshold: float = 0.02
    budget: float = 270
    case_budget: float = math.inf
    assured_pairs: int = LEAST_USEFUL_PAIRS
    timeout: float = 600
    metric: Metric = TIME
    goal: Goal = field(default_factory=Goal)
    jobs: int | None = None
    plain: bool = False
    store: PairStore | None = None
    thresholds: tuple[tuple[str, float], ...] = ()
    skips_unreached: bool = False
    screens_for: float | None = None

    @property
    def is_screening(self) -> bool:
        return self.screens_for is not None

    def for_case(self, name: str) -> "SamplingPolicy":
        """Return this policy with the threshold of the first pattern that matches `name`, if any does."""
        for pattern, threshold in self.thresholds:
            if is_found_in(pattern, name):
                return replace(self, threshold=threshold)
        return self

    def asked(
        self,
        threshold: float,
        budget: float | None,
        timeout: float,
        metric: Metric = TIME,
        jobs: int | None = None,
        plain: bool = False,
        keeps_to_budget: bool = False,
    ) -> "SamplingPolicy":
        """Validate the user's options, and return a copy of this policy that uses them.

        Each case is measured at least `assured_pairs` times on both sides, even after the time budget
        is spent. If the user gives a `budget`, that minimum becomes `LEAST_USEFUL_PAIRS`, or 1 if
        `keeps_to_budget` is true.
        """
        limits = {"threshold": threshold, "budget": budget, "timeout": timeout, "jobs": jobs}
        for name, value in limits.items():
            if value is None or (name == "threshold" and value == 0):
                continue
            if not 0 < value < math.inf:
                raise PerfcoreError(f"The {name} is {value}. Give a number above 0.")
        policy = replace(self, threshold=threshold, timeout=timeout, metric=metric, jobs=jobs, plain=plain)
        if budget is None:
            return policy
        return replace(policy, budget=budget, assured_pairs=1 if keeps_to_budget else LEAST_USEFUL_PAIRS)

    @contextmanager
    def answering(self, *question: object, afresh: Afresh = "if answered") -> Iterator["SamplingPolicy"]:
        """Yield a copy of this policy that caches its measurements, for one run of a command.

        `question` is the command's name and inputs, by which a repeat of the command is recognised. By
        default, a repeat of an interrupted command reuses the cached measurements, and a repeat of a
        finished command does not. With `afresh="always"` a repeat never reuses them, and with
        `afresh="never"` it always does.
        """
        limits = self.threshold, self.budget, self.assured_pairs, self.metric.name, self.plain
        with answering((question, limits), afresh) as store:
            yield replace(self, store=store)
