"""The search for switches: which are tried, in which order, and that a winner must keep the answer."""

import subprocess
import sysconfig
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.analyses.explain.answers import same_output
from perfcore.analyses.explain.sources import SourceFiles
from perfcore.analyses.explain.switches import SwitchSearch
from perfcore.analyses.explain.switches.candidates import candidates, grouped
from perfcore.analyses.explain.switches.consulted import ConsultedSwitch
from perfcore.analyses.explain.switches.safety import may_flip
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
    "name",
    [
        *("TF_DUMP_GRAPH_PREFIX", "XDG_CACHE_HOME", "TMPDIR", "LIB_LOG_LEVEL", "GFORTRAN_STDOUT_UNIT"),
        *("NATIVE_CACHE", "HTTPS_PROXY", "HF_HUB_OFFLINE", "LIB_SSL_VERIFY", "LIB_API_KEY", "LIB_UNSAFE"),
        *("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "LD_PRELOAD"),
    ],
)
def test_a_name_that_speaks_of_files_the_network_or_security_is_left_alone(name):
    assert not may_flip(ConsultedSwitch(name, is_read_natively=True), SourceFiles())


@pytest.mark.parametrize(
    ("code", "allowed"),
    [
        ("ON = get('X')\ndef run(): return quick() if ON else slow()\ndef load(): open('f')", True),
        ("ON = get('X')\ndef run():\n    if ON: open('f', 'w')", False),
        ("ON = get('X')\ndef run():\n    if ON: keep()\ndef keep(): shutil.copy('a', 'b')", False),
        ("def is_on(): return get('X')\ndef run():\n    if not is_on(): return\n    socket.socket()", False),
        ("ON = get('X')\nfetch(verify=ON)", False),
        ("no Python at all", False),
    ],
)
def test_a_harmless_name_is_judged_by_the_code_that_it_steers(tmp_path, code, allowed):
    (path := tmp_path / "lib.py").write_text(code)
    assert may_flip(ConsultedSwitch("LIB_USE_CACHE", places=((str(path), 1),)), SourceFiles()) == allowed


@pytest.mark.parametrize(
    ("tried", "answer"),
    [("a notice\n0.1 seconds, sum 7.5\nrun 3", "same"), ("2.0 seconds, sum 7.4\nrun 3", "different")],
)
def test_a_programs_answer_is_what_it_prints_every_time_apart_from_its_clock(tried, answer):
    assert same_output(["2.1 seconds, sum 7.5\nrun 1", "2.3 seconds, sum 7.5\nrun 2"], tried) == answer
    assert same_output(["run 1", "run 2"], tried) == "unchecked"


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
