"""The worker pool: interpreters that are started on demand, and lent out one fork at a time."""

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

# For importing a framework from a cold disk.
IMPORT_SECONDS = 600


class CaseError(Exception):
    """A target has a problem, which ends whatever was being measured with it.

    `problems` has it, and those of any `others` that the same run has brought to light.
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
        return self.replies_to(requests, timeout)

    def replies_to(
        self, requests: Mapping[Target, Request[Reply]], timeout: float | None = None
    ) -> dict[Target, Reply]:
        """Wait for the replies to requests that have been sent."""
        replies = {}
        # In a fixed order, so that of two sides that fail the same one is always named.
        for target in (each for each in self.workers if each in requests):
            limit = timeout or min(self.timeout, target.case.timeout or math.inf)
            reply = replies[target] = self.workers[target].receive(limit)
            if isinstance(reply, Problem):
                raise CaseError(reply, target)
        return replies

    def tear_down(self, target: Target, has_children: bool = False) -> str:
        """Let a case tidy up, and return the last line of any error that it printed though it went on.

        An uncaught exception in one of its threads or children raises CaseError.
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
        """Within the block a fork runs only while it is asked, so that its idle threads cannot spin."""
        self._paused = wanted
        for worker in self.workers.values() if wanted else ():
            worker.pause(True)
        yield
        self._paused = False
        for worker in self.workers.values() if wanted else ():
            worker.pause(False)


class WorkerPool(ExitStack):
    """Interpreters, kept until it is closed. One serves the cases of one framework on one side.

    Sides that differ only in their own code are forked from one interpreter, which imports their libraries.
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
        """Fresh forks, which end with the block. They are made all at once, or stage by stage.

        A `plain` fork makes its own imports, and exits as Python does.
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
        """Import a script on each of these sides. Return its cases there, or why it has none.

        The sides import at once, unless that fails or they are to be `plain`. The interpreters stay, to be
        forked for the cases.
        """
        targets = [Target(launcher, CaseRef(script)) for launcher, script in scripts.items()]
        if targets:
            bar.show(f"Importing {targets[0].case.name}")
        found: dict[Target, Discovered] = {}
        try:
            for stage in [[each] for each in targets] if plain else [targets]:
                with bar, self._interpreters(stage, timeout, [stage]) as workers:
                    found |= workers.ask_each({each: Discover(each.case.spec) for each in stage})
                if plain:
                    self.close()
        except CaseError as error:
            self.close()
            if targets[1:] and not (plain or error.problem.timed_out):
                return self.discover(scripts, timeout, plain=True)
            # The failure is the comparison's result, so the other side needs only a case of that name.
            unasked = Discovered({error.target.case.name: None}, can_fork=False)
            return [error.problem if each == error.target else unasked for each in targets]
        if not all(each.can_fork for each in found.values()):
            self.close()
        return [found[each] for each in targets]

    def abandon(self) -> None:
        """From another thread, makes whatever is under way fail soon. The pool serves again once closed."""
        with self._lock:
            self._abandoned = True
            for worker in self._started:
                worker.abandon()

    def __exit__(self, *error: Any) -> None:
        with self._lock:
            # Told all at once, they end at once.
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
            lent = {each: stack.enter_context(self._lent(each, plain)) for stage in stages for each in stage}
            yield Forks({each: lent[each] for each in targets}, timeout, stages)

    @contextmanager
    def _lent(self, target: Target, plain: bool) -> Iterator[Worker]:
        idle = self._idle_for(target)
        worker = idle.pop() if idle else self._kept(self._launcher_of(target).start(), target)
        try:
            yield worker
        finally:
            worker.end_fork(finalizes=plain)
            idle.append(worker)

    def default_variables(self) -> Mapping[str, str]:
        """Return variables that its workers get unless their side sets them."""
        return {}

    def _launcher_of(self, target: Target) -> Launcher:
        if not (defaults := self.default_variables()):
            return target.launcher
        return replace(target.launcher, variables={**defaults, **target.launcher.variables})

    def _idle_for(self, target: Target) -> list[Worker]:
        idle = self._idle.setdefault((target.launcher, target.case.framework), [])
        idle[:] = [worker for worker in idle if worker.alive]
        return idle

    def _kept(self, worker: Worker, target: Target) -> Worker:
        self.callback(worker.close)
        with self._lock:
            self._started.append(worker)
            if self._abandoned:
                raise CaseError(Problem("it was stopped"), target)
        return worker

    def start_shared(self, targets: Sequence[Target], timeout: float) -> None:
        """Gives the targets that lack a worker one from a shared interpreter, where several can have one."""
        alike: dict[Hashable, list[Target]] = defaultdict(list)
        for each in targets:
            if _preloads(each) and not self._idle_for(each):
                alike[each.launcher.python, each.launcher.common_variables, each.case.framework].append(each)
        for key, group in alike.items():
            if len(group) < 2 or key in self._unshareable:
                continue
            places = zip(*(each.case.libraries for each in group), strict=False)
            libraries = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, places)]
            folders = [folder for each in group for folder in _own_folders(each)]
            shared = self._kept(self._launcher_of(group[0]).start_shared(), group[0])
            try:
                for each in random.sample(group, len(group)):
                    worker = shared.forked_for(self._launcher_of(each), libraries, folders, timeout)
                    self._idle_for(each).append(self._kept(worker, each))
            except NotShareable:
                shared.abandon()
                self._unshareable |= set() if self._abandoned else {key}


def _preloads(target: Target) -> bool:
    return target.case.preload and LINUX


def _own_folders(target: Target) -> list[str]:
    """Where a side's own modules lie, which no library that it shares may have asked for."""
    script = target.case.spec.path
    return [*target.launcher.own_folders, *([os.path.dirname(script)] if script else [])]
