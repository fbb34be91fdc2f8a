"""The search for switches: which are tried, in which order, and that a winner must keep the answer."""

import socket
import subprocess
import sys
import sysconfig
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.analyses.explain.answers import same_output
from perfcore.analyses.explain.switches import SwitchSearch
from perfcore.analyses.explain.switches.candidates import candidates, grouped
from perfcore.analyses.explain.switches.consulted import ConsultedSwitch
from tests.conftest import run_command
from tests.made_up_projects import write
from tools.planted_packages import MadeUp, environment


def switches(**defaults):
    return {name: ConsultedSwitch(name, default=default) for name, default in defaults.items()}


def test_a_changed_default_comes_first_then_what_is_new_and_a_number_goes_back_to_what_it_was():
    old = switches(SAME="true", FLIPPED="0", CHUNK="100", NAME="text")
    new = switches(SAME="true", FLIPPED="1", CHUNK="1", FRESH=None, NAME="text", NEW_DEBUG="0", USE_GPU="1")
    groups = [[each.assignment for each in group] for group in grouped(list(candidates(new, old, "cpu")))]
    assert groups == [
        [("FLIPPED", "0"), ("CHUNK", "100")],
        [("FRESH", "0")],
        [("FRESH", "1")],
        [("SAME", "false")],
    ]


@given(st.integers(0, 99), st.sets(st.integers(0, 99), max_size=2), st.sets(st.integers(0, 99), max_size=2))
def test_a_winner_among_a_hundred_is_found_beside_switches_that_fail_or_harm(winner, failing, harmful):
    every = switches(**{f"S{number:02}": "0" for number in range(100)})
    screened = []

    def ratio(group):
        numbers = {int(each.switch.name[1:]) for each in group}
        screened.append(numbers)
        bad = numbers - {winner}
        return None if bad & failing else 0.5 ** (winner in numbers) * 4 ** len(bad & harmful)

    search = SwitchSearch(
        grouped(list(candidates(every, None, "cpu"))), lambda groups: list(map(ratio, groups)), 0.9
    )
    assert [each.switch.name for each in search.winners()] == [f"S{winner:02}"]
    assert len(screened) <= 7 + 8 * len({winner} | failing | harmful)


@pytest.mark.parametrize(
    ("tried", "answer"),
    [("a notice\n0.1 seconds, sum 7.5\nrun 3", "same"), ("2.0 seconds, sum 7.4\nrun 3", "different")],
)
def test_a_programs_answer_is_what_it_prints_every_time_apart_from_its_clock(tried, answer):
    assert same_output(["2.1 seconds, sum 7.5\nrun 1", "2.3 seconds, sum 7.5\nrun 2"], tried) == answer
    assert same_output(["run 1", "run 2"], tried) == "unchecked"
    assert same_output(["a notice", "a notice"], "a notice") == "unchecked"


LIBRARY = """
    import ctypes, os
    native = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "native.so"))
    ROUGH = {length} > 300 and os.environ.get("LIB_ROUGH", "0") == "1"
    if os.getenv("LIB_EXTRA"):
        open({mark!r}, "w").close()
    def work():
        total = 0
        for number in range(300 if ROUGH or native.is_quick() else {length}):
            total += number & 3
        return 3.0 if ROUGH else 3.14
"""
NATIVE = '#include <stdlib.h>\nint is_quick(void) { char *v = getenv("LIB_OLD_LOOP"); return v && *v == 49; }'


@pytest.mark.slow
def test_a_switch_that_native_code_reads_is_found_and_one_that_changes_the_answer_is_not_offered(
    perfcore, tmp_path, marks
):
    mark = marks / "touched"
    (tmp_path / "native.c").write_text(NATIVE)
    for version, length in (("1.0", 300), ("2.0", 6000)):
        code = textwrap.dedent(LIBRARY).format(mark=str(mark), length=length)
        site = environment(tmp_path / version, {"lib": MadeUp(version, code)}) / "lib"
        library = site / f"python{sysconfig.get_python_version()}/site-packages/lib/native.so"
        subprocess.run(
            ["c++", "-x", "c", "-shared", "-fPIC", "-o", library, tmp_path / "native.c"], check=True
        )
    words = ["./1.0", "./2.0", "use.py:step", "--threshold=30%", "--budget=1", "--switches=found", "--json"]
    (tmp_path / "use.py").write_text("import lib\ndef step(): return lib.work()")
    (case,) = perfcore("explain", *words).json["cases"]
    assert [(each["change"], each["answer"]) for each in case["remedies"]] == [("LIB_OLD_LOOP=1", "same")]
    assert any(note.startswith("LIB_ROUGH=1") and "changes its answer" in note for note in case["notes"])
    assert not mark.exists()


CONFINED = """
import os, socket, sys
from perfcore.worker.isolation.confinement import confine
try:
    confine()
except OSError:
    sys.exit(77)
attempts = {
    "connect": lambda: socket.create_connection(("127.0.0.1", int(sys.argv[1]))),
    "write": lambda: open("real", "a"),
    "truncate": lambda: os.truncate("real", 0),
    "remove": lambda: os.remove("real"),
    "scratch": lambda: open("scratch/own", "w"),
}
for name, attempt in attempts.items():
    try:
        attempt()
        print(name)
    except PermissionError:
        pass
"""


def test_a_confined_process_reaches_no_server_and_changes_no_real_file(tmp_path):
    write(tmp_path, {"real": "kept", "scratch/side/file": ""})
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [sys.executable, "-c", CONFINED, str(server.getsockname()[1])]
        done = run_command(command, tmp_path, {"PERFCORE_SCRATCH": str(tmp_path / "scratch/side")})
    if done.status == 77:
        pytest.skip("this system cannot confine a process")
    assert done.out.split() == ["scratch"]
    assert (tmp_path / "real").read_text() == "kept"


@pytest.mark.slow
def test_where_a_side_cannot_be_confined_only_switches_all_searches(perfcore, tmp_path):
    code = "import os\nLENGTH = 300 if os.getenv('LIB_QUICK') == '1' else 6000\n"
    code += "def work(): return max(range(LENGTH)) > 0"
    environment(tmp_path / "side", {"lib": MadeUp("1", code)})
    write(tmp_path, {"use.py": "import lib\ndef step(): return lib.work()"})
    words = ["explain", "./side", "use.py:step", "--threshold=30%", "--budget=1", "--json"]
    (case,) = perfcore(*words, PERFCORE_PORTABLE="1").json["cases"]
    assert case["remedies"] == []
    assert "--switches all" in " ".join(case["notes"])
    (case,) = perfcore(*words, "--switches=all", PERFCORE_PORTABLE="1").json["cases"]
    assert [each["change"] for each in case["remedies"]] == ["LIB_QUICK=1"]


@pytest.mark.slow
def test_one_side_is_advised_on_garbage_collection(perfcore, tmp_path):
    write(tmp_path, {"use.py": "def step(): return len([[] for _ in range(200_000)])"})
    done = perfcore("explain", "current", "use.py:step", "--switches=known", "--threshold=10%", "--json")
    remedy = done.json["cases"][0]["remedies"][0]
    assert remedy["change"].startswith("gc.set_threshold(")
    assert remedy["answer"] == "same"
