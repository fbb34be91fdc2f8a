"""This machine's cores and clock. No two commands on a machine time on the same core at once.

A claim on a core is a name in Linux's abstract socket namespace. So it holds across users and stores, needs
no disk, and is freed when its holder dies. Nothing listens on it.
"""

import errno
import os
import random
import socket
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import psutil

from perfcore.support.progress import say

_POLL_SECONDS = 0.005
_SILENT_SECONDS = 5


@dataclass
class CoreClaim:
    """The cores that this command holds."""

    held: dict[int, socket.socket] = field(default_factory=dict)

    @property
    def cores(self) -> list[int]:
        return list(self.held)

    def keep(self, count: int) -> None:
        """Gives back all but the first `count`."""
        for core in self.cores[count:]:
            self.held.pop(core).close()


class Cores:
    """All that the engine asks of the machine, so that a test can simulate it."""

    _waited = 0.0
    _mentioned = False

    def available(self) -> list[int]:
        return sorted(os.sched_getaffinity(0))

    def clock(self) -> float:
        """Seconds that leave out any wait for a core, so that waiting costs none of a budget."""
        return time.monotonic() - self._waited

    def busy_seconds(self, core: int) -> float:
        """How long the core has worked for any program."""
        return sum(each.user + each.nice + each.system for each in psutil.cpu_times(True)[core : core + 1])

    @contextmanager
    def claimed(self, count: int, spare: int = 0, among: Collection[int] = ()) -> Iterator[CoreClaim]:
        """Waits for `count` cores, and takes up to `spare` more if they are free."""
        cores, claim, start = sorted(among or self.available()), CoreClaim(), time.monotonic()
        count = min(count, len(cores))
        try:
            # Only the first in the queue may take cores, or one that needs many might never find them free.
            while not (place := _bound(f"queue-{hash(tuple(cores))}")):
                self._pause(start)
            with place:
                while True:
                    for core in random.sample(cores, len(cores)):
                        if len(claim.held) < count + spare and (name := _bound(f"core-{core}")):
                            claim.held[core] = name
                    if len(claim.held) >= count:
                        break
                    # A command with another set of cores has another queue, and may want what is held here.
                    claim.keep(0)
                    self._pause(start)
            self._waited += time.monotonic() - start
            yield claim
        finally:
            claim.keep(0)

    def _pause(self, start: float) -> None:
        if not self._mentioned and time.monotonic() > start + _SILENT_SECONDS:
            self._mentioned = True
            say("Waiting for a core that another perfcore is timing on.")
        time.sleep(_POLL_SECONDS)


CORES = Cores()


def _bound(name: str) -> socket.socket | None:
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0perfcore-{name}")
    except OSError as error:
        claim.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return None
    return claim
