"""Ctrl-Z: stopping a command with all its children, and keeping the pause out of what it measures.

The terminal signals only the command's own process group, and each child has another.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from perfcore.support.progress import bar

_Result = TypeVar("_Result")


class Suspended(Exception):
    """The command was suspended in the middle of some work, whose result must therefore not be used."""


class Suspensions:
    """The times that this command has been suspended, and what it must stop or give up each time.

    `groups` are the process groups of its children, and `releases` give back what others may wait for. A
    thread holds the `lock` while it adds to either or lets a process go on, which a suspension would miss.
    """

    def __init__(self) -> None:
        self.count = 0
        self.groups: set[int] = set()
        self.releases: set[Callable[[], object]] = set()
        self.lock = threading.RLock()
        # The seconds of past suspensions, and the start of the present one. Other threads read both at once.
        self._pauses: tuple[float, float | None] = (0, None)
        self._thread = threading.local()
        self._handling = False

    def clock(self) -> float:
        """Seconds that stand still while the command is suspended. Budgets and timeouts go by them."""
        now = time.monotonic()
        (past, since) = self._pauses
        return (since or now) - past

    @contextmanager
    def unbroken(self) -> Iterator[None]:
        """Raises Suspended if the command was suspended within the block, in place of any other error."""
        outer = getattr(self._thread, "count", None)
        self._thread.count = self.count if outer is None else outer
        try:
            yield
            self.check()
        except Exception:
            self.check()
            raise
        finally:
            self._thread.count = outer

    def check(self) -> None:
        """Ends this thread's `unbroken` block early, if it is in one that can only raise Suspended."""
        if getattr(self._thread, "count", None) not in (None, self.count):
            raise Suspended

    def repeat_until_unbroken(self, work: Callable[[], _Result]) -> _Result:
        """Does the work, and does it again if the command was suspended meanwhile."""
        while True:
            try:
                with self.unbroken():
                    return work()
            except Suspended:
                # Within another such block, it is that one which starts again.
                self.check()

    def handle(self, number: int, frame: object) -> None:
        """The handler of SIGTSTP. It returns when the command has been resumed."""
        if self._handling:
            return
        with _endings_held_back():
            self._handling = True
            try:
                with _stop_pending() as stop, bar.withdrawn(), self.lock, self._counted():
                    for release in list(self.releases):
                        release()
                    with _groups_stopped(list(self.groups)):
                        stop()
            finally:
                self._handling = False

    @contextmanager
    def _counted(self) -> Iterator[None]:
        past = self._pauses[0]
        since = time.monotonic()
        try:
            self._pauses = past, since
            self.count += 1
            yield
        finally:
            self._pauses = past + time.monotonic() - since, None


SUSPENSIONS = Suspensions()


@contextmanager
def _endings_held_back() -> Iterator[None]:
    """Lets a signal that ends the command act only after the block, when the children run again.

    A closed terminal sends two hang-ups, and the second would interrupt the resuming itself.
    """
    received: list[int] = []
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    caught = [number for number in endings if callable(signal.getsignal(number))]
    usual = {number: signal.signal(number, lambda each, _: received.append(each)) for number in caught}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def _stop_pending() -> Iterator[Callable[[], None]]:
    """Gives a function that stops this process as Ctrl-Z would, unless it has been told to go on since.

    `make` stops at once, so `fg` may come before we are ready. The system then drops the pending signal.
    """

    def stop() -> None:
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])

    handler = signal.getsignal(signal.SIGTSTP)
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
        signal.raise_signal(signal.SIGTSTP)
        yield stop
    finally:
        signal.signal(signal.SIGTSTP, handler)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])


@contextmanager
def _groups_stopped(groups: list[int]) -> Iterator[None]:
    """Within the block, these process groups and all that they started stand still."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("stopper.py")), *map(str, groups)]
    stopper = None
    pipe = subprocess.PIPE
    with ExitStack() as stack:
        # With no room for another process the children run on, and what they measure is still discarded.
        with suppress(OSError):
            if groups:
                # In a session of its own, so that it outlasts the terminal.
                stopper = subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
                )
                stack.enter_context(stopper)
                assert stopper.stdout
                stopper.stdout.readline()
        yield
    # If the stopper was killed, this at least lets the workers answer, and end their forks.
    for group in groups if stopper and stopper.returncode else ():
        with suppress(OSError):
            os.killpg(group, signal.SIGCONT)
