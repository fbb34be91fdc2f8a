"""The engine on real processes: shared interpreters, whole programs, memory, and the portable path."""

import subprocess
import sys
import textwrap

import pytest

from perfcore.timing.cores import Cores

COARSE = ["--threshold", "25%"]


@pytest.fixture
def compared(perfcore, tmp_path):
    """The cases of a script, compared with and without the variable NEW."""

    def run(text, *options, **variables):
        path = tmp_path / "bench.py"
        path.write_text("import os, sys, time\nNEW = 'NEW' in os.environ\n" + textwrap.dedent(text))
        done = perfcore("compare", "", "NEW=1", path, *options, "--json", **variables)
        return {case["name"].removeprefix("bench."): case for case in done.json["cases"]}

    return run


def verdicts(cases):
    return {name: case["verdict"] for name, case in cases.items()}


@pytest.mark.slow
def test_work_in_a_child_or_a_thread_and_waiting_are_found_beside_long_computing(compared):
    cases = compared("""
        import subprocess, threading
        def work(n=1): sum(range(int(n * 1_000_000)))
        def time_child(): work(), subprocess.run([sys.executable, "-Sc", f"sum(range({NEW * 3_000_000}))"])
        def time_thread():
            thread = threading.Thread(target=work, args=[1 + 2 * NEW])
            thread.start(), thread.join()
        def time_sleep(): work(), NEW and time.sleep(0.04)
        def busy():
            while NEW: pass
        started = []
        def time_beside_a_thread():
            started or started.append(threading.Thread(target=busy, daemon=True).start())
            for _ in range(5000): pass
    """, *COARSE)  # fmt: skip
    assert set(verdicts(cases).values()) == {"slower"}


@pytest.mark.slow
def test_peak_memory_finds_a_doubling_a_tenth_and_a_childs(compared):
    cases = compared("""
        import subprocess
        def hold(megabytes): return len(b"x" * (megabytes << 20)) and None
        def time_doubled(): hold(200 if NEW else 100)
        def time_tenth(): hold(110 if NEW else 100)
        def time_unchanged(): hold(100)
        def time_child(): subprocess.run([sys.executable, "-Sc", f"b'x' * ({200 if NEW else 100} << 20)"])
    """, "--metric", "memory")  # fmt: skip
    assert verdicts(cases) == dict.fromkeys(cases, "slower") | {"time_unchanged": "same"}
    doubled = cases["time_doubled"]
    assert doubled["metric"] == "memory"
    assert doubled["unit"] == "bytes"
    assert doubled["old_seconds"] is None
    assert doubled["new_value"] - doubled["old_value"] == pytest.approx(100 << 20, rel=0.05)
    assert doubled["parts"][1]["ratio"] == pytest.approx(2, rel=0.05)


def test_a_whole_programs_memory_is_called_larger(perfcore, tmp_path):
    (tmp_path / "hold.py").write_text("import os\nprint(len(b'x' * (int(os.environ['SIZE']) << 20)))")
    done = perfcore("compare", "SIZE=50", "SIZE=110", "hold.py", "--metric", "memory")
    assert done.status == 1
    assert "times larger on the new side" in done.out
    assert " MB " in done.out


def test_a_leak_is_warned_of_in_a_comparison_of_time(compared):
    cases = compared("""
        kept = []
        def time_leak(): kept[:] = [*(kept if NEW else []), b"x" * 100_000 * (sum(range(50_000)) > 0)]
    """, "--budget", "4", "--threshold", "300%")  # fmt: skip
    assert "on the new side its memory grows by about" in cases["time_leak"]["warnings"][0]


@pytest.mark.slow
def test_a_program_that_cannot_run_beside_itself_is_run_alone(compared, tmp_path_factory):
    cases = compared(f"""
        import fcntl
        lock = open("{tmp_path_factory.mktemp("outside")}/lock", "w")
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        sum(range(15_000_000 if NEW else 1_000_000))
    """, *COARSE, "--budget", "30")  # fmt: skip
    assert verdicts(cases) == {"bench": "slower"}


