"""An asv project gets the matrix, the build and the variables of its asv.conf.json, in every command."""

import json

import pytest

from perfcore.environments.conda_files import CondaFile
from perfcore.sides.locked import with_project_lock
from perfcore.sides.plain import plain_side
from perfcore.sides.terms import side_named
from tests.made_up_projects import commit, package, write

BENCHMARKS = """
import os, time
import proj

def track_what_it_has():
    import lib
    assert os.environ["ASV"] == "true"
    assert os.environ["ASV_PROJECT"] == "proj"
    assert len(os.environ["ASV_COMMIT"]) == 40
    return float(lib.__version__) + float(os.environ["LEVEL"])
"""
# It stands for a compiler: the package gets a line that only this command and its variable can give it.
GENERATE = """
import os, six
open("proj/__init__.py", "a").write(f"\\nBUILT = {os.environ['SIZE']}")
"""


def configure(folder, **settings):
    configuration = {"version": 1, "project": "proj", "repo": "."} | settings
    return write(folder, {"asv.conf.json": json.dumps(configuration)})


@pytest.mark.parametrize(
    "matrix", [{"req": {"lib": ["1.0", "2.0"], "tool": [], "dep": None}}, {"pip+lib": "1.0", "tool": ""}]
)
def test_a_side_gets_the_first_environment_of_the_matrix_unless_it_says_otherwise(here, resolved, matrix):
    write(package(here, "proj", "mine"), {"benchmarks/b.py": BENCHMARKS})
    configure(here, matrix=matrix | {"env_nobuild": {"LEVEL": ["3"]}})
    side = resolved("project=.", "asv.conf.json")
    assert side.packages() == {"lib": "1.0", "tool": "2.0"}
    assert side.spec.settings.variables == (("LEVEL", "3"),)
    side = resolved("project=. lib==2.0 LEVEL=4", "asv.conf.json")
    assert side.packages()["lib"] == "2.0"
    assert side.spec.settings.variables == (("LEVEL", "4"),)


def test_benchmarks_get_asvs_variables(perfcore, public, tmp_path):
    write(package(tmp_path, "proj", "mine"), {"benchmarks/b.py": BENCHMARKS})
    commit(configure(tmp_path, matrix={"req": {"lib": "1.0"}, "env_nobuild": {"LEVEL": "3"}}))
    sides = ["project=. commit=HEAD", "project=. LEVEL=4"]
    done = perfcore("compare", *sides, "asv.conf.json", "--with", f"index={public.url} python=3.11", "--json")
    assert [(case["old_value"], case["new_value"]) for case in done.json["cases"]] == [
        pytest.approx((4, 5))
    ], done.text


@pytest.mark.slow
def test_each_commit_is_built_by_the_configured_commands(perfcore, tmp_path):
    benchmarks = "import idna, proj\ndef track_size(): return proj.BUILT"
    write(
        package(tmp_path / "src", "proj", "mine"), {"generate.py": GENERATE, "../benchmarks/b.py": benchmarks}
    )
    configure(
        tmp_path,
        repo_subdir="src",
        matrix={"req": {"six": []}, "env": {"SIZE": "10"}},
        build_command=[
            "python generate.py",
            "PIP_NO_INDEX=1 pip wheel --no-deps -w {build_cache_dir} {build_dir}",
        ],
        install_command=["in-dir={env_dir} python -mpip install {wheel_file} idna"],
    )
    commit(tmp_path)
    write(tmp_path, {"src/generate.py": GENERATE.replace("']}", "']} * 2")})
    done = perfcore("compare", "project=. commit=HEAD", "project=.", "asv.conf.json", "--json")
    assert [(case["old_value"], case["new_value"]) for case in done.json["cases"]] == [
        pytest.approx((10, 20))
    ], done.text
    assert "BUILT" not in (tmp_path / "src/proj/__init__.py").read_text()


def test_a_benchmark_is_timed_by_its_own_timer(perfcore, tmp_path):
    code = """
import os
now = 0
def time_step():
    global now
    now += 3 if os.environ.get("SLOW") else 1
time_step.timer = lambda: now
time_step.number = 5
"""
    done = perfcore("compare", "current", "SLOW=1", write(tmp_path, {"b.py": code}) / "b.py", "--json")
    assert [(case["old_value"], case["ratio"]) for case in done.json["cases"]] == [pytest.approx((1, 3))]


def test_a_conda_matrix_gets_a_python_that_both_asv_and_the_project_allow(tmp_path, monkeypatch):
    settings = {"environment_type": "rattler", "pythons": ["3.10", "3.13"], "matrix": {"numpy": []}}
    project = "[project]\nname = 'a'\nrequires-python = '>=3.12'"
    files = {"asv.conf.json": json.dumps(settings), "benchmarks/a.py": "def time_a(): pass"}
    write(tmp_path, files | {"pyproject.toml": project})
    monkeypatch.setattr(CondaFile, "solved", lambda self, python: None)
    side = side_named(f"project={tmp_path}", script=tmp_path / "asv.conf.json")
    assert plain_side(with_project_lock(side)).environment.pythons == ("3.13",)
