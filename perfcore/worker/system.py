"""What the worker asks of Linux. It reads /proc itself, since a measured environment has no psutil."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from contextlib import suppress

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_PTRACER = 0x59616D61


def when_parent_dies(number: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(number))


def adopt_orphans() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)


def allow_tracing_by(pid: int) -> None:
    """Lets a process and its children look into this one. Many systems otherwise let only an ancestor."""
    ctypes.CDLL(None).prctl(_PR_SET_PTRACER, pid)


def threads(pid: int | str = "self") -> list[int]:
    return [int(name) for name in os.listdir(f"/proc/{pid}/task")]


def children() -> list[int]:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/stat", "rb") as status:
            # The fields follow the command's name, which may itself hold spaces and brackets.
            if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


def is_alone() -> bool:
    return len(threads()) == 1 and not children()


def move_to(cores: Sequence[int]) -> None:
    """Pins every thread of this process and of its children."""
    for pid in (os.getpid(), *children()):
        with suppress(OSError):
            for thread in threads(pid):
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(thread, cores)


def queued_seconds() -> float | None:
    """How long this process's threads have been ready to run and not running, where the kernel says."""
    if not os.path.exists("/proc/self/schedstat"):
        return None
    total = 0
    for thread in threads():
        with suppress(OSError), open(f"/proc/self/task/{thread}/schedstat", "rb", buffering=0) as numbers:
            total += int(numbers.read(100).split()[1])
    return total / 1e9
