"""A verdict describes the run that the user really has, in every command.

Tests that are marked `alone` need the machine's cores for themselves.
"""

import math
import os
import signal
import socket
import statistics
import subprocess
import sys
import textwrap

import pytest

from tests.conftest import contents, run_module, wait_for
from tests.made_up_index import Index
from tests.made_up_projects import commit, write
from tools.fidelity import compared, ordinary_log_ratios, planted_inputs

INPUTS = planted_inputs()
COARSE = ["--threshold=25%"]
needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")


@pytest.fixture
def run(perfcore, tmp_path):
    """Compares a script with and without the variable SLOW."""

    def compare(code, *options, **variables):
        write(tmp_path, {"job.py": "import os\nSLOW = 'SLOW' in os.environ\n" + textwrap.dedent(code)})
        return perfcore("compare", "", "SLOW=1", "job.py", *options, **variables)

    return compare


@pytest.mark.alone
@needs_two_cores
@pytest.mark.parametrize(
    "name",
    [
        "lock_around_threads",
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in ["threads_in_a_program", "process_pool", "blas_threads"]
        ),
    ],
)
def test_lost_parallelism_is_a_slowdown(name):
    if statistics.median(ordinary_log_ratios(INPUTS[name], 2)) < math.log(1.25):
        pytest.skip("a second core gains too little on this machine")
    case = compared(INPUTS[name], "--threshold=10%", "--budget=15")
    assert case["cores"] > 1
    assert case["ratio"] > 1.1


@pytest.mark.alone
@needs_two_cores
def test_a_parallel_step_beside_other_work_is_never_the_same():
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in os.sched_getaffinity(0)]
    try:
        case = compared(INPUTS["lock_around_threads"], "--budget=2")
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    assert case["verdict"] == "inconclusive"
    assert "and other programs took" in case["reason"]


@pytest.mark.parametrize(
    ("name", "ratio"),
    [
        ("exported_path", 2),
        ("exported_thread_count", 2),
        ("signal_handler", 2),
        pytest.param("spins_on_the_clock", None, marks=pytest.mark.slow),
        pytest.param("rate_limit", 1.5, marks=pytest.mark.slow),
        ("restores_a_file", 2),
    ],
)
def test_a_step_on_one_thread_gets_its_ratio_on_one_core(name, ratio):
    case = compared(INPUTS[name], "--threshold=10%")
    assert case["verdict"] == "slower"
    assert case["cores"] == 1
    if ratio:
        assert case["ratio"] == pytest.approx(ratio, rel=0.2)
    else:
        assert case["new_seconds"] - case["old_seconds"] > 0.007


def test_a_script_has_the_users_threads_and_folder_unless_it_asks_for_one_thread(perfcore, tmp_path):
    code = "import os\nprint(os.getenv('OMP_NUM_THREADS'), os.getcwd(), os.sched_getaffinity(0))\nexit(1)"
    write(tmp_path, {"tools/job.py": code})
    usual = perfcore("check", "tools/job.py", OMP_NUM_THREADS="5")
    assert f"5 {tmp_path} {os.sched_getaffinity(0)}" in usual.err
    assert f"1 {tmp_path}" in perfcore("check", "tools/job.py", "-r", "threads=1", OMP_NUM_THREADS="5").err


