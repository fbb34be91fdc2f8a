"""The stretches that a program times: which are found, and what each adds up to on a simulated clock."""

import ast
import builtins
import pickle
import sys
import textwrap
import timeit
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.worker.programs import stopwatch
from perfcore.worker.programs.invocation import Invocation
from perfcore.worker.programs.marks import compiled, stopwatch_plan
from perfcore.worker.programs.own_files import OwnFile, read_own_files
from perfcore.worker.programs.stretches import stretches_in


def timed(text):
    """Each stretch's time, or None if it did not run. `work(n)` takes n seconds, and nothing else does."""
    source = textwrap.dedent(text).lstrip("\n").encode()
    clock = SimpleNamespace(now=1)
    file = OwnFile("a.py", source, ast.parse(source))
    stretches = stretches_in([file])
    numbers, plan = stopwatch_plan(stretches)

    def work(seconds):
        clock.now += seconds

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timeit.Timer, "timeit", timeit.Timer.timeit)
        patch.setattr(
            builtins,
            stopwatch.STOPWATCH,
            watch := stopwatch.Stopwatch(**plan, clock=lambda: clock.now),
            raising=False,
        )
        patch.setattr(builtins, "work", work, raising=False)
        exec(compiled(file, numbers), {"__name__": "__main__", "clock": clock})
    totals = watch.totals()
    times = {
        s.name: t and t[1] / (t[0] if s.per_pass else 1) for s in stretches for t in [totals.get(s.name)]
    }
    return {name.removeprefix("a.py:"): time for name, time in times.items()}


@pytest.mark.parametrize(
    ("imports", "reading"),
    [
        ("import time", "time.time()"),
        ("import os, time as t", "t.process_time_ns()"),
        ("from time import perf_counter as now", "now()"),
        ("from time import *", "monotonic()"),
        ("import timeit", "timeit.default_timer()"),
        ("import datetime", "datetime.datetime.now()"),
        ("from datetime import datetime", "datetime.now().timestamp()"),
        ("import time; now = time.time if 1 else time.monotonic", "int(round(now() * 1000))"),
    ],
)
def test_any_clock_under_any_name_gives_the_stretch_between_its_readings(imports, reading):
    text = f"{imports}\nwork(100)\nstart = {reading}\nwork(3)\nprint(f'{{{reading} - start}}')\nwork(50)"
    assert timed(text) == {"3-5": 3}


PROGRAMS = {
    "one name for two stretches, and nothing for the gap": (
        """
        from time import time
        t0 = time(); work(1)
        t1 = time()
        print(t1 - t0); work(100)
        t0 = time(); work(2)
        t1 = time()
        print(t1 - t0)
        """,
        {"2-3": 1, "5-6": 2},
    ),
    "a stretch in a loop is summed, and one round it counts each moment once": (
        """
        import time
        def main():
            began = time.time()
            for epoch in range(3):
                work(10); start = time.time()
                work(1 + epoch); took = time.time() - start
                print(time.time() - began)
        if __name__ == "__main__": main()
        """,
        {"5-6": 6, "3-7": 36},
    ),
    "laps": (
        """
        import time
        last = time.time()
        for lap in range(3):
            work(2); now = time.time()
            print(now - last); last = now
        """,
        {"2-4": 6},
    ),
    "readings that the reader subtracts": (
        """
        from datetime import datetime
        print(datetime.now()); work(4)
        print(datetime.now())
        """,
        {"2-3": 4},
    ),
    "dates, seeds and ages are no timings": (
        """
        import datetime, random, time
        random.seed(time.time())
        print(datetime.datetime.now().strftime("%H"))
        made = time.time()
        if time.time() - made > 60: print("stale")
        def unused(): t = time.time(); return time.time() - t
        """,
        {},
    ),
    "a wrapper that waits before it reads": (
        """
        import time
        def now():
            work(1)
            return time.time()
        start = now(); work(5)
        print(now() - start)
        """,
        {"5-6": 6},
    ),
    "a function that reports on the reading that it is given": (
        """
        import time
        def report(start): print(time.time() - start)
        t = time.time(); work(1)
        report(t); work(100)
        t = time.time(); work(2)
        report(t)
        """,
        {"3-4": 1, "5-6": 2},
    ),
    "tic and toc": (
        """
        import time
        def tic():
            global began; began = time.time()
        def toc(): print(time.time() - began)
        tic(); work(1); toc(); work(100); tic(); work(2); toc()
        """,
        {"3-4": 3},
    ),
    "each block of a timer, however nested": (
        """
        import time
        class Timer:
            def __enter__(self): self.start = time.time()
            def __exit__(self, *error): work(1); print(time.time() - self.start)
        with Timer():
            work(10)
            with Timer():
                work(2)
        """,
        {"5-8": 14, "7-8": 3},
    ),
    "a generator as a timer": (
        """
        import contextlib, time
        @contextlib.contextmanager
        def timer():
            t = time.time(); yield
            print(time.time() - t)
        with timer(): work(1)
        with timer(): work(2)
        """,
        {"6-6": 1, "7-7": 2},
    ),
    "each decorated function": (
        """
        import time
        def timed(function):
            def wrapper():
                t = time.time(); function()
                print(time.time() - t)
            return wrapper
        @timed
        def load():
            "Text."
            work(100)
        @timed
        def fit(): return work(1)
        load(); fit(); fit()
        """,
        {"4-5": 102, "8-10": 100, "12-12": 2},
    ),
    "each use of a helper, less its warm-up": (
        """
        import time
        def bench(seconds):
            work(1000); t = time.time()
            work(seconds); return time.time() - t
        bench(100)
        bench(1)
        """,
        {"3-4": 101, "3-4 from line 5": 100, "3-4 from line 6": 1},
    ),
    "coroutines that overlap": (
        """
        import asyncio, time
        async def one():
            t = time.time(); work(1); await asyncio.sleep(0)
            print(time.time() - t)
        async def both(): await asyncio.gather(one(), one())
        asyncio.run(both())
        """,
        {"3-4": 3},
    ),
    "a loop that a clock ends is timed by the pass": (
        """
        import time
        end = time.time() + 1000
        while time.time() < end and clock.now < 400:
            work(4)
        """,
        {"2-4": 400 / 101},
    ),
    "timeit, by the call and without its setup": (
        """
        import timeit
        timeit.timeit("work(2)", setup="work(500)", number=7)
        timer = timeit.Timer(lambda: work(3), timer=lambda: clock.now / 100)
        timer.autorange()
        """,
        {"2-2": 2, "4-4": 3},
    ),
    "a branch that is not taken": (
        """
        import time
        if not work:
            t = time.time()
            print(time.time() - t)
        """,
        {"3-4": None},
    ),
}


