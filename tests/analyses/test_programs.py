"""Programs and the small forms on real processes. Planted slowdowns are sleeps, and large."""

import json
import os
import shlex
import subprocess
import sys
from functools import partial
from itertools import chain

import pytest

from tests.analyses.test_own_code import write
from tests.made_up_projects import commit

COARSE = ["--threshold", "100%", "--json"]
SLOW = "import os, time\ndef wait(): time.sleep(0.04 if 'NEW' in os.environ else 0.004)\n"


def reasons(done):
    return {case["name"]: case["reason"] for case in done.json["cases"]}


def test_one_run_serves_a_program_and_its_stretches_and_gets_the_input_and_the_arguments(tmp_path, marks):
    program = """\
        import os, sys, time
        from . import helper
        assert (sys.stdin.read(), open(sys.argv[1]).read()) == ("piped", "data")
        print(file=open(os.environ["MARKS"] + "/runs", "a"))
        time.sleep(0.1)
        start = time.time()
        helper.wait()
        print(time.time() - start)
        if not start:
            print(time.time() - start)
    """
    files = {"my_code/__init__.py": "", "my_code/helper.py": SLOW, "my_code/train.py": program}
    write(tmp_path, files | {"data.txt": "data"})
    command = [sys.executable, "-m", "perfcore", "compare", "", "NEW=1", "my_code/train.py", *COARSE]
    done = subprocess.run([*command, "--", "data.txt"], cwd=tmp_path, input=b"piped", capture_output=True)
    whole, stretch, unreached = json.loads(done.stdout)["cases"]
    assert [(case["name"], case["verdict"]) for case in (whole, stretch, unreached)] == [
        ("train", "same"),
        ("train.py:6-8", "slower"),
        ("train.py:6-10", "skipped"),
    ]
    assert done.returncode == 1
    assert stretch["new_seconds"] >= 0.03
    assert stretch["old_seconds"] < 0.1
    # Besides the counted pairs there are two first ones, and one that was under way at the end.
    assert len((marks / "runs").read_text()) <= 2 * (max(whole["pairs"], stretch["pairs"]) + 4)


@pytest.mark.slow
def test_a_stretch_is_explained_without_the_rest_of_its_program_on_python_3_7(perfcore, tmp_path):
    program = """\
        import time
        def before(): time.sleep(0.2)
        def within(): time.sleep(0.05)
        before()
        start = time.time()
        within()
        print(f"{time.time() - start}")
    """
    write(tmp_path, {"a.py": program})
    (case,) = perfcore("explain", "python=3.7", "a.py", "-b", "a.py:5-7$", "--no-trials", "--json").json[
        "cases"
    ]
    assert "within" in case["causes"][0]["where"]
    assert "before" not in str(case["causes"])


def test_a_statement_is_compared_and_the_suggested_command_repeats_its_options(perfcore, tmp_path):
    write(tmp_path, {"slow.py": SLOW})
    options = ["--stmt", "wait()", "--setup", "import slow", "--setup", "wait = slow.wait"]
    done = perfcore("compare", "", "NEW=1", *options, "--threshold=100%")
    suggested = shlex.split(done.out.splitlines()[-1])
    assert done.status == 1
    assert suggested[:10] == ["perfcore", "explain", "", "NEW=1", *options]


def test_a_module_and_a_command_get_the_sides_project_and_its_python(perfcore, tmp_path):
    tells = "import lib, sys\nsys.exit(lib.where != 'side' or sys.argv[1:] != ['-x'])"
    write(tmp_path, {"lib.py": "where = 'working tree'", "other/lib.py": "where = 'side'", "tells.py": tells})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    scripts = {
        "-m tells": None,
        """--command 'python tells.py -x && test "$VIRTUAL_ENV" = "$PWD/venv"'""": None,
        "--command 'python -c 1/0 | cat'": "the program has a part that ended with ZeroDivisionError",
        "--command 'false; true'": "the program exited with status 1",
        "--command 'true && pytest'": "the side has no `pytest`",
        "--command 'PYTHONPATH=. python tells.py'": "setting PYTHONPATH would drop the side's project",
        "--command 'uv run a.py'": "`uv run` would choose an environment",
    }
    module, *commands = (["-r", shlex.quote(f"script={script}")] for script in scripts)
    check = partial(perfcore, "check", "--with", "./venv project=other", "--json")
    variables = {"PERFCORE_HOME": str(tmp_path / "home"), "PATH": f"{sys.prefix}/bin:{os.environ['PATH']}"}
    found = reasons(check(*module, "--", "-x", **variables)) | reasons(check(*chain(*commands), **variables))
    for reason, said in zip(found.values(), scripts.values(), strict=True):
        assert reason.startswith(said) if said else reason is None, reason


