"""From a real `perfcore run` to the lines responsible on the front page."""

import html
import re
import shlex

import pytest

from tests.analyses.history.test_repositories import history_in, run
from tests.made_up_projects import write


@pytest.mark.slow
def test_a_slowdown_at_the_start_of_a_range_reaches_the_front_page_with_its_lines_and_command(tmp_path):
    folder = tmp_path / "project"
    first, slower, document, _ = history_in(folder, {})
    write(folder, {"use it.py": "import lib\ndef step(): return lib.work()\n"})
    with (folder / "pyproject.toml").open("a") as settings:
        settings.write('\n[tool.perfcore]\nscript = "use it.py:step"\n')
    done = run(folder, "perfcore", "run", f"{first}..{document}", "--budget=2", "--json")
    (step,) = done.json["steps"]
    assert step["to"] == slower
    assert step["cause"].startswith("Undoing the change to `work` wins back")
    assert "-    return sum(range(6000))\n+    return sum(range(2000))" in step["patch"]

    page = html.unescape((folder / ".perfcore/html/index.html").read_text())
    assert "<h1>1 benchmark is slower now</h1>" in page
    assert "return sum(range(6000))" in page
    command = shlex.split(re.search(r"<code>(perfcore blame .*)</code>", page)[1])
    assert command[2:5] == [first[:8], slower[:8], "use it.py:step"]
    listed = run(folder, "perfcore", "compare", *command[2:], "--budget=2", "--json")
    assert [case["verdict"] for case in listed.json["cases"]] == ["slower"]