@pytest.mark.parametrize(("text", "expected"), PROGRAMS.values(), ids=PROGRAMS)
def test_each_way_of_timing_gives_the_stretches_that_were_meant(text, expected):
    assert timed(text) == expected


def test_a_programs_own_modules_are_read_and_libraries_are_not(tmp_path):
    stretch = "import time\ndef run():\n t = time.time()\n return time.time() - t\n"
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/clock.py").write_text(stretch + "if __name__ == '__main__':\n" + stretch[23:])
    (tmp_path / "unrelated.py").write_text(stretch + "run()")
    (tmp_path / "a.py").write_text("import logging, timeit\nfrom tools import clock\nclock.run()")
    files = read_own_files(str(tmp_path / "a.py"), Invocation("a", ""))
    assert [each.name for each in stretches_in(files)] == ["clock.py:3-4"]


def test_the_stopwatch_does_nothing_in_a_process_to_which_a_function_is_sent():
    sent = pickle.dumps(stopwatch.Stopwatch(float, [], [[]]))
    assert b"perfcore" not in sent
    assert pickle.loads(sent)(3) == 0


LINES = [
    "{0} = time.time()",
    "{0} = {1}",
    "seen.append(time.time() - {0} < 1e6)",
    "{0} += {1} - {1}",
    "work(1)",
]
BLOCKS = ["if len(seen) % 2:", "for _ in range(2):", "with open(__import__('os').devnull):", "class C:"]
simple = st.builds(str.format, st.sampled_from(LINES), st.sampled_from("abc"), st.sampled_from("abc"))
statements = st.recursive(
    simple,
    lambda inner: st.builds(
        lambda head, body: f"{head}\n" + textwrap.indent("\n".join(body), " "),
        st.sampled_from(BLOCKS),
        st.lists(inner, min_size=1, max_size=3),
    ),
    max_leaves=6,
)


@given(st.lists(statements, min_size=1, max_size=4))
def test_marks_change_nothing_that_a_program_does_and_no_stretch_outlasts_it(body):
    text = "\n".join(["import sys, time", "a = b = c = time.time(); seen = []", *body, "sys._seen = seen"])
    worked = []
    exec(text, {"work": worked.append})
    plain = vars(sys).pop("_seen")
    times = timed(text)
    assert vars(sys).pop("_seen") == plain
    assert all(0 <= time <= len(worked) for time in times.values() if time is not None)
