"""Running pairs side by side, on as many cores as are free and memory allows."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from perfcore.support.progress import say
from perfcore.support.units import counted
from perfcore.timing.conduct import Way
from perfcore.timing.cores import Background, CoreClaim, Cores
from perfcore.timing.jobs import PairJob
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import WorkerPool
from perfcore.timing.scheduling import Choice, Interpreters, OpenCase, Scheduler

# With more pairs at once, the host could not hand out their turns in time.
_MOST_JOBS = 8
# What a side's interpreter and its fork are taken to need until a pair has shown it; and what is left free.
_GUESSED_BYTES = 1e9
_RESERVED_BYTES = 3e8
_MEMORY_POLL_SECONDS = 0.2


@dataclass
class Dispatcher:
    """The jobs under way, and the interpreters between jobs. The first of those are the `pool`'s."""

    policy: SamplingPolicy
    scheduler: Scheduler
    cores: Cores
    chance: random.Random
    pool: WorkerPool

    def __post_init__(self) -> None:
        self.running: list[PairJob] = []
        self._background: Background[PairJob] = self.cores.background()
        self._idle, self._pools = [Interpreters(self.pool)], {self.pool}
        self._most_jobs = min(self.policy.jobs or _MOST_JOBS, max(1, int(self.cores.quota)))
        self._free_bytes = self.cores.free_bytes()
        self._has_news = False

    def start_next(self, waiting: Sequence[OpenCase], seconds_left: float) -> PairJob | None:
        """Starts the pair that is wanted most, if there is one, and room for it."""
        if not waiting or len(self.running) >= min(self._most_jobs, self._room(waiting)):
            return None
        # Until a case has been observed, it may use a port or a file that another such case uses too.
        is_observing = any(not job.case.pace.is_observed for job in self.running)
        startable = [case for case in waiting if case.pace.is_observed or not is_observing]
        chosen = self._choose(startable, seconds_left) if startable else None
        if not (chosen and (claim := self._claim_for(chosen[0].case, len(waiting)))):
            return None
        (choice, replaced) = chosen
        case = chosen[0].case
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
        """Wait for a job to end. Raises what went wrong with it, unless that is its case's own problem.

        It returns nothing as soon as a job has observed its case, since another may then start.
        """
        while not (job := self._background.next_result(_MEMORY_POLL_SECONDS)):
            if self._has_news:
                self._has_news = False
                return None
            self._relieve_memory()
        self.running.remove(job)
        if not (job.error or job.reached or (job.samples and job.counts)):
            # The interpreters have given this case nothing, so they can serve the pair that replaces it.
            job.interpreters.served.discard(job.case)
        if job.abandoned:
            job.interpreters.pool.close()
        elif job.crash:
            raise job.crash
        else:
            self._idle.append(job.interpreters)
        return job

    def stop(self) -> None:
        """Ends all work and every worker."""
        for pool in self._pools:
            pool.abandon()
        self._background.join()
        for pool in self._pools:
            pool.close()

    def _wake(self) -> None:
        self._has_news = True
        self._background.wake()

    def _choose(self, waiting: Sequence[OpenCase], seconds_left: float) -> tuple[Choice, Interpreters] | None:
        """The next pair, and the interpreters that it uses or replaces."""
        choice = None
        for here in self._idle[::-1] or [Interpreters(WorkerPool())]:
            choice = self.scheduler.choose(waiting, here, seconds_left) or choice
            if choice and not choice.fresh:
                return choice, here
        if not choice:
            return None
        # Those of another framework are kept while it has open cases, if there is room.
        wanted = {case.frameworks for case in waiting} - {choice.case.frameworks}
        spare = [each for each in self._idle if each.frameworks not in wanted]
        if not spare and len(self._idle) + len(self.running) < self._room(waiting):
            return choice, Interpreters(WorkerPool())
        return choice, (spare or self._idle)[0]

    def _room(self, waiting: Sequence[OpenCase]) -> int:
        """For how many sets of interpreters, with their forks, there is memory."""
        sides = max(len(case.tallies) + 1 for case in waiting)
        each = sides * (max(case.bytes_a_side for case in waiting) or _GUESSED_BYTES)
        return max(1, int((self._free_bytes - _RESERVED_BYTES) / each))

    def _claim_for(self, case: OpenCase, open_cases: int) -> CoreClaim | None:
        count = 1
        if case.pace.conduct.needs_cores:
            count = max(tally.comparison.threads for tally in case.tallies)
        if not self.running:
            # Where no other pair will follow, a spare core lets the two sides build and warm up at once.
            only_pair = open_cases == 1 and not self.policy.budget and self.policy.jobs != 1
            return self.cores.claim(count, int(only_pair))
        # Any but pinned processes would be timed against each other.
        ways = [case.pace.way, *(job.plan.way for job in self.running)]
        if not self.cores.can_pin or any(way is not Way.ONE_CORE for way in ways):
            return None
        return self.cores.claim_if_free(count)

    def _relieve_memory(self) -> None:
        """Gives up the latest job if memory runs short, and runs fewer at once from then on."""
        relieving = any(job.abandoned for job in self.running)
        if len(self.running) > 1 and not relieving and self.cores.free_bytes() < _RESERVED_BYTES:
            self._most_jobs, latest = len(self.running) - 1, self.running[-1]
            latest.abandoned = True
            latest.interpreters.pool.abandon()
            say(f"Memory is short, so {counted(self._most_jobs, 'pair')} will run at a time.")
