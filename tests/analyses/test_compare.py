"""`perfcore compare` on real processes. Planted slowdowns are large, so that no noise can undo them."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from functools import partial

import psutil
import pytest

LOOP = "control_flow.fizzbuzz/python/small"
# So wide that `same` is reached quickly on any machine.
COARSE = ["--threshold", "25%"]


@pytest.fixture
def script(tmp_path):
    def write(text, name="bench.py"):
        path = tmp_path / "my scripts" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("import os, time\nNEW = 'NEW' in os.environ\n" + textwrap.dedent(text))
        return path

    return write


def only(done):
    (case,) = done.json["cases"]
    return case


def test_a_slower_script_exits_1_and_may_print_import_and_read_a_file(perfcore, script, tmp_path):
    script("def work(n): return sum(range(n)) * 0", "neighbour.py")
    path = script("""
        from neighbour import work
        print("loading")
        def setup():
            n = int(open("length.txt").read()) * (3 if NEW else 1)
            return lambda: print(work(n))
    """)
    (tmp_path / "length.txt").write_text("20000")
    done = perfcore("compare", "current", "NEW=1", path, "--json")
    case = only(done)
    assert done.status == 1
    assert case["name"] == "bench"
    assert case["verdict"] == "slower"
    assert case["warnings"] == []
    assert case["low"] < case["ratio"] < case["high"]
    assert case["ratio"] == pytest.approx(case["new_seconds"] / case["old_seconds"])
    assert done.json["new"]["packages"]["asv"] == "0.6.6"


def test_asv_benchmarks_each_get_a_verdict_on_python_3_7(perfcore, script, installed):
    path = script("""
        from time import time_ns
        def time_plain(): sum(range(3000 if NEW else 9000))
        class Sorting:
            params = [300, 0]
            def setup(self, n):
                if not n: raise NotImplementedError("empty")
                self.items = list(range(n))
            def time_drain(self, n):
                assert self.items, "setup must run before every call"
                while self.items: self.items.pop()
    """)
    done = perfcore(
        "compare", "", "NEW=1", path, "--with", installed("tensorflow-1.15")[0], *COARSE, "--json"
    )
    assert {case["name"]: case["verdict"] for case in done.json["cases"]} == {
        "bench.time_plain": "faster",
        "bench.Sorting.time_drain(300)": "same",
        "bench.Sorting.time_drain(0)": "skipped",
    }
    assert done.status == 0
    assert done.json["old"]["python"][:4] == "3.7."


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        ("sum(range(2000 + 400_000 * (NEW and next(calls) % 100 == 99)))", "slower"),
        ("sum(range(2000)), NEW and next(calls) % 20 == 19 and time.sleep(0.005)", "slower"),
        ("kept.append(0), next(calls) % 8 or sum(kept)", "same"),
        ("None", "same"),
    ],
    ids=["periodic work", "periodic waiting", "a leak on both sides", "a step of nanoseconds"],
)
def test_awkward_steps_get_the_right_verdict(perfcore, script, step, verdict):
    path = script(f"""
        import itertools
        def setup():
            calls, kept = itertools.count(), []
            return lambda: ({step}) and None
    """)
    assert only(perfcore("compare", "", "NEW=1", path, *COARSE, "--json"))["verdict"] == verdict


@pytest.mark.slow
def test_a_slow_first_call_is_shown_and_compared_only_on_request(perfcore, script):
    path = script("""
        def setup():
            pending = [0.1 if NEW else 0.01]
            return lambda: time.sleep(pending.pop()) if pending else sum(range(1000))
    """)
    warm = only(perfcore("compare", "", "NEW=1", path, *COARSE, "--json"))
    assert warm["verdict"] == "same"
    assert warm["new_first_call"] >= 0.1
    assert only(perfcore("compare", "", "NEW=1", path, "--first-call", "--json"))["verdict"] == "slower"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("raise ValueError('no such luck')", "ValueError: no such luck"),
        ("raise SystemExit(0)", "SystemExit"),
        ("import ctypes; ctypes.string_at(0)", "signal 11"),
        ("time.sleep(600)", "no answer within 3 s"),
    ],
)
def test_a_fault_fails_its_own_case_with_the_side_and_the_traceback(perfcore, script, fault, reason):
    path = script(f"""
        def time_broken():
            if NEW:
                {fault}
        def time_whole(): sum(range(1000))
    """)
    done = perfcore("compare", "", "NEW=1", path, "--timeout", "3", *COARSE, "--json")
    broken, whole = done.json["cases"]
    assert done.status == 2
    assert broken["verdict"] == "failed"
    assert broken["side"] == "new"
    assert whole["verdict"] == "same"
    assert reason in broken["reason"]
    assert "time_broken" in broken["traceback"]
    assert broken["ratio"] is None


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("def setup(): return 5", "must return the function"),
        ("import absent\ndef setup(): pass", "No module named 'absent'"),
        ("def setup(:", "SyntaxError"),
        ("def helper(): pass", "nothing to time"),
    ],
)
def test_a_script_that_cannot_be_timed_exits_2(perfcore, script, text, said):
    done = perfcore("compare", "current", "current", script(text))
    assert done.status == 2
    assert said in done.text


@pytest.mark.slow
def test_a_thread_pool_started_at_import_does_not_hang(perfcore, script):
    path = script("""
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        pool.submit(int).result()
        def setup(): return lambda: pool.submit(time.sleep, 0.004 if NEW else 0.001).result()
    """)
    assert only(perfcore("compare", "", "NEW=1", path, "--timeout", "20", "--json"))["verdict"] == "slower"


@pytest.mark.slow
def test_different_and_lazy_results_are_warned_of(perfcore, script):
    path = script("""
        import numpy
        def time_differs(): return {"loss": numpy.array([1.0, 2.0 + NEW])}
        def time_lazy(): return (i for i in range(5))
        def time_rounds(): return numpy.float32(1 + 1e-6 * NEW), numpy.random.rand(3)
    """)
    done = perfcore("compare", "", "NEW=1", path, "--threshold", "50%", "--json")
    differs, lazy, rounds = (case["warnings"] for case in done.json["cases"])
    assert "different values on the two sides (2 against 3)" in differs[0]
    assert "a generator that nothing has read" in lazy[0]
    assert rounds == []


@pytest.mark.slow
def test_an_inconclusive_row_says_what_it_could_have_shown(perfcore, script, marks):
    path = script("""
        def setup():
            with open(f"{os.environ['MARKS']}/builds-{NEW}", "a") as builds:
                length = 2000 << 3 * ((builds.tell() + NEW) % 2)
                builds.write(".")
            return lambda: sum(range(length))
    """)
    done = perfcore("compare", "", "NEW=1", path, "--budget", "5", "--strict", "--markdown")
    assert "| inconclusive: " in done.out
    assert done.status == 2


def running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_child_outlives_the_command(script, marks, ending):
    path = script("""
        import subprocess
        def setup():
            daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
            with open(os.environ["MARKS"] + "/pids", "a") as pids:
                print(os.getppid(), os.getpid(), daemon.pid, file=pids)
            return lambda: time.sleep(0.3)
    """)
    listed = marks / "pids"
    command = [sys.executable, "-m", "perfcore", "compare", "", "", path]
    # A test run in the background inherits an ignored SIGINT.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    variables = os.environ | {"TMPDIR": str(path.parent)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=variables, preexec_fn=heeding) as host:
        while not (listed.exists() and len(listed.read_text().split()) >= 6):
            assert host.poll() is None
            time.sleep(0.05)
        time.sleep(1.3)
        host.send_signal(ending)
        assert b"Traceback" not in host.communicate()[1]
    deadline = time.monotonic() + 10
    while any(map(running, listed.read_text().split())) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(running, listed.read_text().split()))


def test_two_modes_are_compared_under_a_joint_name(perfcore):
    done = perfcore("compare", "mode=python", "mode=cpp", "--with", "baseline", "-b", "fizzbuzz.*small")
    (row,) = [line for line in done.out.splitlines() if line.startswith("control_flow") and " to " in line]
    assert row.split()[0] == "control_flow.fizzbuzz/python:cpp/small"
    assert row.split()[-1] == "faster"
    assert done.status == 0


def test_a_slowdown_in_the_working_tree_is_found_against_a_commit(clone):
    slowed = "lambda: sum(range(20000)) and fizzbuzz(range(n), 0, 0, 0)"
    clone.edit("perfcore/workloads/control_flow/baselines.py", "lambda: fizzbuzz(range(n), 0, 0, 0)", slowed)
    done = clone.perfcore("compare", "baseline commit=HEAD", "baseline", "-b", LOOP, "--json")
    assert only(done)["verdict"] == "slower"
    assert done.status == 1


def test_a_framework_case_is_compared_across_pythons_and_skips_say_where(perfcore, installed):
    releases = [installed(name)[0] for name in ("tensorflow-1.15", "baseline")]
    done = perfcore("compare", *releases, "-b", "filter/(numpy|tf_eager)/small", "--threshold", "300%")
    assert "skipped: new: needs tensorflow" in done.out
    assert [line.split()[1][:4] for line in done.out.splitlines() if line.startswith("Python")] == ["3.7."]
    assert done.status == 0


@pytest.mark.slow
def test_requirements_get_a_python_that_fits_both(perfcore, script):
    # NumPy 1.17 made `clip` several times slower on small arrays.
    path = script("import numpy as np\nX = np.arange(4.0)\ndef time_clip(): np.clip(X, 1.0, 2.0)")
    done = perfcore("compare", "numpy==1.16.6", "numpy==1.17.0", path, "--json")
    assert [done.json[side]["python"][:4] for side in ("old", "new")] == ["3.7.", "3.7."]
    assert only(done)["verdict"] == "slower"
    assert done.status == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["tensorflow-2.33", "baseline"], "tensorflow-2.3"),
        (["baseline mode=cpp", "baseline mode=tf_tuned"], "no operation in common"),
        (["baseline", "baseline", "-b", "tf_xla"], "Every case is skipped"),
        (["baseline", "baseline", "absent.py"], "cannot be read"),
        (["baseline mode=cpp", "baseline", __file__], "mean nothing to a script"),
        (["baseline", "baseline", "--threshold", "some"], "not a percentage"),
        (["baseline", "baseline", "--budget", "0"], "above 0"),
        (["baseline commit=HEAD", "baseline"], "needs a checkout"),
        (["numpy==0.0.1234", "baseline"], "cannot be installed"),
    ],
)
def test_bad_arguments_exit_2_with_the_cause(perfcore, arguments, said):
    done = perfcore("compare", *arguments)
    assert done.status == 2
    assert said in done.err
    assert "Traceback" not in done.text


@pytest.mark.slow
def test_real_jax_is_timed_until_its_work_is_done(perfcore, script):
    path = script("""
        import jax, jax.numpy as jnp
        x = jnp.ones(3000)
        work = jax.jit(lambda x: jax.lax.fori_loop(0, 300, lambda i, x: jnp.sin(x) + 1, x))
        def waited(step): return step if NEW else lambda: work(x).block_until_ready()
        def store(): globals()["kept"] = work(x)
        def drop(): work(x)
        STEPS = {"returned": waited(lambda: work(x)), "stored": waited(store), "dropped": waited(drop)}
        def time_step(name): return STEPS[name]()
        time_step.params = list(STEPS)
    """)
    done = perfcore("compare", "jax==0.4.33", "jax==0.4.33 NEW=1", path, *COARSE, "--budget", "20", "--json")
    # Without the wait, the ratio is about 0.02.
    assert [0.4 < case["ratio"] < 2.5 for case in done.json["cases"]] == [True] * 3, done.text
