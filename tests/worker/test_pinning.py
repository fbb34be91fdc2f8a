"""Pinning a process to one core does not change which thread wins a race."""

import os
import subprocess
import sys

import pytest

# It wakes a child 200 times, and prints how often the child ran before the call that woke it returned.
RACE = """
import mmap, os, time
from perfcore.worker import system
from perfcore.workloads import process

has_run = mmap.mmap(-1, 1)
reading, writing = os.pipe()
{pin}
if not os.fork():
    os.close(writing)
    while os.read(reading, 1):
        has_run[0] = 1
    os._exit(0)
overtaken = 0
for _ in range(200):
    time.sleep(0.001)
    has_run[0] = 0
    os.write(writing, b"x")
    overtaken += has_run[0]
print(overtaken)
"""


def printed(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


@pytest.mark.alone
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
@pytest.mark.parametrize("pin", ["system.move_to(system.usable_cores()[:1])", "process.pin()"])
def test_on_one_core_a_thread_keeps_running_after_it_wakes_another(pin):
    assert int(printed(RACE.format(pin=pin))) < 20


def test_a_process_that_gets_its_cores_back_is_scheduled_as_before():
    code = """
import os
from perfcore.worker import system
cores = system.usable_cores()
system.move_to(cores[:1])
system.move_to(cores)
print(os.sched_getscheduler(0))
"""
    assert int(printed(code)) == os.SCHED_OTHER
