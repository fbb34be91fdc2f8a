"""This machine's cores, memory and clock, and the locks that keep two commands off the same core.

On Linux, a core is locked by binding a Unix socket to a name in the abstract namespace. Such a
lock is visible to every user, needs no disk, and is freed when its holder dies. Nothing listens
on the socket. Other systems use a file lock. A suspended command releases its locks.
"""

import errno
import queue
import random
import re
import shlex
import socket
import threading
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Generic, TypeVar

import psutil

from perfcore.support import containers
from perfcore.support.files import file_lock, home
from perfcore.support.progress import say
from perfcore.support.suspension import SUSPENSIONS
from perfcore.worker import system

_POLL_SECONDS = 0.005
# After waiting this long, a command names the core's holder, and shares the core if that is allowed.
_PATIENCE_SECONDS = 3

_Result = TypeVar("_Result")
_Release = Callable[[], object]


@dataclass
class CoreClaim(AbstractContextManager["CoreClaim"]):
    """A set of reserved cores, each with a function that releases it. Leaving `with` releases all."""

    held: dict[int, _Release] = field(default_factory=dict)

    @property
    def cores(self) -> list[int]:
        return list(self.held)

    def keep(self, count: int) -> None:
        """Release all but the first `count` cores."""
        for core in self.cores[count:]:
            self.held.pop(core)()

    def __exit__(self, *error: object) -> None:
        self.keep(0)