@pytest.mark.slow
def test_the_portable_path_measures_time_and_memory_and_reports_a_crash(compared):
    script = """
        def time_slower(): b"x" * (60_000_000 if NEW else 10_000_000)
        def time_crash(): NEW and os._exit(3)
        def time_unpinned(): assert not NEW and len(os.sched_getaffinity(0)) == int(os.environ["CORES"])
    """
    variables = {"PERFCORE_PORTABLE": "1", "CORES": str(len(Cores().available()))}
    cases = compared(script, *COARSE, "--budget", "15", **variables)
    assert cases["time_slower"]["verdict"] == "slower"
    assert cases["time_unpinned"]["side"] == "new"
    assert "exited with status 3" in cases["time_crash"]["reason"]
    assert verdicts(compared(script, "-b", "slower", "--metric=memory", **variables)) == {
        "time_slower": "slower"
    }


@pytest.fixture
def two_projects(perfcore, tmp_path, marks):
    """Compares two folders of a module `own`, beside an installed `library` that notes each import of it."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")

    def run(library, old, new):
        noting = f"import os\nprint(os.getpid(), file=open({str(marks / 'imports')!r}, 'a'), flush=True)\n"
        (packages / "library.py").write_text(noting + library)
        for name, text in {"old": old, "new": new}.items():
            (tmp_path / name).mkdir()
            (tmp_path / name / "own.py").write_text(text)
        (tmp_path / "bench.py").write_text("import own\ndef step(): own.step()")
        sides = [f"./env project={name}" for name in ("old", "new")]
        (case,) = perfcore("compare", *sides, "bench.py:step", *COARSE, "--jobs=1", "--json").json["cases"]
        return case, len((marks / "imports").read_text().split())

    return run


def test_two_commits_share_the_import_of_a_library(two_projects):
    step = "import library\ndef step(): sum(range({}))"
    case, imports = two_projects("", step.format(3000), step.format(9000))
    # The first pair's interpreters are those that listed the cases. One more import finds the reach.
    assert case["verdict"] == "slower"
    assert imports <= 2 + case["pairs"]


@pytest.mark.parametrize(
    ("library", "own"),
    [
        ("N = int(os.environ['N'])", "import os\nos.environ['N'] = '{}'\nimport library"),
        ("try: from own import N\nexcept ImportError: N = 3000", "N = {}\nimport library"),
    ],
    ids=["a variable set before the import", "a library that imports the project"],
)
def test_an_import_that_a_side_affects_is_not_shared(two_projects, library, own):
    own += "\ndef step(): sum(range(library.N))"
    case, imports = two_projects(library, own.format(3000), own.format(9000))
    assert case["verdict"] == "slower"
    assert case["ratio"] > 2
    assert imports >= 2 * case["pairs"]


def test_a_checkout_beside_the_script_that_hides_both_installed_releases_is_refused(perfcore, tmp_path):
    for version in "12":
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / version], check=True)
        (packages,) = tmp_path.glob(f"{version}/lib/*/site-packages")
        (packages / f"the_lib-{version}.dist-info").mkdir()
        (packages / f"the_lib-{version}.dist-info/RECORD").write_text("lib.py,,")
        (packages / f"the_lib-{version}.dist-info/METADATA").write_text(f"Name: the-lib\nVersion: {version}")
        (packages / "lib.py").write_text(f"def step(): sum(range({version}000))")
    (tmp_path / "lib.py").write_text("def step(): pass")
    (tmp_path / "bench.py").write_text("from lib import step")
    done = perfcore("compare", "./1", "./2", "bench.py:step", "--json")
    assert done.status == 2
    assert "lib.py in place of the installed the_lib-1 and the_lib-2" in done.json["cases"][0]["reason"]


def test_a_command_that_finds_its_cores_taken_says_by_whom_and_shares(capsys, monkeypatch):
    monkeypatch.setattr("perfcore.timing.cores._PATIENCE_SECONDS", 0.05)
    # A core that no machine has, so that no other test holds it.
    with Cores().claim(1, among=[9999]), Cores().claim(1, among=[9999]) as second:
        assert second.cores == [9999]
    assert "Sharing a core with `" in capsys.readouterr().err
