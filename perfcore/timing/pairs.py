"""What every way of measuring a pair shares: its sides, their forks, their cores and their order.

Usually there are two sides. With more, the same pair gives a ratio for each comparison among them.
"""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from perfcore.timing.conduct import Conduct, Reached, Way, WayChanged
from perfcore.timing.cores import CoreClaim, Cores
from perfcore.timing.plans import PlannedComparison, Target
from perfcore.timing.pool import Forks, WorkerPool
from perfcore.timing.samples import Pace, PairPlan, Sample, SideRun
from perfcore.worker.protocol import DigestCode, LoadedCode, Observe, ReadReach

# Code that waits for less of its time than this can be timed by the processor.
NO_WAITING = 0.02
# A parallel case has had its cores if it lacked less than this much of one, and this part of them all.
_SPARE_CORE = 0.2
_SPARE_PART = 0.03
# The kernel counts processor time in ticks of 10 ms.
_COUNTING_ERROR = 0.03
# A path that one call in a hundred takes shows within this many.
_CALLS_TO_SCREEN = 110


@dataclass
class PairRun(ABC):
    """The sides of some comparisons of one case, measured once, on the cores of the `claim`.

    It calls `on_observed` as soon as other pairs may start beside it.
    """

    comparisons: Sequence[PlannedComparison]
    plan: PairPlan
    pace: Pace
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
        # It is false for a pair that only shows how the case behaves, and whose times are not used.
        self.counts = True
        # What its interpreters took to start, summed; its wait for them; and the time that it measured.
        self.start_seconds = self.waited_for_forks = self.measuring_seconds = 0.0
        self._watched_seconds = self._others_seconds = 0.0
        self._modules_loaded: set[str] = set()

    @abstractmethod
    def samples(self) -> list[Sample]:
        """Return one for each comparison. Raises CaseError, or WayChanged."""

    @property
    def on_one_core(self) -> bool:
        return self.way is Way.ONE_CORE and self.cores.can_pin

    @property
    def users_cores(self) -> list[int]:
        """The cores that a plain run would have, the claimed ones first."""
        return self.cores.starting_with(self.claim.cores)[: self.threads]

    @contextmanager
    def forked(self, targets: Sequence[Target]) -> Iterator[Forks]:
        """Yield a fork of each of these sides. Two import at once if the claim has cores for that."""
        size = min(2, len(self.claim.cores))
        order = [each for each in self.order() if each in targets]
        stages = [order[at : at + size] for at in range(0, len(order), size)]
        start = self.cores.clock()
        plain = self.way is Way.PLAIN
        # An import on another pair's core does that no harm if it is only a short pair.
        imports = [order] if self.plan.is_screening else stages
        with self.pool.forks(targets, self.timeout, imports, self.timeout, plain) as forks:
            forks.stages = stages
            self.waited_for_forks += self.cores.clock() - start
            started = sum(worker.start_seconds for worker in forks.workers.values())
            self.start_seconds = started * len(self.targets) / len(targets)
            self.check_reach(forks)
            # After a failure the observer is left out, since it may have been the cause.
            if self.observes and not self.pace.failure:
                for target, worker in forks.workers.items():
                    forks.ask(target, Observe(str(worker.probe.log)))
            yield forks

    def order(self) -> list[Target]:
        """Return the sides from a random one, forwards or backwards, so that neighbours stay close."""
        first = self.chance.randrange(len(self.targets))
        return (self.targets[first:] + self.targets[:first])[:: self.chance.choice([1, -1])]

    def balanced_order(self, repeat: int = 0) -> list[Target]:
        """Return the sides in the reverse of the order that they last had, or first one that has failed."""
        order = self.targets[:: -1 if (self.plan.number + repeat) % 2 else 1]
        if self.pace.is_retrying:
            order.sort(key=lambda target: not (self.pace.failure and target in self.pace.failure.problems))
        return order

    def note(self, target: Target, conduct: Conduct) -> None:
        """Add to what is known of a side. Raises WayChanged if this pair cannot go on."""
        self.pace.note(target, conduct)
        if self.pace.way is not self.way:
            raise WayChanged

    def check_reach(self, forks: Forks, targets: Sequence[Target] = ()) -> None:
        """On marked sides, raise Reached if the case has used the change so far."""
        if self.plan.is_screening:
            for target in targets or forks.workers:
                self._reach_of(forks, target, ReadReach())

    def check_whole_reach(self, forks: Forks, target: Target, run: SideRun) -> None:
        """Check the reach of a side that has been measured. A step that made few calls first makes more."""
        if self.plan.screens_for is None:
            return
        self._modules_loaded.add(self._reach_of(forks, target, ReadReach(with_modules=self.plan.first)))
        if len(self._modules_loaded) > 1:
            raise Reached("the sides load different modules")
        # Until they use the change, both sides do the same, so one is enough.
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

    @contextmanager
    def watching_cores(self, forks: Forks) -> Iterator[None]:
        """If the case needs several cores, note how much of them other programs take during the block."""
        if not (self.pace.conduct.needs_cores and self.cores.can_pin):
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
        """Return how many of the cores that the case needs went to other programs, if that matters."""
        if not self._watched_seconds:
            return 0
        needed = min(self.pace.conduct.width, self.threads, self.cores.quota)
        taken = (self._others_seconds - _COUNTING_ERROR) / self._watched_seconds
        lacking = needed - (len(self.users_cores) - taken)
        return lacking if lacking > _SPARE_CORE + _SPARE_PART * needed else 0


class CoreWatch:
    """Tells whether other programs have used a core since this was made."""

    def __init__(self, cores: Cores, core: int) -> None:
        self._cores = cores
        self._core = core
        self._start = cores.clock()
        self._busy = cores.busy_seconds(core)

    @property
    def elapsed(self) -> float:
        return self._cores.clock() - self._start

    def contended(self, our_seconds: float) -> bool:
        # The kernel counts in ticks of 10 ms, and the hand-overs are ours too.
        return self._cores.busy_seconds(self._core) - self._busy - our_seconds > 0.02 + 0.2 * self.elapsed