class Background(Generic[_Result]):
    """A group of daemon threads whose results are collected in a queue.

    The threads only wait for worker processes, so perfcore can exit without waiting for them.
    """

    def __init__(self) -> None:
        self._ended: queue.SimpleQueue[_Result | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []

    def start(self, work: Callable[[], _Result]) -> None:
        """Run `work` in a new thread. `work` must not raise."""
        thread = threading.Thread(target=lambda: self._ended.put(work()), daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def join(self) -> None:
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()

    def wake(self) -> None:
        """Make `next_result` return at once, without a result."""
        self._ended.put(None)

    def next_result(self, timeout: float) -> _Result | None:
        with suppress(queue.Empty):
            return self._ended.get(timeout=timeout)
        return None


class Cores:
    """The timing code's access to the machine's cores, memory and clock.

    Tests replace this object with a simulated machine.
    """

    can_pin = system.LINUX
    background = Background
    suspensions = SUSPENSIONS

    _waited = 0.0
    _sharing = False
    _announced = False

    def available(self) -> list[int]:
        return system.usable_cores()

    def starting_with(self, first: list[int]) -> list[int]:
        """Return all the available cores, with the cores in `first` at the front."""
        return list(dict.fromkeys([*first, *self.available()]))

    @cached_property
    def quota(self) -> float:
        """The container's CPU quota in cores, or the number of available cores if that is lower."""
        return min(len(self.available()), containers.processor_quota())

    def clock(self) -> float:
        """Return a clock reading in seconds, for checking the time budget.

        The clock stops while the command waits for a free core or is suspended by Ctrl-Z.
        """
        return SUSPENSIONS.clock() - self._waited

    def busy_seconds(self, core: int) -> float:
        """Return the total seconds that `core` has spent running any program."""
        return sum(each.user + each.nice + each.system for each in psutil.cpu_times(True)[core : core + 1])

    def others_seconds(self, cores: Collection[int]) -> float:
        """Return a running total of the seconds that `cores` have spent on anything but this process.

        Only the difference of two readings is meaningful. The total is derived from idle time, which the
        kernel counts exactly, so it includes time stolen by a hypervisor.
        """
        times = psutil.cpu_times(True)
        idle = sum(each.idle + each.iowait for core in cores for each in times[core : core + 1])
        return len(cores) * time.monotonic() - idle - time.process_time()

    def free_bytes(self) -> float:
        return min(psutil.virtual_memory().available, containers.memory_left())

    def claim_if_free(self, count: int) -> CoreClaim | None:
        """Claim `count` cores without waiting.

        Return None if too few cores are free, or if another perfcore command is already waiting for cores.
        """
        cores = self.available()
        if not (leave_queue := _try_lock(_queue_for(cores))):
            return None
        claim = _lock_cores(cores, count, count)
        leave_queue()
        return claim

    def claim(
        self, count: int, spare: int = 0, among: Collection[int] = (), shares: bool = True
    ) -> CoreClaim:
        """Wait for `count` cores, and also claim up to `spare` more if they are free.

        If `shares` is true, stop waiting after a few seconds, and share cores with the other perfcore
        command that holds them. Sharing is acceptable when two sides run alternately, since both are
        slowed alike. It is not acceptable when one side is timed alone.
        """
        cores = sorted(among or self.available())
        start = SUSPENSIONS.clock()
        leave_queue = None
        count = min(count, len(cores))
        try:
            while True:
                # Only the head of the queue takes cores. Otherwise a command that needs many could starve.
                leave_queue = leave_queue or _try_lock(_queue_for(cores))
                if leave_queue and (claim := _lock_cores(cores, count, count + spare)):
                    self._sharing = False
                    return claim
                if self._sharing or SUSPENSIONS.clock() > start + _PATIENCE_SECONDS:
                    self._announce_holder(cores, shares)
                    if shares:
                        self._sharing = True
                        return CoreClaim(dict.fromkeys(random.sample(cores, count), lambda: None))
                time.sleep(_POLL_SECONDS)
        finally:
            self._waited += SUSPENSIONS.clock() - start
            if leave_queue:
                leave_queue()

    def _announce_holder(self, cores: list[int], shares: bool) -> None:
        if not self._announced:
            self._announced = True
            doing = "Sharing a core with" if shares else "Waiting for a core that is held by"
            say(f"{doing} {_holder_of(cores)}, which is measuring too. This will take longer.")


CORES = Cores()


def _queue_for(cores: list[int]) -> str:
    return f"queue-{hash(tuple(cores))}"


def _lock_cores(cores: list[int], least: int, most: int) -> CoreClaim | None:
    """Lock between `least` and `most` of `cores` at random, or return None if too few are free."""
    claim = CoreClaim()
    for core in random.sample(cores, len(cores)):
        if len(claim.held) < most and (release := _try_lock(f"core-{core}")):
            claim.held[core] = release
    if len(claim.held) >= least:
        return claim
    # A command with another set of cores has another queue, and may want what is held here.
    claim.keep(0)
    return None


def _try_lock(name: str) -> _Release | None:
    """Take the machine-wide lock `name`, and return its release function, or None if the lock is held.

    The lock is also released if this command is suspended.
    """

    def release() -> None:
        SUSPENSIONS.releases.discard(release)
        if unlock:
            unlock()

    with SUSPENSIONS.lock:
        if unlock := _try_system_lock(name):
            SUSPENSIONS.releases.add(release)
            return release
    return None


def _try_system_lock(name: str) -> _Release | None:
    """Take the inter-process lock `name`, and return a function that releases it.

    Return None if the lock is already held. Releasing it more than once is harmless.
    """
    if not system.LINUX:
        lock = file_lock(home() / "cores" / name)
        with suppress(TimeoutError):
            lock.acquire(blocking=False)
            return lock.release
        return None
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0perfcore-{name}")
    except OSError as error:
        claim.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return None
    return claim.close


def _holder_of(cores: list[int]) -> str:
    """Describe the command that holds one of `cores`, as far as this user is allowed to see it."""
    names = {f"@perfcore-core-{core}" for core in cores}
    with suppress(psutil.Error):
        sockets = psutil.net_connections("unix") if system.LINUX else []
        for held in sockets:
            if held.pid and str(held.laddr) in names:
                process = psutil.Process(held.pid)
                # Show only the first simple words. The rest may hold secrets that this process cannot mask.
                plain = takewhile(re.compile(r"[\w ./-]+").fullmatch, process.cmdline()[1:4])
                words = [word.rpartition("/")[2] for word in plain]
                return f"`{shlex.join(words)[:60]}` (process {held.pid} of {process.username()})"
    return "another perfcore"
