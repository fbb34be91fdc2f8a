"""Reading a container's limits, from made-up folders in the layouts of both versions of control groups."""

import math

import pytest

from perfcore.support import containers
from tests.made_up_projects import write

LAYOUTS = {
    "version 2, in a container": (
        "0::/\n",
        {
            "cpu.max": "150000 100000\n",
            "memory.max": "1000\n",
            "memory.stat": "anon 300\nfile 500\nshmem 100\n",
        },
    ),
    "version 2, limited further up": (
        "0::/jobs/one\n",
        {
            "jobs/cpu.max": "150000 100000\n",
            "jobs/memory.max": "1000\n",
            "jobs/memory.stat": "anon 400\n",
            "jobs/one/cpu.max": "max 100000\n",
            "jobs/one/memory.max": "max\n",
        },
    ),
    "version 1, whose group is not mounted": (
        "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n",
        {
            "cpu/cpu.cfs_quota_us": "150000\n",
            "cpu/cpu.cfs_period_us": "100000\n",
            "memory/memory.limit_in_bytes": "1000\n",
            "memory/memory.stat": "total_cache 500\ntotal_rss 400\n",
        },
    ),
}


@pytest.fixture
def groups(tmp_path, monkeypatch):
    monkeypatch.setattr(containers, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(containers, "_GROUPS", tmp_path)
    return lambda membership, files: write(tmp_path, {"membership": membership, **files})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_quota_and_the_memory_left_are_read(groups, layout):
    groups(*LAYOUTS[layout])
    assert containers.processor_quota() == 1.5
    assert containers.memory_left() == 600


def test_without_a_limit_both_are_infinite(groups):
    groups("1:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"})
    assert containers.processor_quota() == math.inf
    assert containers.memory_left() == math.inf
