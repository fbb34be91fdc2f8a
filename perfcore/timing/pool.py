"""The worker pool: interpreters that are started on demand, and lent out one fork at a time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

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
    """A fork for each of some targets. A request that meets a problem raises CaseError."""

    workers: dict[Target, Worker]
    timeout: float
    pids: dict[Target, int] = field(default_factory=dict)

    def ask(self, target: Target, request: Request[Reply], timeout: float | None = None) -> Reply:
        return self.ask_each({target: request}, timeout)[target]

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
            forks = Forks({each: lent[each] for each in targets}, timeout)
            for stage in stages:
                requests = {each: Fork(each.case.spec if each.case.preload else None) for each in stage}
                forks.pids |= {
                    each: made.pid for each, made in forks.ask_each(requests, import_timeout).items()
                }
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
    try:
        with WorkerPool() as pool, pool.forks(targets, timeout) as forks:
            return list(forks.ask_each({each: Discover(each.case.spec) for each in targets}).values())
    except CaseError as error:
        # The other sides' answers are no longer needed.
        unasked = Discovered({error.target.case.name: None}, can_fork=False)
        return [error.problem if each == error.target else unasked for each in targets]
