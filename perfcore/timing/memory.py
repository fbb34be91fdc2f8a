"""Measuring the peak memory of a worker's child processes, and the memory a case leaks per call."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise

import psutil

_POLL_SECONDS = 0.004
# A total growth of fewer bytes than this may only be the allocator settling.
_LEAST_GROWTH = 4e6


@dataclass
class ChildrenPeak:
    """The peak number of bytes that a process's descendants held together, not counting shared memory."""

    most: int = 0


@contextmanager
def children_watched(pid: int, runs_program: bool) -> Iterator[ChildrenPeak]:
    """Poll the total memory of the descendants of `pid` during the block.

    Yield an object that holds the peak so far. If `runs_program` is true, the direct child of `pid` is the
    program being measured. That child is left out, because it reports its own peak.
    """
    peak = ChildrenPeak()
    ended = threading.Event()
    fork = psutil.Process(pid)

    def watch() -> None:
        while not ended.wait(_POLL_SECONDS):
            with suppress(psutil.Error):
                children = (each for each in fork.children(True) if not (runs_program and each.ppid() == pid))
                peak.most = max(peak.most, sum(map(_private_bytes, children)))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield peak
    finally:
        ended.set()
        watcher.join()


def growth(resident: Mapping[int, int]) -> float:
    """Return the bytes leaked per call, or 0 if memory does not grow steadily.

    `resident` maps a number of calls to the resident bytes after that many calls. The calls are divided into
    quarters, and the growth per call is computed in each quarter but the first. The smallest of the three
    values is returned, so that a cache that fills up early is not mistaken for a leak.
    """
    if not resident:
        return 0
    total = max(resident)
    # The recorded numbers of calls that are nearest to the end of each quarter.
    marks = sorted({min(resident, key=lambda calls: abs(calls - total * k / 4)) for k in range(1, 5)})
    slopes = [(resident[later] - resident[earlier]) / (later - earlier) for earlier, later in pairwise(marks)]
    return min(slopes) if len(slopes) == 3 and min(slopes) * total >= _LEAST_GROWTH else 0


def _private_bytes(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        parent = process.parent()
        # Between vfork and exec, a child reports its parent's memory as its own.
        if parent and process.memory_info() != parent.memory_info():
            return int(process.memory_full_info().uss)
    return 0
