"""Causes from samples of all threads: the user's lines, imports, and what happened to the threads."""

import pytest

from perfcore.analyses.explain.causes import Cause
from perfcore.analyses.explain.threads import ThreadUse, with_threads
from perfcore.worker.protocol import FrameworkNotes, Samples
from tests.made_up_projects import write
from tests.promised import require_promised_keys
from tools import planted_causes
from tools.planted_packages import MadeUp, environment

QUICK = ["--budget=1", "--threshold=30%", "--no-trials", "--json"]


def use(work, queued=0.0, waits=0):
    """Return a side's use of two cores during one second."""
    period = [1, work, queued, max(1 - work, 0), waits]
    return ThreadUse.of(Samples([], [], 500, [period], FrameworkNotes()), calls=1, cores=2)


@pytest.mark.parametrize(
    ("fast", "slow", "first"),
    [
        (use(2), use(1), "fewer cores at work"),
        (use(1, queued=1), use(0.5, queued=0.5), "fewer cores at work"),
        (use(2), use(2, queued=2), "more threads than cores"),
        (use(2), use(1.8, waits=40_000), "waiting for a lock"),
        (use(2), use(1.5), "solve"),
        (use(2), use(2), "solve"),
        (use(2, queued=2), use(2, queued=2), "solve"),
    ],
    ids=[
        "serial",
        "serial on a busy machine",
        "crowded",
        "contended",
        "more serial work",
        "more work",
        "as before",
    ],
)
def test_threads_are_the_first_cause_only_if_they_lost_the_time(fast, slow, first):
    causes = with_threads([Cause("native", "solve", 1, "")], [fast, slow], [1, 2])
    assert causes[0].where == first


LIBRARY = """
import time
time.sleep(0.5)
def _hidden(items):
    for index in range(len(items)):
        yield items[index]
def _load(items):
    return list(_hidden(items))
"""
PROGRAM = """import os, time
import loader

class Images:
    def __len__(self):
        return 40

    def __getitem__(self, index):
        index += 1
        return time.sleep(0.05)

with open(os.path.join(os.environ["MARKS"], "runs"), "a") as runs:
    runs.write("run")
loader._load(Images())
"""


def test_one_run_of_a_long_program_gives_the_users_line_and_the_imported_module(perfcore, tmp_path, marks):
    environment(tmp_path / "side", {"loader": MadeUp("1", LIBRARY)})
    write(tmp_path, {"train.py": PROGRAM})
    done = perfcore("explain", "./side", "train.py", *QUICK)
    require_promised_keys("explain", done.json)
    first, second = done.json["cases"][0]["causes"][:2]
    assert first["line"] == {
        "where": "train.py:10",
        "function": "Images.__getitem__",
        "code": "return time.sleep(0.05)",
    }
    assert first["share"] == pytest.approx(0.8, abs=0.1)
    assert second["where"] == "importing loader"
    assert second["line"]["where"] == "train.py:2"
    assert (marks / "runs").read_text() == "run"


@pytest.mark.slow
@pytest.mark.parametrize("kind", planted_causes.SCRIPTS)
def test_a_planted_share_is_the_first_cause(perfcore, tmp_path, kind):
    code, words = planted_causes.SCRIPTS[kind]
    environment(tmp_path / "side", {"slow_module": MadeUp("1", planted_causes.SLOW_MODULE)})
    write(tmp_path, {"use.py": code})
    done = perfcore("explain", "./side", "./side SLOW=1", "use.py", "-b", "^use$", *QUICK)
    first = done.json["cases"][0]["causes"][0]
    assert first["where"] == words
    assert first["share"] == pytest.approx(0.3, abs=0.1)


MEMBERS = """
IDS = [*range(150)]
def has(number): return number in IDS
def cheap(number): return number
def step():
    for _ in range(100):
        has(-1), cheap(-1)
"""


def test_the_time_of_a_function_that_cannot_be_interrupted_is_not_charged_to_the_next(perfcore, tmp_path):
    write(tmp_path, {"members.py": MEMBERS})
    (case,) = perfcore("explain", "current", "members.py:step", *QUICK).json["cases"]
    assert case["causes"][0]["where"] == "has"


BRIEF_RELEASE = """import hashlib
BLOCK = bytes(2048)
for _ in range(8000):
    sum([number * number for number in range(4000)])
    hashlib.sha256(BLOCK)
"""


def test_a_line_that_briefly_releases_the_gil_is_not_charged_for_the_rest_of_its_loop(perfcore, tmp_path):
    """hashlib releases the GIL for a block of this size, and hashes it in a few microseconds."""
    write(tmp_path, {"loop.py": BRIEF_RELEASE})
    (case,) = perfcore("explain", "current", "loop.py", *QUICK).json["cases"]
    shares = {"loop.py:4": 0, "loop.py:5": 0}
    for cause in case["causes"]:
        if cause["line"] and cause["line"]["where"] in shares:
            shares[cause["line"]["where"]] += cause["share"]
    assert shares["loop.py:4"] > shares["loop.py:5"]


def test_a_program_that_ends_abruptly_is_explained_beside_another_interpreter(perfcore, tmp_path):
    write(tmp_path, {"hard.py": "import os, time\ndef work(): time.sleep(1.1)\nwork()\nos._exit(0)"})
    done = perfcore("explain", "current", "--command", "python hard.py; python -c pass", *QUICK)
    first = done.json["cases"][0]["causes"][0]
    assert first["line"]["where"] == "hard.py:2"
    assert first["share"] > 0.7
