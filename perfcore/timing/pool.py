"""The worker pool: interpreters that are started on demand, and lent out one fork at a time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

from perfcore.support.progress import bar
from perfcore.timing.plans import CaseRef, Target
from perfcore.timing.worker import Launcher, Worker
from perfcore.worker.protocol import CaseSpec, Discover, Discovered, Fork, Problem, Reply, Request

# For importing a framework from a cold disk.
IMPORT_SECONDS = 600


class CaseError(Exception):
    """A target has a problem, which ends whatever was being measured with it."""

    def __init__(self, problem: Problem, target: Target) -> None:
        super().__init__(problem.reason)
        self.problem, self.target = problem, target


@dataclass
class Forks:
    """A fork for each of some targets. A request that meets a problem raises CaseError.

    The targets of one of the `stages` may work at the same time.
    """

    workers: dict[Target, Worker]
    timeout: float
    stages: Sequence[Sequence[Target]]
    pids: dict[Target, int] = field(default_factory=dict)
    _paused: bool = False

    def ask(self, target: Target, request: Request[Reply], timeout: float | None = None) -> Reply:
        if self._paused:
            self.workers[target].pause(False)
        reply = self.ask_each({target: request}, timeout)[target]
        if self._paused:
            self.workers[target].pause(True)
        return reply

    def ask_all(self, request: Request[Reply]) -> dict[Target, Reply]:
        replies: dict[Target, Reply] = {}
        for stage in self.stages:
            replies |= self.ask_each(dict.fromkeys(stage, request))
        return replies

    def ask_each(
        self, requests: Mapping[Target, Request[Reply]], timeout: float | None = None
    ) -> dict[Target, Reply]:
        """Has them work at once. A `timeout` replaces both the usual one and each case's own."""
        for target, request in requests.items():
            self.workers[target].send(request)
        replies = {}
        # In a fixed order, so that of two sides that fail the same one is always named.
        for target in (each for each in self.workers if each in requests):
            limit = timeout or min(self.timeout, target.case.timeout or math.inf)
            reply = replies[target] = self.workers[target].receive(limit)
            if isinstance(reply, Problem):
                raise CaseError(reply, target)
        return replies

    @contextmanager
    def paused(self, wanted: bool) -> Iterator[None]:
        """Within the block a fork runs only while it is asked, so that its idle threads cannot spin."""
        self._paused = wanted
        for worker in self.workers.values() if wanted else ():
            worker.pause(True)
        yield
        self._paused = False
        for worker in self.workers.values() if wanted else ():
            worker.pause(False)


class WorkerPool(ExitStack):
    """Interpreters, kept until its block ends. One serves the cases of one framework on one side."""

    def __init__(self) -> None:
        super().__init__()
        self._idle: dict[tuple[Launcher, str], list[Worker]] = {}

    @contextmanager
    def forks(
        self,
        targets: Sequence[Target],
        timeout: float,
        stages: Sequence[Sequence[Target]] = (),
        import_timeout: float = IMPORT_SECONDS,
    ) -> Iterator[Forks]:
        """Fresh forks, which end with the block. They are made all at once, or stage by stage."""
        for target in targets:
            if target.case.problem:
                raise CaseError(target.case.problem, target)
        stages = stages or [targets]
        with ExitStack() as stack:
            lent = {each: stack.enter_context(self._lent(each)) for stage in stages for each in stage}
            forks = Forks({each: lent[each] for each in targets}, timeout, stages)
            for stage in stages:
                requests = {each: Fork(each.case.spec if each.case.preload else None) for each in stage}
                forks.pids |= forks.ask_each(requests, import_timeout)
            yield forks

    @contextmanager
    def _lent(self, target: Target) -> Iterator[Worker]:
        idle = self._idle.setdefault((target.launcher, target.case.framework), [])
        idle[:] = [worker for worker in idle if worker.alive]
        worker = idle.pop() if idle else self.enter_context(closing(target.launcher.start()))
        try:
            yield worker
        finally:
            worker.end_fork()
            idle.append(worker)


def discover(scripts: Mapping[Launcher, CaseSpec], timeout: float) -> list[Discovered | Problem]:
    """Imports a script on each of these sides, all at once. Gives its cases there, or why it has none."""
    targets = [Target(launcher, CaseRef(script, preload=False)) for launcher, script in scripts.items()]
    if targets:
        bar.show(f"Importing {targets[0].case.name}")
    try:
        with bar, WorkerPool() as pool, pool.forks(targets, timeout) as forks:
            return list(forks.ask_each({each: Discover(each.case.spec) for each in targets}).values())
    except CaseError as error:
        # The failure is the comparison's result, so another side needs only a case of that name beside it.
        unasked = Discovered({error.target.case.name: None}, can_fork=False)
        return [error.problem if each == error.target else unasked for each in targets]
