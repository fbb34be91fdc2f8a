"""Telling asv suites and pytest tests from programs, and choosing among their cases."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.subjects.scripts import looks_like_script, script_named
from perfcore.subjects.selection import select_names
from tests.analyses.test_own_code import write

GUARD = "\nif __name__ == '__main__': "


@pytest.mark.parametrize(
    ("file", "text", "form"),
    [
        ("test_a.py", "DATA = open(__file__)\ndef test_a(): pass", "pytest_suite"),
        ("speed.py", "def test_a(): pass", "pytest_suite"),
        ("speed.py", "def bench_a(benchmark): benchmark(int)", "pytest_suite"),
        (
            "a.py",
            "import unittest\nclass A(unittest.TestCase):\n def test_a(self): pass"
            + GUARD
            + "unittest.main()",
            "pytest_suite",
        ),
        (
            "test_a.py",
            "class TestBase:\n def test_a(self): pass\nclass TestB(TestBase): n = 1",
            "pytest_suite",
        ),
        ("test_a.py", "def test_a(): pass" + GUARD + "[f() for f in [test_a]]", "program"),
        (
            "test_a.py",
            "import pytest\n@pytest.fixture\ndef time_zone(): pass\ndef test_a(time_zone): pass",
            "pytest_suite",
        ),
        ("test_a.py", "def time_now(): pass\ndef test_a(): time_now()", "pytest_suite"),
        ("test_a.py", "\ufeffasync def test_a():\r\n    pass\r\n", "pytest_suite"),
        ("test_speed.py", "print(sum(range(9)))", "program"),
        ("train.py", "def test(model): pass\ndef main(): test(1)" + GUARD + "main()", "program"),
        ("train.py", "def test_unused(): pass\nprint(1)", "program"),
        ("a.py", "def time_a(): pass\ndef test_a(): pass", "suite"),
        ("a.py", "def setup(): return int\ndef test_a(): pass", "setup"),
        ("a.py", "K = int('3')\nasync def time_a(): pass", "suite"),
        ("a.py", "K = int('3')\ndef timeraw_a(): return 'pass'", "suite"),
        ("a.py", "K = int('3')\ndef track_a(): return 1\ntrack_a.unit = 'calls'", "suite"),
        ("a.py", "K = int('3')\nclass A:\n def peakmem_a(self): pass", "suite"),
        ("a.py", "def mem_usage(): return 1\ndef main(): mem_usage()\nmain()", "program"),
        ("a.py", "def track_unused(): return 1\nprint(2)", "program"),
        ("a.py", "class Meter:\n def mem_used(self): pass\nx = Meter().mem_used()", "program"),
        ("a.py", "def track_loss(): return 1\ndef setup(): return int", "setup"),
    ],
)
def test_a_suite_is_told_from_a_program_without_running_it(tmp_path, file, text, form):
    (tmp_path / file).write_bytes(text.encode())
    assert script_named(tmp_path / file).form == form
    assert script_named(f"{tmp_path / file}:__main__").form == "program"
    assert script_named(f"{tmp_path / file}::").spec.arguments[-1] == ""


@pytest.mark.parametrize(
    ("files", "form"),
    [
        ({"deep/test_a.py": "def time_now(): pass", ".venv/b.py": "def time_b(): pass"}, "pytest_suite"),
        (
            {"a_test.py": "", "conftest.py": "def time_zone(): pass", "tools.py": "def time_it(f): pass"},
            "pytest_suite",
        ),
        ({"test_a.py": "", "b.py": "def time_b(): pass"}, "suite"),
        ({"test_a.py": "", "asv.conf.json": "{}", "benchmarks/b.py": "def time_b(): pass"}, "suite"),
        ({"b.py": "def peakmem_b(): pass"}, "suite"),
    ],
)
def test_a_folder_is_asvs_if_it_has_benchmarks_and_otherwise_pytests(tmp_path, files, form):
    write(tmp_path, files)
    assert script_named(tmp_path).form == form


@pytest.fixture(scope="module")
def test_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("mes données") / "test_a.py"
    path.touch()
    return path


@given(parameters=st.text(st.characters(min_codepoint=32, max_codepoint=0x2FF), max_size=300))
def test_a_node_id_reaches_pytest_as_it_was_written(test_file, parameters):
    node = f"::TestA::test_b[{parameters}]"
    spec = script_named(f"{test_file}{node}").spec
    assert spec.form == "pytest_suite"
    assert spec.path == str(test_file)
    assert spec.arguments[-1] == node
    assert looks_like_script(f"{test_file}{node}")


@pytest.mark.parametrize("name", ["test_a[100]", "test_a[b-a]", "time_a(2, 'x')", "test_a[(]"])
def test_a_cases_name_selects_it_although_it_is_no_pattern_for_itself(name):
    assert select_names([name], ["test_a[2]", name]) == [name]


def test_a_conftest_is_told_that_this_is_a_run_of_benchmarks(perfcore, tmp_path):
    conftest = """
import pytest
def pytest_collection_modifyitems(config, items):
    asked = config.getoption("--codspeed") and config.option.benchmark_only
    if not asked or config.getoption("benchmark_skip") or config.getoption("benchmark_json"):
        items[0].add_marker(pytest.mark.skip)
"""
    (tmp_path / "conftest.py").write_text(conftest)
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --benchmark-skip --benchmark-json out.json")
    (tmp_path / "test_it.py").write_text("def test_sum(benchmark): benchmark(sum, range(9))")
    assert [case["status"] for case in perfcore("check", "test_it.py", "--json").json["cases"]] == ["ok"]
