"""The CPU and memory limits that a container or a batch system sets through Linux control groups.

Both cgroup v1 and v2 are read. A limit on a parent group applies to this process too.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def processor_quota() -> float:
    """Return the CPU quota of this process, in cores, or infinity if it has no quota."""
    quotas = [math.inf]
    for folder in _folders("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            # Without a quota, the first number is `max` or -1.
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
                if quota > 0:
                    quotas.append(quota / period)
    return min(quotas)


def memory_left() -> float:
    """Return the bytes left under the tightest cgroup memory limit. The file cache counts as free."""
    left = [math.inf]
    versions = {"memory.max": ("anon", "shmem"), "memory.limit_in_bytes": ("total_rss", "total_shmem")}
    for folder in _folders("memory"):
        for name, kinds in versions.items():
            with suppress(OSError, ValueError):
                limit = int((folder / name).read_text())
                uses = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                left.append(limit - sum(int(uses.get(kind, 0)) for kind in kinds))
    return min(left)


def _folders(controller: str) -> Iterator[Path]:
    """Yield the folder of this process's cgroup, and the folders of its parent groups.

    Inside a container, the container's own group appears as the top folder.
    """
    try:
        lines = _MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top = _GROUPS / controller if controllers else _GROUPS
            own = Path(group.lstrip("/"))
            yield from (top / each for each in (own, *own.parents))
