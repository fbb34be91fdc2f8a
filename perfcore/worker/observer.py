"""Logs a case's use of files, locks and sockets that could interfere with a concurrent run.

The observer relies on Python's audit events. An audit hook cannot be removed and slows some
built-in functions, so it is installed only in the first process that measures a case on each
side. Results go to a log file, so that the case's child processes can report theirs too.

This module is also loaded into measured programs, so it keeps its imports to a minimum.
"""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from time import perf_counter

from .isolation.paths import FILE_EVENTS, changed_by, is_within, listed_in
from .prelude import module_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The environment variable that passes the log's path to every interpreter that a program starts.
LOG = "PERFCORE_OBSERVED"

_OBSERVED = {*FILE_EVENTS, "socket.bind", "socket.connect", "fcntl.flock", "fcntl.lockf"}
_SECONDS_PER_EVENT = 2e-7
_CLOCKS = ("time", "time_ns", "perf_counter", "perf_counter_ns", "monotonic", "monotonic_ns")


class Observer:
    """An audit hook that logs the socket addresses and files that concurrent runs might share.

    Each log record is a kind (bind, connect, lock, write or read) followed by the address or path.
    """

    current: Observer | None = None

    def __init__(self, log: str) -> None:
        self._log = log
        self._private = [*listed_in("PERFCORE_PRIVATE"), os.path.dirname(os.environ["PERFCORE_SCRATCH"])]
        self._installed = [sys.prefix, sys.base_prefix]
        self._logged: set[tuple[str, str]] = set()
        self._events = 0
        self._seconds = 0.0
        self.clock_reads = 0

    @classmethod
    def start(cls, log: str) -> Observer:
        os.environ[LOG] = log
        observer = cls.current = cls(log)
        if sys.version_info >= (3, 8):
            sys.addaudithook(observer._hook)
        observer._count_clock_reads()
        return observer

    @classmethod
    def totals(cls) -> tuple[float, int]:
        """Return the estimated seconds spent in this class's hooks, and the number of clock reads.

        A clock read is a call that the case makes to a function such as `time.perf_counter`.
        """
        observer = cls.current
        if observer is None:
            return 0.0, 0
        seconds = (observer._events + observer.clock_reads) * _SECONDS_PER_EVENT + observer._seconds
        return seconds, observer.clock_reads

    def note(self, kind: str, subject: str) -> None:
        if (kind, subject) not in self._logged:
            self._logged.add((kind, subject))
            with open(self._log, "ab") as log:
                log.write(os.fsencode(f"{kind} {subject}") + b"\0")

    def _count_clock_reads(self) -> None:
        """Wrap the clock functions of `time`, and the user's imports of them, to count their calls.

        Many clock reads suggest a loop that runs until a deadline. On a shared core such a loop does
        less work instead of taking longer, so perfcore gives the case a core of its own.
        """
        clocks = {id(getattr(time, name)) for name in _CLOCKS}
        not_the_users = [*self._installed, os.path.dirname(__file__)]
        own = [
            sys.modules[name] for name, file in module_files().items() if not is_within(file, not_the_users)
        ]
        for names in map(vars, [time, *own]):
            for name, value in list(names.items()):
                if id(value) in clocks:
                    names[name] = _CountedClock(self, value)

    def _hook(self, event: str, arguments: tuple[Any, ...]) -> None:
        self._events += 1
        if event not in _OBSERVED:
            return
        start = perf_counter()
        # Ignore invalid arguments here. The audited function will reject them itself.
        with suppress(OSError, TypeError, ValueError):
            self._observe(event, arguments)
        self._seconds += perf_counter() - start

    def _observe(self, event: str, arguments: tuple[Any, ...]) -> None:
        kind = event.partition(".")[2]
        if event in FILE_EVENTS:
            changed = changed_by(event, arguments)
            for _, real in changed:
                if not (event == "os.mkdir" and os.path.isdir(real)):
                    self._note_file("write", real)
            if event == "sqlite3.connect" and changed:
                self._note_file("read", changed[0][1])
            elif event == "open" and not (isinstance(arguments[0], int) or arguments[2] & os.O_WRONLY):
                self._note_read(os.path.abspath(os.fsdecode(arguments[0])))
        elif event.startswith("fcntl."):
            self._note_file("lock", os.path.realpath(f"/dev/fd/{arguments[0]}"))
        elif isinstance(arguments[1], tuple):
            # Port 0 lets the system choose a port, so each such socket gets a unique record.
            host, port = arguments[1][:2]
            self.note(kind, f"{host}:{port}" if port else f"any port {os.getpid()}.{self._events}")
        elif os.fsdecode(arguments[1]).startswith("\0"):
            self.note(kind, "@" + os.fsdecode(arguments[1])[1:])
        else:
            self._note_file(kind, os.path.realpath(os.fsdecode(arguments[1])))

    def _note_read(self, path: str) -> None:
        if not is_within(path, self._installed):
            self._note_file("read", os.path.realpath(path))

    def _note_file(self, kind: str, path: str) -> None:
        if is_shared(path, self._private):
            self.note(kind, path)


def is_shared(path: str, private: list[str]) -> bool:
    """Return whether two concurrent runs that use `path` would be using the same file.

    Paths in the `private` folders, devices and `__pycache__` files do not count as shared.
    """
    is_device = path.startswith(("/dev/", "/proc/", "/sys/")) and not path.startswith("/dev/shm/")
    return not (is_device or "__pycache__" in path or is_within(path, private))


class _CountedClock:
    """A wrapper that counts calls of a clock function.

    The wrapper is a callable object because user code may store a clock as a class attribute. A Python
    function would then be bound as a method, whereas the built-in clock is not.
    """

    def __init__(self, observer: Observer, clock: Any) -> None:
        self._observer = observer
        self._clock = clock
        self.__name__ = clock.__name__

    def __call__(self) -> Any:
        self._observer.clock_reads += 1
        return self._clock()
