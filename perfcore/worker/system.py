"""All that perfcore takes from Linux alone: pinning, /proc, prctl, and a fork that is safe after an import.

Elsewhere, or under PERFCORE_PORTABLE, each function does what POSIX allows. It reads /proc itself, since a
measured environment has no psutil. A whole program loads it too, so it imports very little.
"""

from __future__ import annotations

import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from resource import struct_rusage

LINUX = sys.platform == "linux" and not os.environ.get("PERFCORE_PORTABLE")

_PEAK_UNIT = 1 if sys.platform == "darwin" else 1024
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_PTRACER = 0x59616D61


class _Ignoring:
    """`contextlib.suppress`, without that module's imports."""

    def __init__(self, *errors: type[Exception]) -> None:
        self._errors = errors

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
        return isinstance(error, self._errors)


def when_parent_dies(number: int) -> None:
    _prctl(_PR_SET_PDEATHSIG, int(number))


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def allow_tracing_by(pid: int) -> None:
    """Lets a process and its children look into this one. Many systems otherwise let only an ancestor."""
    _prctl(_PR_SET_PTRACER, pid)


def usable_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if LINUX else list(range(os.cpu_count() or 1))


def processor_description() -> str:
    if not LINUX:
        return ""
    with open("/proc/cpuinfo", errors="replace") as description:
        return description.read()


def move_to(cores: Sequence[int]) -> None:
    """Pins every thread of this process and of its children."""
    for pid in (os.getpid(), *children()) if LINUX else ():
        with _Ignoring(OSError):
            for thread in _threads(pid):
                with _Ignoring(ProcessLookupError):
                    os.sched_setaffinity(thread, cores)


def children() -> list[int]:
    if not LINUX:
        return []
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with _Ignoring(OSError), open(f"/proc/{name}/stat", "rb") as status:
            # The fields follow the command's name, which may itself hold spaces and brackets.
            if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


def is_alone() -> bool:
    """Whether this process is known to have no other thread, and no child."""
    return LINUX and len(_threads()) == 1 and not children()


def fork_and_exit() -> None:
    """Make a fork that exits at once, which runs whatever libraries have registered for a fork."""
    import warnings

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pid = os.fork()
    if pid == 0:
        os._exit(0)
    os.waitpid(pid, 0)


def open_files_and_sockets() -> set[int]:
    """Return this process's descriptors, apart from the standard streams and from devices."""
    found = set()
    for name in os.listdir("/dev/fd"):
        with _Ignoring(OSError):
            if int(name) > 2 and not stat.S_ISCHR(os.fstat(int(name)).st_mode):
                found.add(int(name))
    return found


def wait_for(pid: int) -> tuple[int, bool]:
    """A child's exit status, or minus its signal; and whether it is still to be reaped."""
    if not LINUX:
        status = os.waitpid(pid, 0)[1]
        return (os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)), False
    ended = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert ended is not None
    return (ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status), True


def queued_seconds() -> float | None:
    """How long this process's threads have been ready to run and not running, where the kernel says."""
    if not (LINUX and os.path.exists("/proc/self/schedstat")):
        return None
    total = 0
    for thread in _threads():
        with _Ignoring(OSError), open(f"/proc/self/task/{thread}/schedstat", "rb", buffering=0) as numbers:
            total += int(numbers.read(100).split()[1])
    return total / 1e9


def nanoseconds_by_thread() -> dict[int, int]:
    """Return the processor time of each thread of this process and of its children."""
    found = {}
    for pid in (os.getpid(), *children()):
        with _Ignoring(OSError):
            for thread in _threads(pid):
                with _Ignoring(OSError), open(f"/proc/{pid}/task/{thread}/schedstat", "rb") as numbers:
                    found[thread] = int(numbers.read().split()[0])
    return found


def queued_by_its_end(pid: int) -> float:
    """Waits for a child to end, without reaping it. Gives how long its main thread was queued."""
    with _Ignoring(OSError):
        if LINUX and wait_for(pid)[1]:
            with open(f"/proc/{pid}/schedstat", "rb") as numbers:
                return int(numbers.read().split()[1]) / 1e9
    return 0


def memory() -> tuple[int, int]:
    """This process's resident bytes, now and at their peak. POSIX knows only the peak."""
    if not LINUX:
        peak = _usage("RUSAGE_SELF").ru_maxrss * _PEAK_UNIT
        return peak, peak
    # getrusage would give the peak of the process that started this one, where that is higher.
    with open("/proc/self/status", "rb") as status:
        sizes = {line[:5]: int(line.split()[1]) * 1024 for line in status if line[:5] in (b"VmRSS", b"VmHWM")}
    return sizes[b"VmRSS"], sizes[b"VmHWM"]


def largest_ended_child() -> int:
    """The peak resident bytes of the largest child that has been waited for, or 0 if there was none."""
    return _usage("RUSAGE_CHILDREN").ru_maxrss * _PEAK_UNIT


def children_seconds() -> float:
    """The processor time of the children that have been waited for."""
    usage = _usage("RUSAGE_CHILDREN")
    return usage.ru_utime + usage.ru_stime


def helpers_seconds() -> float:
    """Return the processor time of this process's other threads, and of the children that have ended."""
    import time

    from .clocks import thread_time

    return time.process_time() - thread_time() + children_seconds()


def _usage(who: str) -> struct_rusage:
    import resource

    return resource.getrusage(getattr(resource, who))


def _threads(pid: int | str = "self") -> list[int]:
    return [int(name) for name in os.listdir(f"/proc/{pid}/task")]


def _prctl(option: int, value: int) -> None:
    if LINUX:
        import ctypes

        ctypes.CDLL(None).prctl(option, value)
