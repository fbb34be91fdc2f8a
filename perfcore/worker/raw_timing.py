"""Times a statement in a new interpreter, as asv does for a `timeraw_` benchmark."""

from __future__ import annotations

import marshal
import os
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Mapping

from .cases import Unusable

# This program imports no more than `timeit` does, because the timed statement is usually an import. The
# current folder goes last on the path, so that it cannot shadow the side's packages. Time spent waiting for a
# core is subtracted.
_PROGRAM = """
import marshal, sys, time, timeit
sys.path.sort(key=lambda folder: not folder)
statement, setup, calls, report = marshal.load(sys.stdin.buffer)
marks = []

def queued_and_used():
    try:
        with open("/proc/self/schedstat", "rb") as numbers:
            return int(numbers.read().split()[1]) / 1e9, time.process_time()
    except OSError:
        return 0, time.process_time()

def timer():
    before = time.perf_counter()
    marks.append(queued_and_used())
    return before if len(marks) > 1 else time.perf_counter()

wall = timeit.timeit(statement, setup, timer, calls)
queued, used = (after - before for before, after in zip(*marks))
with open(report, "wb") as stream:
    marshal.dump(max(wall - queued, min(wall, used)) / calls, stream)
"""


def raw_seconds(code: object, calls: int, variables: Mapping[str, str]) -> float:
    """Run `code` `calls` times in a new interpreter, and return the seconds per call.

    `code` is a statement, or a (statement, setup) tuple. `variables` are extra environment variables.
    """
    parts = code if isinstance(code, tuple) else (code, "")
    if len(parts) != 2 or not all(isinstance(each, str) for each in parts):
        raise Unusable(f"it returned {code!r:.60}. A timeraw_ benchmark returns the code to time, as text")
    with tempfile.NamedTemporaryFile("rb") as report:
        given = marshal.dumps((*map(textwrap.dedent, parts), calls, report.name))
        ended = subprocess.run([sys.executable, "-c", _PROGRAM], input=given, env={**os.environ, **variables})
        seconds = report.read()
    if ended.returncode or not seconds:
        raise Unusable(f"the interpreter that ran its code exited early, with status {ended.returncode}")
    return float(marshal.loads(seconds))
