"""A background job that measures a case in one process of each side.

A job modifies no state that is shared between threads.
"""

import random
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial

from perfcore.results.metrics import FIRST_CALL
from perfcore.support.suspension import Suspended
from perfcore.timing.behaviour import Reached, Way, WayChanged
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
    """A background job that measures a case once on both sides of each unfinished comparison.

    On success the job has one sample per comparison. If the case fails, the job has an `error`. It
    has neither if the case turns out to need different conditions, such as more cores. The job
    updates a copy of what is known about the case (`knowledge`), which is merged back afterwards.

    - `crowded`: another job ran at the same time.
    - `abandoned`: the job was aborted, and its outcome is ignored.
    - `suspended`: perfcore was suspended, as by Ctrl-Z. The job then has no samples, and the
      remaining time budget is reset to `seconds_left`, its value when the job started.
    - `counts`: whether the samples are used in the statistics. If not, they only show how the case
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
    # An error in the host, such as a full disk, to be re-raised in the caller's thread.
    crash: Exception | None = None
    # The job's total time, the part spent waiting for imports, and the part spent measuring.
    seconds: float = 0
    import_seconds: float = 0
    measuring_seconds: float = 0
    # The total start-up time of its interpreters.
    start_seconds: float = 0

    def __post_init__(self) -> None:
        self.tallies = list(self.case.tallies)
        self.is_early = self.case.first_running
        self.starts_interpreters = self.case not in self.interpreters.served
        self.knowledge_before = copy(self.case.knowledge)
        self.knowledge = copy(self.case.knowledge)
        # A snapshot of the knowledge after the case was observed. The loop may read it while the job runs.
        self.observed = self.knowledge_before

    @property
    def is_usable(self) -> bool:
        """Whether the timings that this job took may be used.

        They may not if the job was abandoned, or if the case has since switched to another `Way` of
        being measured, such as on more cores.

        A case's first job checks for occasional slow calls, so that later jobs can run long enough to
        include them. A job that started before that check ended may have been too short. Its timings
        are discarded if the check found such calls, or gave no result.
        """
        premature = self.is_early and (self.case.knowledge.calls or not self.case.pair_seconds)
        has_right_way = bool(self.samples) and self.samples[0].way is self.case.knowledge.way
        return has_right_way and not (self.abandoned or premature)

    def run(
        self, policy: SamplingPolicy, cores: Cores, chance: random.Random, wake: Callable[[], object]
    ) -> "PairJob":
        """Time one process of each side together, and store the outcome in this job.

        Other jobs may be waiting to learn how the case uses threads and files. `wake` is called as soon
        as that is known.
        """

        def on_observed() -> None:
            self.observed = copy(self.knowledge)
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
        own = comparisons[0].own_metric
        metric = own or policy.metric
        # A whole program, or a case that times itself, reports its time as that of its first call.
        if (self.case.is_program or own) and metric.in_turns:
            metric = FIRST_CALL
        kind: Callable[..., PairRun] = partial(ReadingRun, metric=metric)
        if metric.in_turns:
            kind = PlainRun if self.plan.way is Way.PLAIN else InterleavedRun
        pool = self.interpreters.pool
        return kind(
            comparisons,
            self.plan,
            self.knowledge,
            pool,
            self.claim,
            cores,
            policy.timeout,
            chance,
            on_observed,
        )
