"""The user's code as it stands: programs, asv suites, two scripts, projects and the next release."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import yaml

from perfcore.sides.terms import side_named
from perfcore.subjects.scripts import script_named
from perfcore.support.errors import PerfcoreError
from tests.made_up_index import Index

ROOT = Path(__file__).parents[2]
COARSE = ["--threshold", "30%"]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def verdicts(done):
    return {case["name"]: case["verdict"] for case in done.json["cases"]}


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("def time_a(): pass\ndef setup(): return int", "suite"),
        ("class A:\n params = [1]\n def time_a(self, n): pass", "suite"),
        ("def setup(): return int\nif __name__ == '__main__': setup()()", "setup"),
        ("from other import *", "module"),
        ("print(1)", "program"),
        ("def main(): pass\nif __name__ == '__main__': main()", "program"),
        ("def setup(rank): return rank\nsetup(0)", "program"),
        ("def setup(): print(1)\nsetup()", "program"),
        ("params = {'dt': 1}\ndef time_step(x, dt): return x\ntime_step(0, 1)", "program"),
        ("from timing import time_it\ntime_it()", "program"),
        ("\ufeff# coding: utf-8\r\ndef setup():\r\n    return int\r\n", "setup"),
    ],
)
def test_a_files_form_is_told_without_running_it(tmp_path, text, form):
    (tmp_path / "a.py").write_bytes(text.encode())
    assert script_named(tmp_path / "a.py").form == form
    assert script_named(f"{tmp_path}/a.py:__main__").form == "program"


@pytest.mark.parametrize(
    ("word", "arguments", "said"),
    [
        ("both.py", [], "both.py:__main__"),
        ("step.py", ["--epochs=2"], "step.py:__main__"),
        (".", [], "holds no asv benchmarks"),
        ("broken.json", [], "not an asv configuration"),
    ],
)
def test_a_form_that_cannot_be_told_gets_the_choices(tmp_path, word, arguments, said):
    write(
        tmp_path,
        {
            "both.py": "def setup(): return int\nsetup()()",
            "step.py": "def setup(): return int",
            "broken.json": "{",
        },
    )
    with pytest.raises(PerfcoreError, match=said):
        script_named(tmp_path / word, arguments)


def test_a_program_runs_as_main_and_its_imports_are_shown_apart(perfcore, tmp_path):
    program = """
        import os, sys, time
        def main():
            import heavy
            assert (sys.argv[1:], os.path.exists("my code")) == (["-b", "two words"], True)
            time.sleep(0.1)
        if __name__ == "__main__":
            main()
        else:
            sys.exit(1)
    """
    heavy = "import os, time\ntime.sleep(0.6 if 'NEW' in os.environ else 0.05)"
    write(tmp_path, {"my code/train.py": program, "my code/heavy.py": heavy})
    done = perfcore("compare", "", "NEW=1", "my code/train.py", *COARSE, "--json", "--", "-b", "two words")
    (case,) = done.json["cases"]
    imports, rest = case["parts"]
    assert done.status == 1
    assert case["verdict"] == "slower"
    assert imports["verdict"] == "slower"
    assert "a verdict will take" in done.err
    assert imports["new_seconds"] >= 0.6
    assert rest["old_seconds"] >= 0.1
    assert rest["verdict"] != "slower"
    # Five pairs settle the whole program, but leave every part an interval of 0.5 to 2.
    assert case["pairs"] >= 6


def test_a_programs_non_zero_exit_is_a_failure_with_its_output(perfcore, tmp_path):
    write(tmp_path, {"a.py": "import os, sys\nif 'NEW' in os.environ: sys.exit('out of data')"})
    done = perfcore("compare", "", "NEW=1", "a.py")
    assert done.status == 2
    assert "new: the program exited with status 1" in done.out
    assert "out of data" in done.out


def test_two_scripts_pair_their_single_cases_whatever_the_names(perfcore, tmp_path):
    write(
        tmp_path,
        {
            "v1/a.py": "def loop(): sum(range(9000))",
            "v2/b.py": "def setup(): return lambda: sum(range(900)) and None",
        },
    )
    done = perfcore("compare", "script=v1/a.py:loop", "script=v2/b.py", *COARSE, "--json")
    assert verdicts(done) == {"a.loop:b": "faster"}


SUITE = {
    "asv.conf.json": '// As asv writes it.\n{"version": 1, "benchmark_dir": "bench", "repo": "."}',
    "bench/__init__.py": "",
    "bench/common.py": "SIZES = [2000, 0]",
    "bench/core.py": """
        import os
        import shapes
        from asv_runner.benchmarks.mark import skip_for_params
        from .common import SIZES
        class Area:
            params = SIZES
            def setup_cache(self):
                open("made", "x").close()
                return 1
            def setup(self, scale, size):
                assert os.path.exists("made")
                self.fresh = True
            @skip_for_params([(0,)])
            def time_area(self, scale, size):
                assert self.fresh
                self.fresh = False
                shapes.area(scale * size)
        def time_edge(): shapes.edge(2000)
    """,
}


def test_a_suite_is_listed_and_checked_by_asvs_rules_on_python_3_7(perfcore, tmp_path, marks):
    write(tmp_path, SUITE | {"shapes.py": "area = edge = int", "bench/late.py": "import absent"})
    hooks = "def teardown(): open(os.environ['MARK'], 'w').close()\ndef time_tidy(): pass"
    hangs = "def time_hang(): time.sleep(60)\ntime_hang.timeout = 1"
    write(
        tmp_path,
        {"bench/slow.py": f"import os, time\n{hooks}\n{hangs}"},
    )
    assert [case["name"] for case in perfcore("list", "bench", "-b", "area", "--json").json["cases"]] == [
        "core.Area.time_area(2000)",
        "core.Area.time_area(0)",
    ]
    done = perfcore("check", "asv.conf.json", "-r", "python=3.7", "--json", MARK=str(marks / "mark"))
    assert {case["name"]: case["reason"] for case in done.json["cases"]} == {
        "late": "ModuleNotFoundError: No module named 'absent'",
        "core.Area.time_area(2000)": None,
        "core.Area.time_area(0)": "the benchmark skips these parameters",
        "core.time_edge": None,
        "slow.time_tidy": None,
        "slow.time_hang": "no answer within 1 s",
    }
    assert done.status == 2
    assert (marks / "mark").exists()


@pytest.mark.slow
def test_the_action_finds_the_slowdown_in_a_compiled_projects_last_commit_and_only_it(tmp_path):
    project = tmp_path / "a library"
    compiled = """
        #include <Python.h>
        static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_native", NULL, -1, NULL};
        PyMODINIT_FUNC PyInit__native(void) { return PyModule_Create(&module); }
    """
    library = "from . import _native\ndef area(n): sum(range(n))\ndef edge(n): sum(range(n))\n"
    build = """
        from setuptools import Extension, setup
        native = Extension("shapes._native", ["native.c"])
        setup(name="shapes", version="1", packages=["shapes"], ext_modules=[native])
    """
    write(project, SUITE | {"setup.py": build, "native.c": compiled, "shapes/__init__.py": library})

    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=project, text=True)

    git("init", "--quiet")
    for text in (library, library.replace("area(n): sum(range(n))", "area(n): sum(range(4 * n))")):
        write(project, {"shapes/__init__.py": text})
        git("add", "--all")
        git("commit", "--quiet", "--message=A commit")

    (tmp_path / "perfcore").symlink_to(sys.prefix)
    steps = yaml.safe_load((ROOT / ".github/actions/compare/action.yml").read_text())["runs"]["steps"]
    (step,) = (each for each in steps if each.get("id") == "compare")
    inputs = {
        "OLD": "project=. commit=HEAD~1",
        "NEW": "project=.",
        "SCRIPT": "asv.conf.json",
        "BENCH": "",
        "THRESHOLD": "30%",
        "BLAME": "true",
    } | {"TITLE": "", "MATRIX": "null", "LEG": "0", "LEGS": "1", "SHARD": "1/1", "STRICT": "false"}
    inputs |= dict.fromkeys(["JUNIT", "BEFORE", "DEFAULT_BRANCH", "LD_LIBRARY_PATH"], "")
    assert inputs.keys() == step["env"].keys()
    runner = {
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_JOB": "speed",
        "GITHUB_OUTPUT": str(tmp_path / "outputs"),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "PERFCORE_HOME": str(tmp_path / "home"),
    }
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", step["run"]],
        cwd=project,
        env=os.environ | inputs | runner,
        capture_output=True,
        text=True,
    )
    assert done.returncode != 2, done.stderr
    rows = [
        line.split(" | ") for line in (tmp_path / "summary").read_text().splitlines() if "| core." in line
    ]
    assert {row[0][2:]: row[-1].split()[0] for row in rows} == {
        "core.Area.time_area(2000)": "slower",
        "core.Area.time_area(0)": "skipped:",
        "core.time_edge": "same",
    }
    assert done.returncode == 1
    assert f"\n{done.stderr}".count("\na library: building") == 2
    assert git("status", "--porcelain", "--ignored") == ""

    again = [sys.executable, "-m", "perfcore", "list", "asv.conf.json", "-r", inputs["OLD"]]
    listed = subprocess.run(again, cwd=project, env=os.environ | runner, capture_output=True, text=True)
    assert "core.time_edge" in listed.stdout
    assert "building" not in listed.stderr


@pytest.mark.slow
def test_latest_and_nightly_are_resolved_afresh_and_recorded(perfcore, tmp_path):
    index = Index(tmp_path / "index")
    for version, length in {"8.0": 2000, "9.0.dev1": 2000, "9.0rc1": 2000}.items():
        index.add("torch", version, f"def work(): sum(range({length}))")
    write(tmp_path, {"use.py": "from torch import work"})
    common = ["use.py:work", "--with", f"index={index.url}", "--json"]
    home = {"PERFCORE_HOME": str(tmp_path / "home")}
    assert perfcore("check", *common, "-r", "torch-nightly", **home).json["cases"][0]["status"] == "ok"
    index.add("torch", "9.0.dev2", "def work(): sum(range(9000))")
    done = perfcore("compare", "torch-latest", "torch-nightly", *common, *COARSE, **home)
    assert [done.json[side]["packages"] for side in ("old", "new")] == [
        {"torch": "8.0"},
        {"torch": "9.0.dev2"},
    ]
    assert done.status == 1
    lacking = perfcore("compare", "torch-latest", "tensorflow-nightly", *common, **home)
    assert lacking.status == 2
    assert "tensorflow-nightly index=URL" in lacking.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_requirements_file_is_read_as_pip_does(tmp_path, encoding):
    (tmp_path / "base.txt").write_text("six\n")
    text = "# tools\r\nnumpy==1.17.0 \\\r\n    --hash=sha256:ab  # pinned\r\n-r base.txt\r\n"
    (tmp_path / "all.txt").write_bytes(text.encode(encoding))
    assert side_named(f"requirements={tmp_path}/all.txt").environment.requirements == ("numpy==1.17.0", "six")


@pytest.mark.slow
def test_the_example_of_variants_is_printed_as_multiples_of_one(perfcore):
    done = perfcore(
        "survey",
        ROOT / "examples/norm_variants.py",
        "-r",
        "baseline",
        "--relative-to",
        "time_numpy",
        "--budget=0.1",
    )
    rows = [line.split() for line in done.out.splitlines() if line.startswith("norm_variants")]
    assert done.status == 0
    assert len(rows) == 3
    assert rows[0][0] == "norm_variants.time_numpy"
    assert rows[0][3] == "1.000"
    assert all(float(row[3]) > 2 for row in rows[1:])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "release"), [("clip_step", "baseline"), ("kalman_program", "latest")])
def test_the_other_examples_run(perfcore, installed, name, release):
    (case,) = perfcore("check", ROOT / f"examples/{name}.py", "-r", installed(release)[0], "--json").json[
        "cases"
    ]
    assert case["name"] == name
    assert case["status"] == "ok"
