"""Scripts with a known cause of a slowdown, for `tools.diagnosis` and the tests. SLOW=1 makes them slower.

In each script the planted cause accounts for 30% of the extra time, and four other functions for 17.5% each.
All work runs for a fixed number of seconds, so these shares hold on any machine.
"""

import random
from collections.abc import Collection

_SPINNING = """
def {name}(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for number in range(1000):
            pass
"""
_PARTS = [f"part{number}" for number in range(4)]
_COMMON = (
    "import gc, os, threading, time\n"
    + "".join(_SPINNING.format(name=name) for name in (*_PARTS, "planted"))
    + "def spread():\n"
    + "".join(f"    {name}(0.001 + 0.175 * EXTRA)\n" for name in _PARTS)
    + 'EXTRA = DIFFERENCE if os.environ.get("SLOW") else 0\n'
)
_POOL = """
from concurrent.futures import {pool}
def setup():
    pool = {pool}(1)
    def step():
        spread()
        pool.submit(planted, 0.001 + 0.3 * EXTRA).result()
    return step
"""
_COLLECTION = """
class Cycle:
    def __del__(self):
        planted(0.3 * EXTRA)
def setup():
    def step():
        spread()
        cycle = Cycle()
        cycle.itself = cycle
        del cycle
        gc.collect(1)
    return step
"""
_LOCK = """
from concurrent.futures import ThreadPoolExecutor
SHARED = threading.Lock()
def request():
    lock = SHARED if EXTRA else threading.Lock()
    with lock:
        time.sleep(0.3 * DIFFERENCE)
def setup():
    pool = ThreadPoolExecutor(2)
    def step():
        spread()
        for each in [pool.submit(request), pool.submit(request)]:
            each.result()
    return step
"""
_STEP = f"DIFFERENCE = 0.04\n{_COMMON}"
# For each kind of cause, a script and the description that `explain` should give of the cause.
SCRIPTS = {
    "child": (_STEP + _POOL.format(pool="ProcessPoolExecutor"), "planted, in a child process"),
    "thread": (_STEP + _POOL.format(pool="ThreadPoolExecutor"), "planted, in another thread"),
    "collection": (_STEP + _COLLECTION, "garbage collection"),
    "lock": (_STEP + _LOCK, "waiting for a lock"),
    "import": (f"DIFFERENCE = 0.2\n{_COMMON}spread()\nimport slow_module\n", "importing slow_module"),
}
# The "import" script needs this code installed as the package `slow_module`.
SLOW_MODULE = 'import os, time\ntime.sleep(0.061 if os.environ.get("SLOW") else 0.001)\n'

_FUNCTIONS = 50
_REACHED = 15


def reached_functions(rng: random.Random) -> list[str]:
    """Return the names of a random subset of the library's functions, for `work` to call."""
    return [f"function{number}" for number in rng.sample(range(_FUNCTIONS), _REACHED)]


def library(is_new: bool, reached: Collection[str], guilty: Collection[str] = ()) -> str:
    """Return the old or new source of a module in which every function differs between the two.

    `work` calls the `reached` functions. In the new version, the `guilty` ones together make it 50% slower.
    """
    text = ""
    for name in (f"function{number}" for number in range(_FUNCTIONS)):
        length = 400
        if is_new and name in guilty:
            length += 200 * len(reached) // len(guilty)
        item = "each" if is_new else "number"
        text += f"def {name}():\n    total = 0\n    for {item} in range({length}):\n"
        text += f"        total += {item} & 3\n    return total > 0\n\n\n"
    return text + f"def work():\n    return {' + '.join(f'{name}()' for name in reached)}\n"
