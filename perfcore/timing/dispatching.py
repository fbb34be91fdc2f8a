"""Runs several measurements at once, as far as the free cores and memory allow."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from perfcore.support.progress import say
from perfcore.support.units import counted
from perfcore.timing.behaviour import Way
from perfcore.timing.cores import Background, CoreClaim, Cores
from perfcore.timing.jobs import PairJob
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import WorkerPool
from perfcore.timing.scheduling import Choice, Interpreters, OpenCase, Scheduler

# With more pairs at once, the host could not send their turn requests quickly enough.
_MOST_JOBS = 8
# The assumed memory of one side's interpreter and fork, until a pair has measured it.
_GUESSED_BYTES = 1e9
# This much memory is always left free.
_RESERVED_BYTES = 3e8
_MEMORY_POLL_SECONDS = 0.2


@dataclass
class Dispatcher:
    """Runs measurement jobs concurrently, and keeps idle worker interpreters for later jobs to reuse.

    The first job uses the interpreters that are already in `pool`.
    """

    policy: SamplingPolicy
    scheduler: Scheduler
    cores: Cores
    chance: random.Random
    pool: WorkerPool

    def __post_init__(self) -> None:
        self.running: list[PairJob] = []
        self._background: Background[PairJob] = self.cores.background()
        self._idle = [Interpreters(self.pool)]
        self._pools = {self.pool}
        self._most_jobs = min(self.policy.jobs or _MOST_JOBS, max(1, int(self.cores.quota)))
        self._free_bytes = self.cores.free_bytes()
        self._was_woken = False

    def start_next(self, waiting: Sequence[OpenCase], seconds_left: float) -> PairJob | None:
        """Start one measurement of the most urgent waiting case, and return its job.

        Return None if no case should start now, or if there are too few free cores or too little
        memory.
        """
        if not waiting or len(self.running) >= min(self._most_jobs, self._sets_that_fit(waiting)):
            return None
        # Observe one case at a time, since two unobserved cases may use the same port or file.
        is_observing = any(not job.case.knowledge.is_observed for job in self.running)
        startable = [case for case in waiting if case.knowledge.is_observed or not is_observing]
        chosen = self._choose(startable, seconds_left) if startable else None
        if not chosen:
            return None
        choice, replaced = chosen
        case = choice.case
        claim = self._claim_for(case, len(waiting))
        if not claim:
            return None
        self._idle = [each for each in self._idle if each is not replaced]
        here = Interpreters(replaced.pool) if choice.fresh else replaced
        plan = self.scheduler.plan(case, sum(c.frameworks == case.frameworks for c in waiting), seconds_left)
        job = PairJob(case, here, choice.fresh, plan, claim, seconds_left)
        here.frameworks = case.frameworks
        here.served.add(case)
        self._pools.add(here.pool)
        self.running.append(job)
        for each in self.running:
            each.crowded = each.crowded or len(self.running) > 1
        chance = random.Random(self.chance.random())
        self._background.start(partial(job.run, self.policy, self.cores, chance, self._wake))
        return job

    def next_ended(self) -> PairJob | None:
        """Wait for a job to end, and return the job. Re-raise any exception that is not the case's fault.

        A case's first job starts by checking how the case uses threads and files, and other jobs may have to
        wait for that check. This method returns None as soon as such a check ends, so that the caller can
        start them.
        """
        while not (job := self._background.next_result(_MEMORY_POLL_SECONDS)):
            if self._was_woken:
                self._was_woken = False
                return None
            self._relieve_memory()
        self.running.remove(job)
        if not (job.error or job.reached or (job.samples and job.counts)):
            # The job gave no usable sample, so the same interpreters may run the pair that replaces it.
            job.interpreters.served.discard(job.case)
        if job.abandoned:
            job.interpreters.pool.close()
        elif job.crash:
            raise job.crash
        else:
            self._idle.append(job.interpreters)
        return job

    def stop(self) -> None:
        """Abort all running jobs, and stop every worker."""
        for pool in self._pools:
            pool.abandon()
        self._background.join()
        for pool in self._pools:
            pool.close()

    def _wake(self) -> None:
        self._was_woken = True
        self._background.wake()

    def _choose(self, waiting: Sequence[OpenCase], seconds_left: float) -> tuple[Choice, Interpreters] | None:
        """Return the next case to measure and the interpreters to use, or None if none should start now.

        If the returned `Choice` has `fresh` set, the interpreters must be restarted first.
        """
        choice = None
        for here in self._idle[::-1] or [Interpreters(WorkerPool())]:
            choice = self.scheduler.choose(waiting, here, seconds_left) or choice
            if choice and not choice.fresh:
                return choice, here
        if not choice:
            return None
        # Keep another framework's interpreters while that framework has open cases, if memory allows.
        wanted = {case.frameworks for case in waiting} - {choice.case.frameworks}
        spare = [each for each in self._idle if each.frameworks not in wanted]
        if not spare and len(self._idle) + len(self.running) < self._sets_that_fit(waiting):
            return choice, Interpreters(WorkerPool())
        return choice, (spare or self._idle)[0]

    def _sets_that_fit(self, waiting: Sequence[OpenCase]) -> int:
        """Return how many measurements can run at once in the free memory.

        Each measurement needs, for every side, one interpreter and one process forked from it.
        """
        sides = max(len(case.tallies) + 1 for case in waiting)
        each = sides * (max(case.bytes_per_side for case in waiting) or _GUESSED_BYTES)
        return max(1, int((self._free_bytes - _RESERVED_BYTES) / each))

    def _claim_for(self, case: OpenCase, open_cases: int) -> CoreClaim | None:
        count = 1
        if case.knowledge.behaviour.needs_cores:
            count = max(tally.comparison.threads for tally in case.tallies)
        if not self.running:
            # Where no other pair will follow, a spare core lets the two sides build and warm up at once.
            only_pair = open_cases == 1 and not self.policy.budget and self.policy.jobs != 1
            return self.cores.claim(count, 1 if only_pair else 0)
        # Only pinned pairs may run concurrently. Others would compete for cores and distort the times.
        ways = [case.knowledge.way, *(job.plan.way for job in self.running)]
        if not self.cores.can_pin or any(way is not Way.ONE_CORE for way in ways):
            return None
        return self.cores.claim_if_free(count)

    def _relieve_memory(self) -> None:
        """Abandon the newest job if memory is low, and run fewer jobs at once from then on."""
        relieving = any(job.abandoned for job in self.running)
        if len(self.running) > 1 and not relieving and self.cores.free_bytes() < _RESERVED_BYTES:
            self._most_jobs = len(self.running) - 1
            latest = self.running[-1]
            latest.abandoned = True
            latest.interpreters.pool.abandon()
            say(f"Memory is low, so only {counted(self._most_jobs, 'pair')} will run at a time.")