@pytest.mark.slow
def test_a_command_is_explained_by_its_interpreter_and_its_other_processes(perfcore, tmp_path):
    write(tmp_path, {"a.py": "import time\ndef within(): time.sleep(0.2)\nwithin()"})
    (case,) = perfcore("explain", "--command", "sleep 0.2; python a.py", "--no-trials", "--json").json[
        "cases"
    ]
    found = {cause["kind"]: cause["where"] for cause in case["causes"]}
    assert "within" in found["native"]
    assert "processes" in found


def test_each_process_of_a_step_reads_the_input_on_from_its_import(tmp_path):
    text = "import os\nassert os.read(0, 1) == b'a'\ndef setup():\n assert input() == 'b'\n return int"
    write(tmp_path, {"a.py": text})
    command = [sys.executable, "-m", "perfcore", "compare", "", "NEW=1", "a.py", "--first-call", "--budget=1"]
    done = subprocess.run([*command, "--json"], cwd=tmp_path, input=b"ab", capture_output=True)
    (case,) = json.loads(done.stdout)["cases"]
    assert case["verdict"] != "failed", case["reason"]
    assert case["pairs"] > 0


def test_a_coroutine_is_awaited_as_a_function_and_from_a_setup_that_is_one(perfcore, tmp_path):
    text = (
        "import asyncio\nasync def step():\n await asyncio.sleep(0)\n 1 / 0\nasync def setup(): return step"
    )
    write(tmp_path, {"a.py": text})
    done = perfcore("check", "-r", "script=a.py:step", "-r", "script=a.py", "--json")
    assert reasons(done) == dict.fromkeys(["a.step", "a"], "ZeroDivisionError: division by zero")


@pytest.mark.slow
def test_the_working_tree_never_stands_in_for_both_commits_without_a_word(perfcore, tmp_path):
    adds_the_root = "import os, sys\nsys.path.insert(0, os.path.dirname(os.getcwd()))\nfrom core import step"
    write(tmp_path, {"tools/adds.py": adds_the_root, "tools/beside.py": "from near import step"})
    for seconds in (0.001, 0.01):
        write(
            tmp_path,
            dict.fromkeys(["core.py", "tools/near.py"], f"import time\ndef step(): time.sleep({seconds})"),
        )
        commit(tmp_path)
    sides = ["current project=. commit=HEAD~1", "current project=."]
    added, itself, beside = (
        perfcore("compare", *sides, f"{file}:step", *COARSE).json["cases"][0]
        for file in ("tools/adds.py", "core.py", "tools/beside.py")
    )
    assert added["verdict"] == "slower"
    assert added["warnings"] == []
    assert "both sides ran core.py from the working tree" in itself["reason"]
    assert "both sides ran tools/near.py from the working tree" in beside["reason"]
    (command,) = perfcore("compare", *sides, "--command", "python core.py", *COARSE).json["cases"]
    assert "both sides ran core.py from the working tree" in command["reason"]


@pytest.mark.parametrize(
    ("program", "edited"),
    [("train.py", "train.py"), ("tools/run.py", "tools/model.py")],
    ids=["itself", "beside it"],
)
def test_each_commit_runs_its_own_version_of_an_edited_program(perfcore, tmp_path, program, edited):
    write(tmp_path, {program: "import model\nprint('done')"})
    write(tmp_path, {edited: "import time\ntime.sleep(0.02)"})
    commit(tmp_path)
    write(tmp_path, {edited: "import time\ntime.sleep(0.2)"})
    done = perfcore("compare", program, "--with", "current", *COARSE)
    (case,) = done.json["cases"]
    assert case["verdict"] == "slower"
    assert case["new_seconds"] - case["old_seconds"] == pytest.approx(0.18, abs=0.08)


def test_an_edited_program_that_is_named_like_a_benchmark_is_the_same_on_both_sides(perfcore, tmp_path):
    write(tmp_path, {"bench.py": "import time\ntime.sleep(0.02)"})
    commit(tmp_path)
    write(tmp_path, {"bench.py": "import time\ntime.sleep(0.2)"})
    done = perfcore("compare", "bench.py", "--with", "current", "--threshold=50%")
    assert done.status == 0
    assert "the edits in bench.py are not compared" in done.out


@pytest.mark.slow
def test_work_that_did_not_happen_is_warned_of_or_refused(perfcore, tmp_path):
    def said(*script):
        (case,) = perfcore("compare", "", "NEW=1", *script, *COARSE, "--budget=10").json["cases"]
        return " ".join([case["reason"] or "", *case["warnings"]])

    caught = "import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()"
    write(tmp_path, {"caught.py": caught})
    assert "its work may be missing: ZeroDivisionError" in said("caught.py:__main__")
    assert "its work may be missing: cat: absent" in said("--command", "cat absent | wc")
    assert "lazy result (a map" in said("--stmt", "found = map(abs, [1])")
    assert "only names a function" in said("--stmt", "len")
