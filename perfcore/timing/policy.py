"""The sampling policy: what to measure, to what end, for how long, and on how many cores."""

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
    """Times are in seconds. `jobs` is the most pairs that are measured at once.

    A case is sampled until it meets the `goal`. It gets its `assured_pairs` even if the `budget` is spent,
    and otherwise no more than the `case_budget`. With `plain`, no shortcut is taken. Pairs are added to the
    `store`, and those that it has already count.

    `thresholds` has a pattern and a threshold for cases that have their own. A policy that `skips_unreached`
    cases has them found by a brief one, which `screens_for` some seconds a case.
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
        """Return this policy with the threshold of the first pattern that is found in the case's name."""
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
        """Return this policy with the user's limits.

        A budget that they give leaves a case only the fewest pairs that are of use, or with
        `keeps_to_budget` one.
        """
        for name, value in {
            "threshold": threshold,
            "budget": budget,
            "timeout": timeout,
            "jobs": jobs,
        }.items():
            if value is not None and not (0 < value < math.inf or (name, value) == ("threshold", 0)):
                raise PerfcoreError(f"The {name} is {value}. Give a number above 0.")
        policy = replace(self, threshold=threshold, timeout=timeout, metric=metric, jobs=jobs, plain=plain)
        if budget is None:
            return policy
        return replace(policy, budget=budget, assured_pairs=1 if keeps_to_budget else LEAST_USEFUL_PAIRS)

    @contextmanager
    def answering(self, *question: object, afresh: Afresh = "if answered") -> Iterator["SamplingPolicy"]:
        """Yield this policy with the store of pairs, for one run that answers a question."""
        limits = self.threshold, self.budget, self.assured_pairs, self.metric.name, self.plain
        with answering((question, limits), afresh) as store:
            yield replace(self, store=store)
