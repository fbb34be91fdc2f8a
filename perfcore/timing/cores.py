"""This machine's cores, memory and clock. Commands keep off the cores that another is timing on.

On Linux a claim on a core is a name in the abstract socket namespace. So it holds across users and stores,
needs no disk, and is freed when its holder dies. Nothing listens on it. Elsewhere it is a file's lock.
A command that is suspended gives up its claims.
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
# After this long a command says whom it waits for, and shares the core if it may.
_PATIENCE_SECONDS = 3

_Result = TypeVar("_Result")
_Release = Callable[[], object]


@dataclass
class CoreClaim(AbstractContextManager["CoreClaim"]):
    """Cores to run on, each with the way to give it back. Leaving its block gives back all."""

    held: dict[int, _Release] = field(default_factory=dict)

    @property
    def cores(self) -> list[int]:
        return list(self.held)

    def keep(self, count: int) -> None:
        """Gives back all but the first `count`."""
        for core in self.cores[count:]:
            self.held.pop(core)()

    def __exit__(self, *error: object) -> None:
        self.keep(0)


class Background(Generic[_Result]):
    """Work that goes on side by side. Its threads only wait for workers, and never hold up an exit."""

    def __init__(self) -> None:
        self._ended: queue.SimpleQueue[_Result | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []

    def start(self, work: Callable[[], _Result]) -> None:
        """The work must not raise."""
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
    """All that the engine asks of the machine, so that a test can simulate it."""

    can_pin = system.LINUX
    background = Background
    suspensions = SUSPENSIONS

    _waited = 0.0
    _sharing = _mentioned = False

    def available(self) -> list[int]:
        return system.usable_cores()

    def starting_with(self, first: list[int]) -> list[int]:
        """Return all the available cores, these ones first."""
        return list(dict.fromkeys([*first, *self.available()]))

    @cached_property
    def quota(self) -> float:
        """How many cores' worth of time the container allows, or the number of cores if that is less."""
        return min(len(self.available()), containers.processor_quota())

    def clock(self) -> float:
        """Seconds that leave out any wait for a core and any suspension, which thus cost none of a budget."""
        return SUSPENSIONS.clock() - self._waited

    def busy_seconds(self, core: int) -> float:
        """How long the core has worked for any program."""
        return sum(each.user + each.nice + each.system for each in psutil.cpu_times(True)[core : core + 1])

    def others_seconds(self, cores: Collection[int]) -> float:
        """Return a clock of the time that these cores have given to anything but this process.

        It goes by their idle time, which the kernel counts exactly, and so includes what a hypervisor takes.
        """
        times = psutil.cpu_times(True)
        idle = sum(each.idle + each.iowait for core in cores for each in times[core : core + 1])
        return len(cores) * time.monotonic() - idle - time.process_time()

    def free_bytes(self) -> float:
        return min(psutil.virtual_memory().available, containers.memory_left())

    def claim_if_free(self, count: int) -> CoreClaim | None:
        """That many cores, unless they are taken or another command is waiting for one."""
        cores = self.available()
        if not (leave_queue := _held(_queue_for(cores))):
            return None
        claim = _taken(cores, count, count)
        leave_queue()
        return claim

    def claim(
        self, count: int, spare: int = 0, among: Collection[int] = (), shares: bool = True
    ) -> CoreClaim:
        """Waits for `count` cores, and takes up to `spare` more if they are free.

        One that `shares` gives up waiting after a moment. Paired turns bear that, and a lone time would not.
        """
        cores = sorted(among or self.available())
        start = SUSPENSIONS.clock()
        leave_queue = None
        count = min(count, len(cores))
        try:
            while True:
                # Only the first in the queue takes cores, or one that needs many might never find them.
                leave_queue = leave_queue or _held(_queue_for(cores))
                if leave_queue and (claim := _taken(cores, count, count + spare)):
                    self._sharing = False
                    return claim
                if self._sharing or SUSPENSIONS.clock() > start + _PATIENCE_SECONDS:
                    self._mention(cores, shares)
                    if shares:
                        self._sharing = True
                        return CoreClaim(dict.fromkeys(random.sample(cores, count), lambda: None))
                time.sleep(_POLL_SECONDS)
        finally:
            self._waited += SUSPENSIONS.clock() - start
            if leave_queue:
                leave_queue()

    def _mention(self, cores: list[int], shares: bool) -> None:
        if not self._mentioned:
            self._mentioned = True
            doing = "Sharing a core with" if shares else "Waiting for a core of"
            say(f"{doing} {_holder_of(cores)}, which is timing on it.")


CORES = Cores()


def _queue_for(cores: list[int]) -> str:
    return f"queue-{hash(tuple(cores))}"


def _taken(cores: list[int], least: int, most: int) -> CoreClaim | None:
    claim = CoreClaim()
    for core in random.sample(cores, len(cores)):
        if len(claim.held) < most and (release := _held(f"core-{core}")):
            claim.held[core] = release
    if len(claim.held) >= least:
        return claim
    # A command with another set of cores has another queue, and may want what is held here.
    claim.keep(0)
    return None


def _held(name: str) -> _Release | None:
    """Takes a name that only one process can hold, and gives the way to release it."""

    def release() -> None:
        SUSPENSIONS.releases.discard(release)
        if let_go:
            let_go()

    with SUSPENSIONS.lock:
        if let_go := _bound(name):
            SUSPENSIONS.releases.add(release)
            return release
    return None


def _bound(name: str) -> _Release | None:
    """Takes the name from the system. Releasing it twice does no harm."""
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
    """The command that holds one of these cores, as far as this user may know."""
    names = {f"@perfcore-core-{core}" for core in cores}
    with suppress(psutil.Error):
        for held in psutil.net_connections("unix") if system.LINUX else ():
            if held.pid and str(held.laddr) in names:
                process = psutil.Process(held.pid)
                # Its sides and arguments may hold secrets that this process does not know of.
                plain = takewhile(re.compile(r"[\w ./-]+").fullmatch, process.cmdline()[1:4])
                words = [word.rpartition("/")[2] for word in plain]
                return f"`{shlex.join(words)[:60]}` (process {held.pid} of {process.username()})"
    return "another perfcore"