def test_exit_handlers_run_once_for_each_setup_and_free_shared_memory(run, tmp_path_factory):
    log = tmp_path_factory.mktemp("outside") / "log"
    code = f"""
        import atexit
        from multiprocessing import shared_memory
        def note(*words): print(*words, file=open({str(log)!r}, "a"))
        def setup():
            block = shared_memory.SharedMemory(create=True, size=1000)
            note("made", block.name)
            atexit.register(lambda: (block.unlink(), note("freed", block.name)))
            return lambda: bytes(block.buf)
    """
    assert run(code, "--threshold=300%").status == 0
    lines = log.read_text().splitlines()
    assert lines[1::2] == [line.replace("made", "freed") for line in lines[::2]]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_teardown_and_an_exit_handler_run_when_the_command_is_killed(tmp_path, tmp_path_factory, number):
    outside = tmp_path_factory.mktemp("outside")
    suite = f"""
        import atexit, pathlib, time
        OUTSIDE = pathlib.Path({str(outside)!r})
        class Suite:
            def setup(self): atexit.register((OUTSIDE / "exited").touch)
            def teardown(self): (OUTSIDE / "torn down").touch()
            def time_wait(self): (OUTSIDE / "called").touch(), time.sleep(60)
    """
    write(tmp_path, {"suite.py": textwrap.dedent(suite)})
    command = [sys.executable, "-m", "perfcore", "compare", "", "", "suite.py"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        wait_for((outside / "called").exists)
        process.send_signal(number)
    wait_for((outside / "exited").exists)
    assert (outside / "torn down").exists()


@pytest.mark.parametrize(
    ("code", "place"),
    [
        ("t = threading.Thread(target=lambda: SLOW and 1 / 0); t.start(); t.join()", "a thread"),
        (
            "p = multiprocessing.Process(target=lambda: SLOW and 1 / 0); p.start(); p.join()",
            "a child process",
        ),
        ("subprocess.run([sys.executable, '-Sc', f'{SLOW} and 1 / 0'])", "a child process"),
    ],
    ids=["thread", "multiprocessing", "subprocess"],
)
@pytest.mark.parametrize(
    "form", ["{}", pytest.param("def time_it(): {}", marks=pytest.mark.slow)], ids=["program", "step"]
)
def test_an_uncaught_exception_elsewhere_fails_the_case(run, code, place, form):
    done = run("import multiprocessing, subprocess, sys, threading\n" + form.format(code), "--json")
    assert done.status == 2
    assert done.json["cases"][0]["reason"] == f"new: {place} raised ZeroDivisionError: division by zero"


def test_a_marker_outside_that_lets_later_runs_skip_their_work_gives_no_verdict(run, tmp_path_factory):
    code = f"""
        import time
        if not os.path.exists(marker := "{tmp_path_factory.mktemp("outside")}/done"):
            time.sleep(1 if SLOW else 0.5)
            open(marker, "w").close()
    """
    (case,) = run(code, "--json").json["cases"]
    assert case["verdict"] == "inconclusive"
    assert case["reason"].startswith("later runs find the first one's")


def test_a_slower_first_call_gives_exit_status_1(run):
    code = """
        import functools, time
        def setup(): return functools.lru_cache(None)(lambda: time.sleep(0.3 if SLOW else 0.03))
    """
    done = run(code, *COARSE)
    assert done.status == 1
    assert "But its first call is" in done.out


def test_a_first_call_pays_for_no_collection_that_the_setup_has_made_due(perfcore, tmp_path):
    code = """
        import gc
        def setup():
            gc.disable()
            kept = [[] for _ in range(100_000)]
            def step():
                assert gc.get_count()[0] < gc.get_threshold()[0] < len(kept)
            return step
    """
    write(tmp_path, {"job.py": textwrap.dedent(code)})
    assert perfcore("check", "job.py").status == 0


def test_different_answers_stand_in_the_closing_sentence(run):
    done = run("def setup(): return lambda: 2.0 if SLOW else 1.0", "--threshold=100%")
    assert "Same means within 100% here. The two sides give different answers." in done.out


LINKED_RULES = """
import pathlib
HERE = pathlib.Path(__file__).parent
RULES = [*(HERE / "rules").glob("*.txt"), *(HERE / "outside").glob("*.txt"), *(HERE / "data").glob("*.txt")]
assert len(RULES) == 3, RULES
assert (HERE / "tool.sh").stat().st_mode & 0o100
def check(): sum(range({}))
"""


@pytest.mark.slow
def test_a_commit_and_the_working_tree_have_the_same_links_modes_and_ignored_data(tmp_path):
    project = tmp_path / "project"
    store = tmp_path / "store"
    files = {"shared/rules/a.txt": "", "../elsewhere/b.txt": "", "app/data/c.txt": "", ".gitignore": "data/"}
    files |= {"app/tool.sh": "", "app/core.py": LINKED_RULES.format(20_000)}
    project.mkdir()
    write(project, files | {"bench.py": "from app.core import check as step"})
    (project / "app/rules").symlink_to("../shared/rules")
    (project / "app/outside").symlink_to("../../elsewhere")
    (project / "app/tool.sh").chmod(0o755)
    commit(project)
    write(project, {".env": "TOKEN=secret", "untracked.bin": "x" * 5_000_000})

    def perfcore(*arguments):
        return run_module("perfcore", arguments, project, {"PERFCORE_HOME": str(store)})

    for size in (30_000, 40_000):
        write(project, {"app/core.py": LINKED_RULES.format(size)})
        done = perfcore(
            "compare", "commit=HEAD", "", "bench.py:step", "--with=current project=.", *COARSE, "--json"
        )
    assert done.json["cases"][0]["ratio"] == pytest.approx(2, rel=0.2)
    copies = [path for path in store.glob("projects/*") if path.is_dir()]
    stored = [path for copy in copies for path in copy.rglob("*") if not path.is_symlink()]
    assert len(copies) == 2
    assert {".env", "untracked.bin"}.isdisjoint(path.name for path in stored)
    assert perfcore("releases", "prune").status == 0
    assert not any(path.exists() for path in copies)


# Each would get a wrong verdict, or do harm, if its two sides met or one of its runs followed another.
AWKWARD = """
import atexit, os, pathlib, socket, time
import lib
def time_awkward(): time.sleep(lib.SECONDS)
def setup():
    if not hasattr(lib, "server"):
        assert pathlib.Path("notes.txt").read_text() == "mine" and os.environ["PYTHONHASHSEED"] == "7"
        pathlib.Path("notes.txt").write_text("lost")
        lib.server = socket.create_server(("127.0.0.1", {port}))
"""


@pytest.fixture
def awkward(tmp_path):
    """A folder with that suite, and the command as it is run there, which may not change the notes."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = write(tmp_path / "work", {"bench.py": AWKWARD.format(port=port), "notes.txt": "mine"})

    def perfcore(*arguments):
        done = run_module("perfcore", [*arguments, *COARSE, "--json"], folder, {"PYTHONHASHSEED": "7"})
        assert contents(folder)["notes.txt"] == b"mine"
        assert "it failed at first" not in done.out
        return done

    return folder, perfcore


@pytest.mark.slow
def test_bisect_explain_and_run_measure_commits_in_plain_runs_where_that_is_needed(awkward):
    folder, perfcore = awkward
    for seconds in (0.01, 0.04):
        write(folder, {"lib.py": f"SECONDS = {seconds}"})
        slow = commit(folder)
    bisected = perfcore("bisect", ".", "HEAD~1", "HEAD", "bench.py", "--with=current")
    assert [step["to"] for step in bisected.json["steps"]] == [slow]
    assert "The code wrote notes.txt." in bisected.err
    perfcore("run", "HEAD~1", "bench.py")
    assert [step["to"] for step in perfcore("run", "HEAD", "bench.py").json["steps"]] == [slow]
    sides = ["commit=HEAD~1", "commit=HEAD", "--with=current project=."]
    (case,) = perfcore("explain", *sides, "bench.py", "--no-trials").json["cases"]
    assert case["verdict"] == "slower"
    assert case["plain"]
    assert "sleep" in str(case["causes"][0])


@pytest.mark.slow
def test_blame_measures_in_plain_runs_where_that_is_needed(awkward, tmp_path):
    _, perfcore = awkward
    index = Index(tmp_path / "index")
    index.add("lib", "1.0", "SECONDS = 0.01")
    index.add("lib", "2.0", "SECONDS = 0.04")
    (case,) = perfcore("blame", "lib==1.0", "lib==2.0", "bench.py", f"--with=index={index.url}").json["cases"]
    assert [each["package"] for each in case["culprits"]] == ["lib"]
    assert case["plain"] is True
