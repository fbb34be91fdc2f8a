"""What --report writes, and where it refuses to."""

import re

import pytest

from tests.made_up_projects import commit, write

QUICK = ["--budget=1", "--threshold=30%", "--no-trials"]
LIBRARY = 'LENGTH = {}\n\n\n\ndef work():\n    """A sum."""\n    return {}(range(LENGTH))\n'


@pytest.mark.parametrize("name", ["use.py", "helper.py", "old.txt", "data.csv"])
def test_a_report_never_replaces_code_or_an_input(perfcore, tmp_path, name):
    write(tmp_path, {"use.py": "print(1)", "helper.py": "", "old.txt": "six", "data.csv": "1"})
    before = (tmp_path / name).read_text()
    done = perfcore("explain", "requirements=old.txt", "", "use.py", "--report", name, "--", "data.csv")
    assert done.status == 2
    assert "would be lost" in done.err
    assert (tmp_path / name).read_text() == before


def test_a_report_on_a_failure_says_so(perfcore, tmp_path):
    write(tmp_path, {"use.py": "def step(): 1 / 0"})
    assert perfcore("explain", "", "NEW=1", "use.py:step", *QUICK, "--report=r.md").status == 2
    assert (tmp_path / "r.md").read_text().startswith("# The script could not be measured\n")


@pytest.mark.slow
def test_a_report_on_a_project_has_both_commits_and_the_lines_own_numbers(perfcore, tmp_path):
    use = {"use.py": "import own\ndef step(): own.work()"}
    old = commit(write(tmp_path, use | {"own.py": LIBRARY.format(500, "sum")}))
    new = commit(write(tmp_path, {"own.py": LIBRARY.format(5000, "max")}))
    sides = "current project=. commit=HEAD~1", "current project=."
    assert perfcore("explain", *sides, "use.py:step", *QUICK, "--report=r.md").status == 0
    report = (tmp_path / "r.md").read_text()
    assert f"perfcore explain commit={old} commit={new} " in report
    assert re.findall(r"(?m)^@@ -(\d+),", report) == ["1", "5"]
