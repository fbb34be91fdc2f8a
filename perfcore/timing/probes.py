"""Inspects a worker's processes from outside: their runnable threads, open files and sockets.

A thread counts as runnable both while it runs and while it waits for a core. So the number of runnable
threads does not depend on how busy the machine is.
"""

import os
import stat
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from itertools import groupby
from pathlib import Path

import psutil

from perfcore.timing.behaviour import Behaviour
from perfcore.worker.observer import is_shared
from perfcore.worker.system import LINUX

_POLL_SECONDS = 0.001
_SECONDS_BETWEEN_SNAPSHOTS = 0.05
_LONG_WAIT_POLLS = 5
_ANY_PORT = "any port"


@dataclass
class Activity:
    """The results of repeatedly polling the threads of a case's process, for a period of `seconds`.

    `ready` has the number of runnable threads at each poll. `polls_by_thread` counts the polls at
    which each thread was runnable.
    """

    ready: list[int] = field(default_factory=list)
    polls_by_thread: Counter[str] = field(default_factory=Counter)
    seconds: float = 0

    @property
    def overlap_seconds(self) -> float:
        """The extra seconds needed if the threads that ran in parallel had shared a single core."""
        return self.seconds * sum(max(0, count - 1) for count in self.ready) / max(1, len(self.ready))

    @property
    def long_waits_seconds(self) -> float:
        """The total time during which no thread was runnable for several polls in a row."""
        spells = (len(list(polls)) for count, polls in groupby(self.ready) if count == 0)
        waiting_polls = sum(each for each in spells if each >= _LONG_WAIT_POLLS)
        return self.seconds * waiting_polls / max(1, len(self.ready))

    @property
    def width(self) -> int:
        """The typical number of threads that run at once while the code is running in parallel.

        It is the upper quartile of the polled counts of runnable threads, ignoring counts below 2.
        """
        several = sorted(count for count in self.ready if count > 1)
        return several[len(several) * 3 // 4] if several else 1

    @property
    def has_helpers(self) -> bool:
        return sum(polls > 1 for polls in self.polls_by_thread.values()) > 1


class Probe:
    """A monitor of the threads, files and ports that the descendants of the worker `pid` use.

    The process that runs the case also reports what it uses, by writing to the file `log`. Files in
    the `private` folders cannot conflict with another run, and are ignored.
    """

    def __init__(self, pid: int, log: Path, private: Sequence[str]) -> None:
        self.log = log
        self._pid = pid
        self._private = list(private)
        self._seen: dict[str, set[str]] = defaultdict(set)
        self._listening: set[int] = set()
        self._parents: dict[int, int] = {}

    def forget(self) -> None:
        """Clear all observations, so that the worker's next child process can be observed afresh."""
        self._seen.clear()
        self._listening.clear()
        self._parents.clear()
        self.log.unlink(missing_ok=True)

    @contextmanager
    def polling(self, ignored: int = 0) -> Iterator[Activity]:
        """Poll which threads of the worker's descendant processes are runnable during the `with` block.

        The yielded `Activity` is filled in as the block runs. `ignored` is a pid to leave out, such as
        that of a process that only waits for the benchmarked program.
        """
        activity = Activity()
        ended = threading.Event()

        def poll() -> None:
            next_snapshot = 0.0
            while LINUX and not ended.wait(_POLL_SECONDS):
                pids = [pid for pid in self._descendants() if pid != ignored]
                ready = [thread for pid in pids for thread in _ready_threads(pid)]
                activity.ready.append(len(ready))
                activity.polls_by_thread.update(ready)
                if time.monotonic() > next_snapshot:
                    self._snapshot(pids)
                    next_snapshot = time.monotonic() + _SECONDS_BETWEEN_SNAPSHOTS

        poller = threading.Thread(target=poll, daemon=True)
        start = time.monotonic()
        poller.start()
        try:
            yield activity
        finally:
            activity.seconds = time.monotonic() - start
            ended.set()
            poller.join()

    def footprint(self) -> Behaviour:
        """Return which shared resources the case has used so far: files, ports, locks and GPUs."""
        self._snapshot(self._descendants())
        with suppress(FileNotFoundError):
            for record in filter(None, os.fsdecode(self.log.read_bytes()).split("\0")):
                kind, _, subject = record.partition(" ")
                self._seen[kind].add(subject)
        return Behaviour(
            hands_over=bool(self._seen["gpu"]),
            cannot_be_stopped=bool(self._seen["gpu"]) or len(self._seen["group"]) > 1,
            conflict=next(self._conflicts(), ""),
            written=frozenset(self._seen["write"]),
            read=frozenset(self._seen["read"]),
        )

    def processor_seconds(self) -> float:
        """Return the processor time of the worker and of all its descendants, living or ended."""
        total = 0.0
        for pid in (self._pid, *self._descendants()):
            with suppress(psutil.Error):
                total += sum(psutil.Process(pid).cpu_times()[:4])
        return total

    def _conflicts(self) -> Iterator[str]:
        chosen_by_the_system = {each for each in self._seen["bind"] if each.startswith(_ANY_PORT)}
        for address in sorted(self._seen["bind"] - chosen_by_the_system):
            yield f"it listens on {address}"
        if len(self._listening) > len(chosen_by_the_system):
            yield f"it listens on port {min(self._listening)}"
        for address in sorted(self._seen["connect"]):
            if not (chosen_by_the_system and _is_on_this_machine(address)):
                yield f"it talks to a server at {address}"
        for path in sorted(self._seen["lock"]):
            yield f"it locks {path}"
        for path in sorted(self._seen["write"]):
            yield f"it writes to {path}"

    def _snapshot(self, pids: Sequence[int]) -> None:
        """Record the files and sockets that these processes have open.

        The audit hook in the worker also logs files and sockets, but it misses those that native code
        and some child processes open.
        """
        for pid in pids:
            with suppress(OSError, psutil.Error):
                self._seen["group"].add(str(os.getpgid(pid)))
                if not LINUX or self._note_descriptors(pid):
                    self._note_sockets(pid)

    def _note_descriptors(self, pid: int) -> bool:
        """Record the GPUs that a process has open, and the shared files that it has open for writing.

        Return whether the process has an open socket.
        """
        has_socket = False
        for entry in list(os.scandir(f"/proc/{pid}/fd")):
            with suppress(OSError):
                target = os.readlink(entry.path)
                has_socket = has_socket or target.startswith("socket:")
                if target.startswith(("/dev/nvidia", "/dev/kfd")):
                    self._seen["gpu"].add(target)
                is_file = target.startswith("/") and not target.endswith(" (deleted)")
                is_written = entry.stat(follow_symlinks=False).st_mode & stat.S_IWUSR
                if is_file and is_written and is_shared(target, self._private):
                    self._seen["write"].add(target)
        return has_socket

    def _note_sockets(self, pid: int) -> None:
        for each in psutil.Process(pid).net_connections("inet"):
            if each.raddr:
                self._seen["connect"].add(f"{each.raddr.ip}:{each.raddr.port}")
            elif each.laddr and each.laddr.port:
                self._listening.add(each.laddr.port)

    def _descendants(self) -> list[int]:
        """Return the pids of the worker's living descendants.

        This is called often, so each process's parent pid is looked up once and cached.
        """
        alive = psutil.pids()
        for pid in alive:
            if pid not in self._parents:
                self._parents[pid] = _parent_of(pid)
        children = defaultdict(list)
        for pid, parent in self._parents.items():
            children[parent].append(pid)
        found = list(children.pop(self._pid, ()))
        for pid in found:
            found += children.pop(pid, ())
        living = set(alive)
        return [pid for pid in found if pid in living]


def _parent_of(pid: int) -> int:
    with suppress(OSError, IndexError, psutil.Error):
        return int(_status_fields(f"/proc/{pid}")[1]) if LINUX else psutil.Process(pid).ppid()
    return 0


def _ready_threads(pid: int) -> list[str]:
    ready = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError, IndexError):
                if _status_fields(f"/proc/{pid}/task/{thread}")[0] == b"R":
                    ready.append(thread)
    return ready


def _status_fields(folder: str) -> list[bytes]:
    """Return the fields after the name in a task's /proc `stat` file: state, parent pid, and the rest."""
    with open(f"{folder}/stat", "rb", buffering=0) as status:
        return status.read(400).rpartition(b")")[2].split(None, 2)


def _is_on_this_machine(address: str) -> bool:
    host = address.rpartition(":")[0]
    with suppress(ValueError):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return host in ("", "localhost")
