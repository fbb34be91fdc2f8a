"""A pool of worker interpreters, which are started on demand.

Each interpreter runs cases in forked child processes, one child at a time.
"""

import math
import os
import random
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from perfcore.support.progress import bar
from perfcore.timing.plans import CaseRef, Target
from perfcore.timing.worker import Launcher, NotShareable, Worker
from perfcore.worker.protocol import CaseSpec, Discover, Discovered, Fork, Problem, Reply, Request, TearDown
from perfcore.worker.system import LINUX

# The default import timeout, long enough to import a framework from a cold disk.
IMPORT_SECONDS = 600


class CaseError(Exception):
    """The failure or skipping of a case on one side, which ends the measurement in progress.

    `target` identifies that case and side. `problems` maps it to its problem, and does the same for
    any `others` that failed or were skipped in the same run.
    """

    def __init__(
        self, problem: Problem, target: Target, others: Mapping[Target, Problem] | None = None
    ) -> None:
        super().__init__(problem.reason)
        self.problem = problem
        self.target = target
        self.problems = {target: problem, **(others or {})}


@dataclass
class Forks:
    """A set of running forked workers, one for each `Target` (one case on one side).

    If a worker answers a request with a `Problem`, the method that receives the answer raises
    CaseError. `stages` divides the targets into groups, whose workers may run at the same time.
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
        """Send each request to its worker, so that the workers run concurrently, and return the replies.

        `timeout` overrides both the default timeout and any timeout that a case declares.
        """
        for target, request in requests.items():
            self.workers[target].send(request)
        return self.replies_to(requests, timeout)

    def replies_to(
        self, requests: Mapping[Target, Request[Reply]], timeout: float | None = None
    ) -> dict[Target, Reply]:
        """Wait for the replies to requests that have been sent."""
        replies = {}
        # Wait in a fixed order, so that if two sides fail, the same side is always reported.
        for target in (each for each in self.workers if each in requests):
            limit = timeout or min(self.timeout, target.case.timeout or math.inf)
            reply = self.workers[target].receive(limit)
            if isinstance(reply, Problem):
                raise CaseError(reply, target)
            replies[target] = reply
        return replies

    def tear_down(self, target: Target, has_children: bool = False) -> str:
        """Run a case's teardown, and return a one-line summary of the first error that the case printed.

        Return "" if it printed none. Raise CaseError if one of the case's threads or child processes
        had an uncaught exception.
        """
        errors = self.workers[target].printed_errors() if target.launcher.runs_users_code else []
        self.ask(target, TearDown())
        for error in errors:
            place = error.uncaught_in
            if not place and error.starts_at_the_top and (has_children or not target.case.runs_once):
                place = "a child process"
            if place:
                raise CaseError(Problem(f"{place} raised {error.line}", details=error.text), target)
        return errors[0].line if errors else ""

    @contextmanager
    def paused(self, wanted: bool) -> Iterator[None]:
        """If `wanted`, suspend each forked process during the `with` block, except to serve a request.

        That keeps the idle threads of one side from spinning while the other side is timed.
        """
        self._paused = wanted
        if wanted:
            for worker in self.workers.values():
                worker.pause(True)
        yield
        self._paused = False
        if wanted:
            for worker in self.workers.values():
                worker.pause(False)


class WorkerPool(ExitStack):
    """A pool of interpreters that stay alive until it is closed. Each serves one framework on one side.

    Sides that differ only in their own code are forked from one shared interpreter, which imports their
    libraries once.
    """

    def __init__(self) -> None:
        super().__init__()
        self._idle: dict[tuple[Launcher, str], list[Worker]] = {}
        self._started: list[Worker] = []
        self._unshareable: set[Hashable] = set()
        self._lock = threading.Lock()
        self._abandoned = False

    @contextmanager
    def forks(
        self,
        targets: Sequence[Target],
        timeout: float,
        stages: Sequence[Sequence[Target]] = (),
        import_timeout: float = IMPORT_SECONDS,
        plain: bool = False,
    ) -> Iterator[Forks]:
        """Yield a freshly forked process for each target, and end those processes when the block exits.

        `stages` optionally divides the targets into groups, which are forked one group after another. A
        worker normally runs a case's imports before it forks. If `plain` is true, each fork runs the imports
        itself, and exits through Python's normal shutdown.
        """
        for target in targets:
            if target.case.problem:
                raise CaseError(target.case.problem, target)
        preloaded = [each for each in targets if _preloads(each) and not plain]
        self.start_shared(preloaded, import_timeout)
        with self._interpreters(targets, timeout, stages or [targets], plain) as forks:
            for stage in forks.stages:
                requests = {each: Fork(each.case.spec if each in preloaded else None) for each in stage}
                forks.pids |= forks.ask_each(requests, import_timeout)
            yield forks

    def discover(
        self, scripts: Mapping[Launcher, CaseSpec], timeout: float, plain: bool = False
    ) -> list[Discovered | Problem]:
        """Import a script on each side, and return each side's cases or the problem that it hit.

        The sides import concurrently, unless `plain` is true. If a concurrent import fails, they try
        again one at a time. Where possible the interpreters stay alive, so that the processes that run
        the cases can be forked from them.
        """
        targets = [Target(launcher, CaseRef(script)) for launcher, script in scripts.items()]
        if targets:
            bar.show(f"Importing {targets[0].case.name}")
        found: dict[Target, Discovered] = {}
        stages = [[each] for each in targets] if plain else [targets]
        try:
            for stage in stages:
                with bar, self._interpreters(stage, timeout, [stage]) as workers:
                    found |= workers.ask_each({each: Discover(each.case.spec) for each in stage})
                if plain:
                    self.close()
        except CaseError as error:
            self.close()
            if len(targets) > 1 and not (plain or error.problem.timed_out):
                return self.discover(scripts, timeout, plain=True)
            # The failure is the comparison's result, so the other side needs only a case of that name.
            unasked = Discovered({error.target.case.name: None}, can_fork=False)
            return [error.problem if each == error.target else unasked for each in targets]
        if not all(each.can_fork for each in found.values()):
            self.close()
        return [found[each] for each in targets]

    def abandon(self) -> None:
        """Terminate the workers, so that all work in progress fails soon. Any thread may call this method.

        The pool must be closed before it can be used again.
        """
        with self._lock:
            self._abandoned = True
            for worker in self._started:
                worker.abandon()

    def __exit__(self, *error: Any) -> None:
        with self._lock:
            # Signal all workers before waiting for any, so that they exit in parallel.
            for worker in self._started:
                worker.abandon()
            self._started = []
            self._idle = {}
            self._abandoned = False
        super().__exit__(*error)

    @contextmanager
    def _interpreters(
        self,
        targets: Sequence[Target],
        timeout: float,
        stages: Sequence[Sequence[Target]],
        plain: bool = False,
    ) -> Iterator[Forks]:
        with ExitStack() as stack:
            lent = {
                each: stack.enter_context(self._borrow(each, plain)) for stage in stages for each in stage
            }
            yield Forks({each: lent[each] for each in targets}, timeout, stages)

    @contextmanager
    def _borrow(self, target: Target, plain: bool) -> Iterator[Worker]:
        idle = self._idle_for(target)
        worker = idle.pop() if idle else self._register(self._launcher_of(target).start(), target)
        try:
            yield worker
        finally:
            worker.end_fork(finalizes=plain)
            idle.append(worker)

    def default_variables(self) -> Mapping[str, str]:
        """Return environment variables that every worker gets unless its side sets them."""
        return {}

    def _launcher_of(self, target: Target) -> Launcher:
        if not (defaults := self.default_variables()):
            return target.launcher
        return replace(target.launcher, variables={**defaults, **target.launcher.variables})

    def _idle_for(self, target: Target) -> list[Worker]:
        idle = self._idle.setdefault((target.launcher, target.case.framework), [])
        idle[:] = [worker for worker in idle if worker.alive]
        return idle

    def _register(self, worker: Worker, target: Target) -> Worker:
        self.callback(worker.close)
        with self._lock:
            self._started.append(worker)
            if self._abandoned:
                raise CaseError(Problem("it was stopped"), target)
        return worker

    def start_shared(self, targets: Sequence[Target], timeout: float) -> None:
        """Start workers for the targets that have no idle worker, importing their common libraries only once.

        Targets with the same Python, start-up variables and framework are forked from one shared interpreter.
        A target that cannot share an interpreter gets no worker here.
        """
        alike: dict[Hashable, list[Target]] = defaultdict(list)
        for each in targets:
            if _preloads(each) and not self._idle_for(each):
                alike[each.launcher.python, each.launcher.common_variables, each.case.framework].append(each)
        for key, group in alike.items():
            if len(group) < 2 or key in self._unshareable:
                continue
            # Share the longest common prefix of the sides' libraries, since the order of imports matters.
            places = zip(*(each.case.libraries for each in group), strict=False)
            libraries = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, places)]
            folders = [folder for each in group for folder in _own_folders(each)]
            shared = self._register(self._launcher_of(group[0]).start_shared(), group[0])
            try:
                for each in random.sample(group, len(group)):
                    worker = shared.forked_for(self._launcher_of(each), libraries, folders, timeout)
                    self._idle_for(each).append(self._register(worker, each))
            except NotShareable:
                shared.abandon()
                if not self._abandoned:
                    self._unshareable.add(key)


def _preloads(target: Target) -> bool:
    return target.case.preload and LINUX


def _own_folders(target: Target) -> list[str]:
    """Return the folders that hold code specific to the target's side.

    They are the folders of the side's project, of any packages that replace installed ones, and of the
    script. A library that is imported once for several sides must not import anything from these folders.
    """
    script = target.case.spec.path
    folders = list(target.launcher.own_folders)
    if script:
        folders.append(os.path.dirname(script))
    return folders
