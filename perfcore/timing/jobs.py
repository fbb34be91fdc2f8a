"""One pair as a piece of work that runs in a thread, beside others. It changes nothing but itself."""

import random
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial

from perfcore.results.metrics import FIRST_CALL
from perfcore.support.suspension import Suspended
from perfcore.timing.conduct import Reached, Way, WayChanged
from perfcore.timing.cores import CoreClaim, Cores
from perfcore.timing.interleaving import InterleavedRun
from perfcore.timing.pairs import PairRun
from perfcore.timing.plain import PlainRun
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import CaseError
from perfcore.timing.readings import ReadingRun
from perfcore.timing.samples import PairPlan, Sample
from perfcore.timing.scheduling import Interpreters, OpenCase


@dataclass(eq=False)
class PairJob:
    """A pair for the open comparisons of a case. Once it has run, it has a sample for each, or an `error`.

    It works with a copy of the case's `pace`, from which the engine's loop learns. It was `crowded` if
    another job ran at any time beside it. One that is `abandoned` counts for nothing. One that was
    `suspended` has no samples, and the budget goes back to the `seconds_left` at its start. Nor has one that
    found its way too quick for the case. The samples of one that does not `count` only show how the case
    behaves.
    """

    case: OpenCase
    interpreters: Interpreters
    fresh: bool
    plan: PairPlan
    claim: CoreClaim
    seconds_left: float
    crowded: bool = False
    abandoned: bool = False
    suspended: bool = False

    samples: list[Sample] = field(default_factory=list)
    counts: bool = True
    error: CaseError | None = None
    reached: Reached | None = None
    # A fault of the host's, such as a full disk, which the caller's thread is to raise.
    crash: Exception | None = None
    # All its seconds; those spent waiting for imports, and on turns; and its interpreters' starts, summed.
    seconds: float = 0
    import_seconds: float = 0
    measuring_seconds: float = 0
    start_seconds: float = 0

    def __post_init__(self) -> None:
        self.tallies = list(self.case.tallies)
        self.is_early = self.case.first_running
        self.starts_interpreters = self.case not in self.interpreters.served
        self.pace_before = copy(self.case.pace)
        self.pace = copy(self.case.pace)
        # The pace as it stood when the case had been observed. The loop may read it while the job runs.
        self.observed = self.pace_before

    @property
    def is_usable(self) -> bool:
        """Whether its samples may be used. An early pair may have missed a cost that the first one found."""
        premature = self.is_early and (self.case.pace.calls or not self.case.pair_seconds)
        has_right_way = bool(self.samples) and self.samples[0].way is self.case.pace.way
        return has_right_way and not (self.abandoned or premature)

    def run(
        self, policy: SamplingPolicy, cores: Cores, chance: random.Random, wake: Callable[[], object]
    ) -> "PairJob":
        """Measure the pair. It calls `wake` as soon as it has observed the case."""

        def on_observed() -> None:
            self.observed = copy(self.pace)
            wake()

        start = cores.clock()
        pair = self._pair_run(policy, cores, chance, on_observed)
        with self.claim:
            try:
                with cores.suspensions.unbroken():
                    if self.fresh:
                        self.interpreters.pool.close()
                    samples = pair.samples()
            except Suspended:
                self.suspended = True
                return self
            except WayChanged:
                return self
            except Reached as reached:
                self.reached = reached
                return self
            except CaseError as error:
                self.error = error
                return self
            except Exception as error:
                self.crash = error
                return self
        lacking = pair.cores_lacking()
        self.samples = [replace(each, way=pair.way, cores_lacking=lacking) for each in samples]
        self.counts = pair.counts
        self.seconds = cores.clock() - start
        self.import_seconds = pair.waited_for_forks
        self.measuring_seconds = pair.measuring_seconds
        self.start_seconds = pair.start_seconds
        return self

    def _pair_run(
        self, policy: SamplingPolicy, cores: Cores, chance: random.Random, on_observed: Callable[[], object]
    ) -> PairRun:
        comparisons = [tally.comparison for tally in self.tallies]
        metric = (own := comparisons[0].own_metric) or policy.metric
        # What times itself, or is an interpreter of its own, gives its time as that of its first call.
        if (self.case.is_program or own) and metric.in_turns:
            metric = FIRST_CALL
        kind: Callable[..., PairRun] = partial(ReadingRun, metric=metric)
        if metric.in_turns:
            kind = PlainRun if self.plan.way is Way.PLAIN else InterleavedRun
        pool = self.interpreters.pool
        return kind(
            comparisons, self.plan, self.pace, pool, self.claim, cores, policy.timeout, chance, on_observed
        )
