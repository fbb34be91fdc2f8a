"""Cores to time on, of which no two commands on a machine hold the same.

A claim is a name in Linux's abstract socket namespace. So it holds across users and stores, needs no disk,
and is freed when its holder dies. Nothing listens on it.
"""

import errno
import os
import random
import socket
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from perfcore.support.progress import say

_POLL_SECONDS = 0.005
_SILENT_SECONDS = 5


@dataclass
class _Waiting:
    seconds: float = 0
    mentioned: bool = False


_waiting = _Waiting()


@dataclass
class Claim:
    held: dict[int, socket.socket] = field(default_factory=dict)

    @property
    def cores(self) -> list[int]:
        return list(self.held)

    def keep(self, count: int) -> None:
        """Gives back all but the first."""
        for core in self.cores[count:]:
            self.held.pop(core).close()


def available() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def clock() -> float:
    """It stands still while this command waits for a core, so that waiting costs none of a budget."""
    return time.monotonic() - _waiting.seconds


@contextmanager
def claimed(count: int, spare: int = 0, among: Collection[int] = ()) -> Iterator[Claim]:
    """Waits for `count` cores, and takes up to `spare` more if they are free."""
    cores, claim, start = sorted(among or available()), Claim(), time.monotonic()
    count = min(count, len(cores))
    try:
        # Only the first in the queue may take cores, or one that needs many might never find them free.
        with ExitStack() as queue:
            while not (place := _bound(f"queue-{hash(tuple(cores))}")):
                _pause(start)
            queue.enter_context(place)
            while True:
                for core in random.sample(cores, len(cores)):
                    if len(claim.held) < count + spare and (name := _bound(f"core-{core}")):
                        claim.held[core] = name
                if len(claim.held) >= count:
                    break
                # A command with another set of cores has another queue, and may want what is held here.
                claim.keep(0)
                _pause(start)
        _waiting.seconds += time.monotonic() - start
        yield claim
    finally:
        claim.keep(0)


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


def _pause(start: float) -> None:
    if not _waiting.mentioned and time.monotonic() > start + _SILENT_SECONDS:
        _waiting.mentioned = True
        say("Waiting for a core that another perfcore is timing on.")
    time.sleep(_POLL_SECONDS)
