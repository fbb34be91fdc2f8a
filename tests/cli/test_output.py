"""What people read: on a real terminal, after an interruption, and when their own code fails."""

import re
import shlex
import signal
import subprocess
import sys
from functools import partial

import pytest

from tests.conftest import on_a_terminal, wait_for
from tests.made_up_index import Index, work

COMMAND = [sys.executable, "-m", "perfcore"]
SLOWER = "import os\ndef step(): sum(range(4000 if 'NEW' in os.environ else 1000))\n"
WAIT = """
import os, pathlib, time
MARKS = pathlib.Path(os.environ["MARKS"])
def wait():
    (MARKS / "waiting").touch()
    time.sleep(600)
def wait_in_the_third_pair():
    with open(MARKS / "builds", "a") as builds:
        print(file=builds)
    if (MARKS / "builds").stat().st_size > 4:
        wait()
"""


def interrupted(folder, marks, *arguments):
    """What the command prints when Ctrl-C comes while the script is in `wait`."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell's background job ignores Ctrl-C, and so would its children.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*COMMAND, *arguments], cwd=folder, text=True, preexec_fn=heeding, **pipes) as run:
        wait_for(lambda: (marks / "waiting").exists() or run.poll() is not None)
        run.send_signal(signal.SIGINT)
        out, err = run.communicate()
    assert run.returncode == 130, err
    assert "Traceback" not in err, err
    return out


def test_a_terminal_gets_a_live_bar_a_coloured_verdict_and_the_next_command(tmp_path):
    (tmp_path / "my step.py").write_text(SLOWER)
    raw = on_a_terminal([*COMMAND, "compare", "current", "NEW=1", "my step.py:step"], 80, tmp_path)
    lines = re.split(r"[\r\n]+", re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", raw).strip())
    assert re.search(r"━.*Timing my step.step .*x so far, up to \w+ left", "\n".join(lines))
    assert "\x1b[1;31mslower" in raw
    assert max(map(len, lines)) <= 80
    assert re.search(
        r"^my step.step is [\d.]+ times slower on the new side\.$", "\n".join(lines), re.MULTILINE
    )
    assert shlex.split(lines[-1]) == ["perfcore", "explain", "current", "NEW=1", "my step.py:step"]


def test_no_color_gives_plain_text_on_a_terminal(tmp_path):
    (tmp_path / "a.py").write_text(SLOWER)
    text = on_a_terminal([*COMMAND, "check", "a.py:step"], 80, tmp_path, NO_COLOR="1")
    assert "1 ok" in text
    assert "\x1b" not in text
    assert text.isascii()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bad.py:step", "def step(): 1 / 0"),
        ("bad.py:step", "1 / 0\ndef step(): pass"),
        ("bad.py", "class Suite:\n  def setup(self): 1 / 0\n  def time_it(self): pass"),
        ("bad.py", "for each in range(2): print(1 / each)"),
    ],
    ids=["function", "import", "suite", "program"],
)
def test_a_traceback_has_the_users_frames_alone(tmp_path, perfcore, name, text):
    (tmp_path / "bad.py").write_text(text)
    (case,) = perfcore("compare", "current", "current", name, "--json").json["cases"]
    assert set(re.findall(r'File "(.*)"', case["traceback"])) == {str(tmp_path / "bad.py")}
    assert case["traceback"].strip().endswith("ZeroDivisionError: division by zero")


def test_an_interrupted_comparison_prints_its_ratio_so_far_without_a_verdict(tmp_path, marks):
    (tmp_path / "a.py").write_text(f"{SLOWER}{WAIT}def setup(): return wait_in_the_third_pair() or step")
    out = interrupted(tmp_path, marks, "compare", "current", "NEW=1", "a.py", "--jobs=1")
    assert re.search(r"^a .* [2-9]\.\d+ .* inconclusive: stopped after [12] pairs?$", out, re.MULTILINE)


@pytest.mark.slow
def test_an_interrupted_explanation_has_printed_its_comparison(tmp_path, marks):
    stopping = "import sys\ndef traced(): wait() if sys.getprofile() else step()"
    (tmp_path / "a.py").write_text(SLOWER + WAIT + stopping)
    out = interrupted(tmp_path, marks, "explain", "current", "NEW=1", "a.py:traced")
    assert re.search(r"^a.traced .* slower$", out, re.MULTILINE)


def test_an_interrupted_bisection_prints_its_ratios_so_far(tmp_path, marks, monkeypatch):
    index = Index(tmp_path / "index")
    index.add("lib", "1.0.0", work(3000))
    index.add("lib", "1.1.0", work(12000))
    setup = "def setup(): return wait_in_the_third_pair() or lib.work"
    (tmp_path / "a.py").write_text(f"import lib\n{WAIT}{setup}")
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path / "home"))
    out = interrupted(
        tmp_path, marks, "bisect", "lib", "1.0", "1.1", "a.py", "--jobs=1", f"--with=index={index.url}"
    )
    assert re.search(r"^a +1.0.0 +1.1.0 +[2-9]\.\d+ .* stopped after [12] pairs?$", out, re.MULTILINE)
    assert "0 steps found, but not everything was measured" in out


def test_a_warning_about_the_whole_run_reaches_json_and_markdown(tmp_path, perfcore):
    (tmp_path / "a.py").write_text("def step(): 1 / 0")
    arguments = ["compare", "", "", "a.py:step", "--threshold=0.5"]
    assert perfcore(*arguments, "--json").json["warnings"][0].startswith("--threshold 0.5 means 50%")
    assert "**Warning:** --threshold 0.5 means 50%" in perfcore(*arguments, "--markdown").out


@pytest.mark.slow
def test_the_installer_is_heard_only_with_verbose(tmp_path, perfcore):
    index = Index(tmp_path / "index")
    index.add("lib", "1.0.0", work(1))
    (tmp_path / "a.py").write_text("from lib import work")
    arguments = ["check", "a.py:work", "-r", f"lib==1.0.0 index={index.url}"]
    quiet = perfcore(*arguments, PERFCORE_HOME=str(tmp_path / "one"))
    loud = perfcore(*arguments, "--verbose", PERFCORE_HOME=str(tmp_path / "another"))
    assert quiet.status == 0
    assert loud.status == 0
    assert "+ lib==1.0.0" not in quiet.text
    assert "+ lib==1.0.0" in loud.err


def test_help_leads_with_your_own_code_and_lists_the_terms(perfcore):
    text = perfcore("--help", COLUMNS="80").out
    assert text.index("your own code") < text.index("perfcore compare numpy") < text.index("Commands:")
    assert all(f"{term}=" in text for term in ("python", "asof", "index", "project", "commit", "threads"))
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(("typed", "offered"), [("co", "compare"), ("compare --bu", "--budget")])
def test_the_shell_completes_commands_and_options(perfcore, typed, offered):
    words = {"COMP_WORDS": f"perfcore {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert perfcore(_PERFCORE_COMPLETE="complete_bash", **words).out.split() == [offered]
