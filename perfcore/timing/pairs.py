"""The base class for measuring a pair: one process of each side, timed together.

The class forks the processes, assigns their cores and chooses the order in which they run. A
pair may have more than two sides, and then gives a time ratio for each comparison among them.
"""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from perfcore.timing.behaviour import Behaviour, Reached, Way, WayChanged
from perfcore.timing.cores import CoreClaim, Cores
from perfcore.timing.plans import PlannedComparison, Target
from perfcore.timing.pool import Forks, WorkerPool
from perfcore.timing.samples import CaseKnowledge, PairPlan, Sample, SideRun
from perfcore.worker.protocol import DigestCode, LoadedCode, Observe, ReadReach

# Code that is blocked for less than this fraction of its time can be timed by CPU time.
NO_WAITING = 0.02
# A parallel case may lose this fraction of one core, plus this fraction of all it needs, to other programs.
_SPARE_CORE = 0.2
_SPARE_PART = 0.03
# The error in seconds of CPU time, which the kernel counts in ticks of 10 ms.
_COUNTING_ERROR = 0.03
# A code path that runs once in every hundred calls shows up within this many calls.
_CALLS_TO_SCREEN = 110


@dataclass
class PairRun(ABC):
    """The base class for measuring a case once on each side, which is called a pair of runs.

    All the `comparisons` are of that case. `claim` holds the cores reserved for the runs.
    `on_observed` is called once the case's use of threads and files is known, so that the caller
    can start other measurements concurrently.
    """

    comparisons: Sequence[PlannedComparison]
    plan: PairPlan
    knowledge: CaseKnowledge
    pool: WorkerPool
    claim: CoreClaim
    cores: Cores
    timeout: float
    chance: random.Random
    on_observed: Callable[[], object]

    def __post_init__(self) -> None:
        self.targets = list(dict.fromkeys(target for each in self.comparisons for target in each.targets))
        self.threads = max(each.threads for each in self.comparisons)
        self.way = self.plan.way
        self.observes = self.plan.first and any(target.launcher.runs_users_code for target in self.targets)
        # False if the pair only shows how the case behaves, and its times are not used.
        self.counts = True
        # The total start-up time of the interpreters, the time spent waiting for them, and the time spent
        # measuring.
        self.start_seconds = 0.0
        self.waited_for_forks = 0.0
        self.measuring_seconds = 0.0
        self._watched_seconds = 0.0
        self._others_seconds = 0.0
        self._modules_loaded: set[str] = set()

    @abstractmethod
    def samples(self) -> list[Sample]:
        """Run each side's process, and return one `Sample` of old and new results for each comparison.

        Raise CaseError if the case fails or is skipped. Raise WayChanged if it turns out to need
        another way of running, for example on all cores instead of one.
        """

    @property
    def on_one_core(self) -> bool:
        return self.way is Way.ONE_CORE and self.cores.can_pin

    @property
    def users_cores(self) -> list[int]:
        """The cores that the case would use outside perfcore, starting with those reserved for this run."""
        return self.cores.starting_with(self.claim.cores)[: self.threads]

    @contextmanager
    def forked(self, targets: Sequence[Target]) -> Iterator[Forks]:
        """Yield a freshly forked process for each of `targets`, where a target is one case on one side.

        Each side's interpreter does its imports before the fork. With two cores, two sides do so in parallel.
        """
        size = min(2, len(self.claim.cores))
        order = [each for each in self.order() if each in targets]
        stages = [order[at : at + size] for at in range(0, len(order), size)]
        start = self.cores.clock()
        plain = self.way is Way.PLAIN
        # While screening, all sides import at once, since disturbing another short pair does no harm.
        imports = [order] if self.plan.is_screening else stages
        with self.pool.forks(targets, self.timeout, imports, self.timeout, plain) as forks:
            forks.stages = stages
            self.waited_for_forks += self.cores.clock() - start
            started = sum(worker.start_seconds for worker in forks.workers.values())
            self.start_seconds = started * len(self.targets) / len(targets)
            self.check_reach(forks)
            # After a failure, leave out the observer, since it may have been the cause.
            if self.observes and not self.knowledge.failure:
                for target, worker in forks.workers.items():
                    forks.ask(target, Observe(str(worker.probe.log)))
            yield forks

    def order(self) -> list[Target]:
        """Return the sides in a random running order: `self.targets` rotated, and perhaps reversed.

        Neighbours in `self.targets` are compared with each other, so they should run close together in
        time. A full shuffle would separate them.
        """
        first = self.chance.randrange(len(self.targets))
        rotated = self.targets[first:] + self.targets[:first]
        direction = self.chance.choice([1, -1])
        return rotated[::direction]

    def balanced_order(self, repeat: int = 0) -> list[Target]:
        """Return the sides in running order: old then new, then new then old the next time, and so on.

        When a failure is being retried, the side that failed comes first.
        """
        order = list(self.targets)
        if (self.plan.number + repeat) % 2:
            order.reverse()
        if self.knowledge.is_retrying:
            order.sort(
                key=lambda target: not (self.knowledge.failure and target in self.knowledge.failure.problems)
            )
        return order

    def note(self, target: Target, behaviour: Behaviour) -> None:
        """Record how the case behaved on one side, such as how many threads it used.

        Raise WayChanged if the case turns out to need another way of running, such as more cores.
        """
        self.knowledge.note(target, behaviour)
        if self.knowledge.way is not self.way:
            raise WayChanged

    def check_reach(self, forks: Forks, targets: Sequence[Target] = ()) -> None:
        """Raise `Reached` if the case has used any code that differs between the sides.

        This applies only during screening, the quick first run that finds cases unaffected by the
        change. At other times the method does nothing.
        """
        if self.plan.is_screening:
            for target in targets or forks.workers:
                self._reach_of(forks, target, ReadReach())

    def check_whole_reach(self, forks: Forks, target: Target, run: SideRun) -> None:
        """Raise `Reached` if the side that has just been measured is affected by the code change.

        The side is affected if it used changed code, or if the two sides loaded different modules.
        Changed code may run only in some calls, so extra calls are made if there have been few.

        This method does nothing except during screening, the quick run that finds unaffected cases.
        """
        if self.plan.screens_for is None:
            return
        self._modules_loaded.add(self._reach_of(forks, target, ReadReach(with_modules=self.plan.first)))
        if len(self._modules_loaded) > 1:
            raise Reached("the sides load different modules")
        # Both sides behave the same until they use the change, so extra calls on one side are enough.
        if run.calls and self.plan.first and target is self.targets[-1]:
            affordable = int(self.plan.screens_for / max(run.value.value, 1e-9))
            if (calls := min(_CALLS_TO_SCREEN - run.calls, affordable)) > 0:
                self._reach_of(forks, target, ReadReach(calls, self.plan.screens_for))

    def _reach_of(self, forks: Forks, target: Target, request: ReadReach) -> str:
        reach = forks.ask(target, request)
        if reach.use:
            raise Reached(reach.use, reach.at_import)
        return reach.modules

    def code_digests(self, forks: Forks) -> dict[Target, LoadedCode]:
        return forks.ask_all(DigestCode()) if self.plan.first else {}

    def read_figures(self, forks: Forks, target: Target) -> dict[str, float] | None:
        """Return the extra values that a built-in case reports besides its time, or None if it has none."""
        if not target.case.figures:
            return None
        for_first_pair, for_later_pairs = target.case.figures
        return forks.ask(target, for_first_pair if self.plan.first else for_later_pairs)

    @contextmanager
    def watching_cores(self, forks: Forks) -> Iterator[None]:
        """Record the CPU time that other programs use during the block, if the case needs several cores."""
        if not (self.knowledge.behaviour.needs_cores and self.cores.can_pin):
            yield
            return

        def others_seconds() -> float:
            ours = sum(worker.probe.processor_seconds() for worker in forks.workers.values())
            return self.cores.others_seconds(self.users_cores) - ours

        before = others_seconds()
        start = self.cores.clock()
        yield
        self._watched_seconds += self.cores.clock() - start
        self._others_seconds += others_seconds() - before

    def cores_lacking(self) -> float:
        """Return the average number of cores that the case needed but that other programs were using.

        A negligible shortage is returned as 0.
        """
        if not self._watched_seconds:
            return 0
        needed = min(self.knowledge.behaviour.width, self.threads, self.cores.quota)
        taken = (self._others_seconds - _COUNTING_ERROR) / self._watched_seconds
        lacking = needed - (len(self.users_cores) - taken)
        return lacking if lacking > _SPARE_CORE + _SPARE_PART * needed else 0


class CoreWatch:
    """A monitor of whether other programs have used a core since this object was created."""

    def __init__(self, cores: Cores, core: int) -> None:
        self._cores = cores
        self._core = core
        self._start = cores.clock()
        self._busy = cores.busy_seconds(core)

    @property
    def elapsed(self) -> float:
        return self._cores.clock() - self._start

    def contended(self, our_seconds: float) -> bool:
        # Allow for the kernel's ticks of 10 ms, and for our own overhead in switching between sides.
        return self._cores.busy_seconds(self._core) - self._busy - our_seconds > 0.02 + 0.2 * self.elapsed
