"""The Linux features that perfcore uses: CPU pinning, /proc, prctl, and forking safely after imports.

On other systems, or if PERFCORE_PORTABLE is set, each function falls back to what POSIX offers. This module
reads /proc directly, because a measured environment may not have psutil. It is also loaded into measured
programs, so it keeps its imports to a minimum.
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
_SA_ONSTACK = 0x08000000
# C's `struct sigaction`, counted in ints. Its flags follow a pointer and a 128-byte set of signals.
_SIGACTION_LENGTH = 64
_SIGACTION_FLAGS_INDEX = 34 if sys.maxsize > 2**32 else 33


class _Ignoring:
    """A replacement for `contextlib.suppress` that avoids importing `contextlib`."""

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
    """Let the process `pid` and its children attach to this process with ptrace.

    By default, many Linux systems let a process be traced only by its ancestors.
    """
    _prctl(_PR_SET_PTRACER, pid)


def handle_on_alternate_stack(number: int) -> None:
    """Make the signal's current handler run on the separate stack that `faulthandler` sets up.

    Python does this itself from version 3.10 on. Before that, a handler runs on the stack of the code that it
    interrupts, and during the matrix products of TensorFlow 2.9 and 2.10 that corrupts the heap.
    """
    if not LINUX or sys.version_info >= (3, 10):
        return
    import ctypes

    sigaction = ctypes.CDLL(None).sigaction
    action = (ctypes.c_int * _SIGACTION_LENGTH)()
    sigaction(int(number), None, action)
    action[_SIGACTION_FLAGS_INDEX] |= _SA_ONSTACK
    sigaction(int(number), action, None)


def usable_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if LINUX else list(range(os.cpu_count() or 1))


# Whether the user's code would have several cores if perfcore did not pin it.
_HAS_SEVERAL_CORES = len(usable_cores()) > 1


def processor_description() -> str:
    if not LINUX:
        return ""
    with open("/proc/cpuinfo", errors="replace") as description:
        return description.read()


def move_to(cores: Sequence[int]) -> None:
    """Pin every thread of this process and of its children to `cores`. Do nothing outside Linux."""
    if not LINUX:
        return
    for pid in (os.getpid(), *children()):
        with _Ignoring(OSError):
            for thread in _threads(pid):
                with _Ignoring(ProcessLookupError):
                    os.sched_setaffinity(thread, cores)
                    if _HAS_SEVERAL_CORES:
                        _allow_preemption_on_wakeup(thread, len(cores) > 1)


def _allow_preemption_on_wakeup(thread: int, allowed: bool) -> None:
    """Choose whether `thread`, when another thread wakes it, may take over that thread's core at once.

    With several cores, a thread that wakes another keeps running. On one core, Linux often lets the woken
    thread run first, which reverses the outcome of races. That made `train_on_batch` in TensorFlow 2.5 take
    24 ms instead of 2 ms. The scheduling policy SCHED_BATCH restores the usual order.
    """
    with _Ignoring(OSError):
        if os.sched_getscheduler(thread) in (os.SCHED_OTHER, os.SCHED_BATCH):
            os.sched_setscheduler(thread, os.SCHED_OTHER if allowed else os.SCHED_BATCH, os.sched_param(0))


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
            # Split after the command name, which may itself contain spaces and parentheses.
            if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


def is_alone() -> bool:
    """Return whether this process has no other threads and no child processes.

    Always return False outside Linux, where this cannot be checked.
    """
    return LINUX and len(_threads()) == 1 and not children()


def fork_and_exit() -> None:
    """Fork a child that exits immediately, in order to trigger the at-fork handlers of libraries."""
    import warnings

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pid = os.fork()
    if pid == 0:
        os._exit(0)
    os.waitpid(pid, 0)


def open_files_and_sockets() -> set[int]:
    """Return this process's open file descriptors, except standard streams and character devices."""
    found = set()
    for name in os.listdir("/dev/fd"):
        with _Ignoring(OSError):
            if int(name) > 2 and not stat.S_ISCHR(os.fstat(int(name)).st_mode):
                found.add(int(name))
    return found


def wait_for(pid: int) -> tuple[int, bool]:
    """Wait for a child to exit. Return its status, and whether the caller still has to reap it.

    The status is minus the signal number if a signal killed the child.
    """
    if not LINUX:
        status = os.waitpid(pid, 0)[1]
        return (os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)), False
    ended = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert ended is not None
    return (ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status), True


def queued_seconds() -> float | None:
    """Return the total time that this process's threads have waited for a core, or None if unknown."""
    if not (LINUX and os.path.exists("/proc/self/schedstat")):
        return None
    total = 0
    for thread in _threads():
        with _Ignoring(OSError), open(f"/proc/self/task/{thread}/schedstat", "rb", buffering=0) as numbers:
            total += int(numbers.read(100).split()[1])
    return total / 1e9


def nanoseconds_by_thread() -> dict[int, int]:
    """Return the CPU time of each thread of this process and its children, keyed by thread id."""
    found = {}
    for pid in (os.getpid(), *children()):
        with _Ignoring(OSError):
            for thread in _threads(pid):
                with _Ignoring(OSError), open(f"/proc/{pid}/task/{thread}/schedstat", "rb") as numbers:
                    found[thread] = int(numbers.read().split()[0])
    return found


def queued_seconds_at_exit(pid: int) -> float:
    """Wait for a child to exit, without reaping it. Return how long its main thread waited for a core.

    Outside Linux, return 0 immediately.
    """
    with _Ignoring(OSError):
        if LINUX and wait_for(pid)[1]:
            with open(f"/proc/{pid}/schedstat", "rb") as numbers:
                return int(numbers.read().split()[1]) / 1e9
    return 0


def memory() -> tuple[int, int]:
    """Return this process's current and peak resident memory in bytes. Outside Linux, both are the peak."""
    if not LINUX:
        peak = _usage("RUSAGE_SELF").ru_maxrss * _PEAK_UNIT
        return peak, peak
    # getrusage would report the parent process's peak if that was higher.
    with open("/proc/self/status", "rb") as status:
        sizes = {line[:5]: int(line.split()[1]) * 1024 for line in status if line[:5] in (b"VmRSS", b"VmHWM")}
    return sizes[b"VmRSS"], sizes[b"VmHWM"]


def largest_ended_child() -> int:
    """Return the peak resident bytes of the largest child that has been waited for, or 0 if none has."""
    return _usage("RUSAGE_CHILDREN").ru_maxrss * _PEAK_UNIT


def children_seconds() -> float:
    """Return the total CPU time of the child processes that have been waited for."""
    usage = _usage("RUSAGE_CHILDREN")
    return usage.ru_utime + usage.ru_stime


def helpers_seconds() -> float:
    """Return the CPU time of this process's other threads plus that of its exited children."""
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
