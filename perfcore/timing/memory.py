"""Memory as the host sees it: what a fork's children hold, and whether a side grows with every call."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise

import psutil

_POLL_SECONDS = 0.004
# Less than this in all may be an allocator that is settling.
_LEAST_GROWTH = 4e6


@dataclass
class ChildrenPeak:
    """The most bytes that a process's descendants have held at once, apart from what they share with it."""

    most: int = 0


@contextmanager
def children_watched(pid: int, runs_program: bool) -> Iterator[ChildrenPeak]:
    """Samples them within the block. If the fork `runs_program`, that child reports its own peak."""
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
    """The bytes kept by each call, given those held by number of calls. A cache fills up, so it is the least
    of three stretches."""
    total = max(resident, default=0)
    marks = sorted(
        {min(resident, key=lambda calls: abs(calls - total * k / 4)) for k in range(1, 5) if resident}
    )
    slopes = [(resident[later] - resident[earlier]) / (later - earlier) for earlier, later in pairwise(marks)]
    return min(slopes) if len(slopes) == 3 and min(slopes) * total >= _LEAST_GROWTH else 0


def _private_bytes(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        parent = process.parent()
        # Between vfork and exec a child is its parent's memory under another number.
        if parent and process.memory_info() != parent.memory_info():
            return int(process.memory_full_info().uss)
    return 0
