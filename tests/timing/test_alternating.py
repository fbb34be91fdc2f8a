"""Long programs that take turns, their own arguments, and the percentile of single calls."""

import random
from itertools import pairwise

import pytest

from perfcore.analyses.question import Question
from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.timing.alternating import run_in_turns
from perfcore.timing.cores import CORES
from perfcore.timing.observing import behaviour_in
from perfcore.timing.probes import Activity
from tests.made_up_projects import write

# It notes when it was at work, and how long it believes that to have taken.
PROGRAM = """
import os, sys, time
began = time.perf_counter()
with open(os.path.join(os.environ["MARKS"], "log"), "a", buffering=1) as log:
    for _ in range(int(sys.argv[1])):
        sum(range(20_000))
        log.write(sys.argv[1] + "\\n")
print(time.perf_counter() - began)
"""


@pytest.mark.alone
def test_programs_take_turns_and_their_clocks_leave_out_the_pauses(tmp_path, monkeypatch, marks):
    monkeypatch.chdir(write(tmp_path, {"use.py": PROGRAM}))
    old, new = resolve(Question(["args=2000", "args=3000"], "use.py").each_side())
    with SideBatch() as batch:
        stretch = batch.compared(old, new, [])[1]
        with batch.pool.forks(stretch.targets, 60) as forks:
            requests = {target: target.build(CORES.available()) for target in stretch.targets}
            builds = run_in_turns(forks, requests, 60, random.Random(0))
            believed = float(forks.workers[stretch.old].output())
    at_work = (marks / "log").read_text().split()
    assert 4 < sum(a != b for a, b in pairwise(at_work)) < 200
    clocks = builds[stretch.old].clocks
    assert clocks.wall == pytest.approx(clocks.cpu, rel=0.25)
    assert believed > 1.5 * clocks.wall


@pytest.mark.parametrize(
    ("ready", "may_be_stopped"),
    [([2] * 1000, True), ([2, 2, 2, 0] * 250, True), ([2] * 900 + [0] * 100, False), ([], False)],
    ids=["busy", "brief waits", "a long wait", "not seen"],
)
def test_a_program_whose_wait_would_pass_during_a_pause_is_not_stopped(ready, may_be_stopped):
    assert behaviour_in(Activity(ready, seconds=1), None).cannot_be_stopped != may_be_stopped


def test_each_side_gets_its_own_arguments_after_those_of_both(perfcore, tmp_path):
    program = "import sys, time\nassert sys.argv[1:3] == ['both', '--nap']\ntime.sleep(float(sys.argv[3]))"
    write(tmp_path, {"nap.py": program})
    sides = "args='--nap 0.001'", "args='--nap 0.15'"
    done = perfcore("compare", *sides, "nap.py", "--json", "--", "both")
    assert done.json["new"]["settings"]["args"] == "--nap 0.15"
    assert done.json["cases"][0]["verdict"] == "slower"


@pytest.mark.slow
def test_p95_sees_a_slow_twentieth_that_the_mean_hides(perfcore, tmp_path):
    script = """
import itertools, os
CALLS, SLOW = itertools.count(), os.environ.get("SLOW")
def handle():
    uneven = 110_000 if next(CALLS) % 20 == 0 else 4_737
    sum(range(uneven if SLOW else 10_000))
"""
    write(tmp_path, {"tail.py": script})
    (case,) = perfcore("compare", "current", "SLOW=1", "tail.py:handle", "--metric=p95", "--json").json[
        "cases"
    ]
    assert 5 < case["ratio"] < 15
