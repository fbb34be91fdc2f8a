"""Handling Ctrl-Z: suspending a command with all its children, and excluding the pause from measurements.

The terminal signals only the command's own process group, and each child is in a different group.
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
    """Tracks when Ctrl-Z suspends perfcore, and what must be paused or released when it does.

    `groups` are the process groups of perfcore's children, which are paused too. `releases` are
    callbacks that free resources for which other commands may be waiting. Hold `lock` while adding
    to either set or resuming a process, or a simultaneous Ctrl-Z could miss the change.
    """

    def __init__(self) -> None:
        self.count = 0
        self.groups: set[int] = set()
        self.releases: set[Callable[[], object]] = set()
        self.lock = threading.RLock()
        # The total seconds of past suspensions, and the start of the current one. They share a tuple so that
        # other threads read both atomically.
        self._pauses: tuple[float, float | None] = (0, None)
        self._thread = threading.local()
        self._handling = False

    def clock(self) -> float:
        """Return a monotonic time in seconds that excludes suspensions. Budgets and timeouts use it."""
        now = time.monotonic()
        past, since = self._pauses
        return (since or now) - past

    @contextmanager
    def unbroken(self) -> Iterator[None]:
        """Raise Suspended at the end of the block if Ctrl-Z suspended the command during the block.

        Suspended is raised in place of any exception from the block itself.
        """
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
        """Raise Suspended if Ctrl-Z has suspended perfcore during this thread's `unbroken()` block."""
        if getattr(self._thread, "count", None) not in (None, self.count):
            raise Suspended

    def repeat_until_unbroken(self, work: Callable[[], _Result]) -> _Result:
        """Call `work` until one call finishes without a suspension, and return that call's result."""
        while True:
            try:
                with self.unbroken():
                    return work()
            except Suspended:
                # Inside an outer `unbroken` block, that block must restart instead.
                self.check()

    def handle(self, number: int, frame: object) -> None:
        """Handle SIGTSTP: suspend the children and this process, and return once they are resumed."""
        if self._handling:
            return
        with _termination_deferred():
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
def _termination_deferred() -> Iterator[None]:
    """Defer SIGINT, SIGTERM and SIGHUP until the block ends.

    This protects the code that resumes suspended child processes. Closing a terminal sends SIGHUP twice, and
    the second signal would otherwise interrupt that code.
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
    """Yield a function that stops this process as Ctrl-Z would, unless SIGCONT has arrived in the meantime.

    After Ctrl-Z, perfcore needs a moment to suspend its children before it stops itself. A parent such as
    `make` stops at once, so the user may type `fg` during that moment, and perfcore must then keep running.

    SIGTSTP is therefore raised on entry but kept blocked, and the yielded function unblocks it. If SIGCONT
    arrives first, the system discards the pending SIGTSTP.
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
    """Keep these process groups and their descendants stopped for the duration of the block."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("stopper.py")), *map(str, groups)]
    stopper = None
    pipe = subprocess.PIPE
    with ExitStack() as stack:
        # If no process can be started, the children keep running. Their measurements are still discarded.
        with suppress(OSError):
            if groups:
                # It gets its own session, so that it survives the terminal closing.
                stopper = subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
                )
                stack.enter_context(stopper)
                assert stopper.stdout
                stopper.stdout.readline()
        yield
    # If the stopper was killed, resume at least the workers, so that they can answer and end their forks.
    if stopper and stopper.returncode:
        for group in groups:
            with suppress(OSError):
                os.killpg(group, signal.SIGCONT)
