"""A program that keeps process groups and their descendants stopped until its standard input closes.

Its arguments are the group ids. Its input is a pipe from the suspended command, which the system closes
however that command ends. So no process stays stopped, even after a SIGKILL. It imports nothing from
perfcore.
"""

import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

import psutil

_STOPPING_SECONDS = 0.5
_INACTIVE_STATUSES = (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)


def members_of(groups: Collection[int]) -> list[psutil.Process]:
    """Return the processes in the process groups `groups`, along with their descendants.

    If one of those processes leads another group, that group is included too. Parents come before
    their children. The leaders of `groups` are left out, because they are perfcore's watchdog
    processes and must keep running.
    """
    # Each process is listed under the id of its parent and under the id of its group.
    processes_under = defaultdict(list)
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            for pid in (process.ppid(), os.getpgid(process.pid)):
                processes_under[pid].append(process)
    found: dict[int, psutil.Process] = {}
    queue = list(groups)
    for pid in queue:
        for process in processes_under[pid]:
            if process.pid not in found and process.pid not in groups:
                found[process.pid] = process
                queue.append(process.pid)
    return list(found.values())


def _stop_all(groups: Collection[int], stopped: list[psutil.Process]) -> None:
    """Suspend the groups' running processes, and append each to `stopped`. Skip those already stopped."""
    seen: set[int] = set()
    # Repeat, because a process may start another before it has stopped.
    while new := [process for process in members_of(groups) if process.pid not in seen]:
        seen.update(process.pid for process in new)
        for process in filter(_is_active, new):
            with suppress(psutil.Error):
                process.suspend()
                stopped.append(process)
        deadline = time.monotonic() + _STOPPING_SECONDS
        while any(map(_is_active, new)) and time.monotonic() < deadline:
            time.sleep(0.002)


def _is_active(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() not in _INACTIVE_STATUSES
    return False


def _main(groups: Collection[int]) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    stopped: list[psutil.Process] = []
    try:
        _stop_all(groups, stopped)
        print(flush=True)
        sys.stdin.read()
    finally:
        for process in reversed(stopped):
            # psutil raises an error if the pid has been reused by another process.
            with suppress(psutil.Error):
                process.resume()


if __name__ == "__main__":
    _main(set(map(int, sys.argv[1:])))
