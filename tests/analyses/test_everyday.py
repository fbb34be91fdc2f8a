"""`perfcore compare` in a repository: the sides and the suite that it chooses, and what it then reports."""

import shlex
from xml.etree import ElementTree

import pytest

from perfcore.analyses.compare.growth import sentences_on_growth
from perfcore.analyses.everyday import completed, sides_and_script
from perfcore.analyses.question import Question
from perfcore.environments.git import git_text
from perfcore.environments.snapshots import previous_edit, snapshot_of
from perfcore.results.cases import CaseResult
from perfcore.stats.estimates import Estimate
from perfcore.support.errors import PerfcoreError
from tests.conftest import contents
from tests.made_up_projects import BACKEND, BUILD_SYSTEM, commit, git, pyproject, write

LIBRARY = "def used(): sum(range(2000))\ndef other(): sum(range(3000))\n"
SUITE = "import lib\ndef time_used(): lib.used()\ndef time_other(): lib.other()\n"
SLOWER = {"lib/__init__.py": LIBRARY.replace("2000", "20000")}
QUICK = ["--with", "current", "--threshold", "30%"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"):
        monkeypatch.delenv(name, raising=False)
    suite = {"asv.conf.json": '{"version": 1}', "benchmarks/__init__.py": "", "benchmarks/bench.py": SUITE}
    commit(write(tmp_path, {"lib/__init__.py": LIBRARY} | suite))
    return tmp_path


def chosen(*words):
    """The commit of each side, and the script."""
    question, _ = completed(Question(*sides_and_script(words)))
    return *(side.project.commit for side in question.each_side()), question.script


def test_the_base_is_where_the_branch_left_the_default_one_or_else_head_or_its_parent(project):
    first = git(project, "rev-parse", "HEAD")
    second = commit(project)
    assert chosen() == (first, None, "asv.conf.json")
    write(project, SLOWER)
    assert chosen()[0] == second
    git(project, "checkout", "--quiet", "-b", "feature")
    assert chosen()[0] == second
    own = commit(project)
    git(project, "checkout", "--quiet", "main")
    later = commit(project)
    git(project, "checkout", "--quiet", "feature")
    assert chosen()[:2] == chosen("main...")[:2] == (second, None)
    assert chosen("main")[:2] == chosen("main", ".")[:2] == (later, None)
    assert chosen("main...feature")[:2] == (second, own)
    assert chosen("main..feature")[:2] == chosen("main", "feature")[:2] == (later, own)
    assert chosen("HEAD~1", "benchmarks") == (second, None, "benchmarks")


def test_the_default_branch_may_be_ahead_in_a_remote(project, tmp_path_factory, monkeypatch):
    clone = tmp_path_factory.mktemp("clone")
    git(project, "clone", "--quiet", ".", clone)
    later = commit(project)
    git(clone, "fetch", "--quiet")
    git(clone, "checkout", "--quiet", "--no-track", "-b", "feature", "origin/main")
    commit(clone)
    monkeypatch.chdir(clone / "lib")
    assert chosen() == (later, None, "../asv.conf.json")


@pytest.mark.parametrize(
    ("files", "script"),
    [
        ({"asv_bench/asv.conf.json": "{}"}, "asv_bench/asv.conf.json"),
        ({"tests/speed/test_a.py": "def test_a(\n  benchmark): pass", "tests/test_b.py": ""}, "tests/speed"),
        ({"tests/test_a.py": "def test_a(benchmark): pass\ndef test_b(): pass"}, "tests:benchmarks"),
        ({"asv.conf.json": "{}", "pyproject.toml": "[tool.perfcore]\nscript = 'b.py:f'"}, "b.py:f"),
    ],
)
def test_the_suite_is_found(project, files, script):
    (project / "asv.conf.json").unlink()
    write(project, files)
    assert completed(Question([]))[0].script == script


@pytest.mark.parametrize(
    ("words", "table", "said"),
    [
        (["project=. commit=HEAD", "project=."], "", "No benchmarks were found"),
        (["numpy==1.26"], "", "needs a second side"),
        (["HEAD~5", "benchmarks"], "", "is not a commit"),
        (["main..mian"], "", "'mian' is not a commit.*Did you mean main"),
        (["main", "mian"], "", "'mian' is not a commit"),
        (["lats"], "", "Did you mean last"),
        (["last", "benchmarks"], "", "there has been none"),
        ([], "treshold = '3%'", "no key 'treshold'.*threshold"),
        ([], "threshold = 'some'", "not a percentage"),
        ([], "with = ['scipy']", "not a text"),
        ([], "[tool.perfcore.thresholds]\nbench.time_used = '5%'", 'as in "bench.time_used"'),
    ],
)
def test_a_slip_is_refused_with_its_remedy(project, words, table, said):
    (project / "asv.conf.json").unlink()
    write(project, {"pyproject.toml": f"[tool.perfcore]\n{table}"})
    with pytest.raises(PerfcoreError, match=said):
        chosen(*words)


def test_last_is_the_previous_edit_and_nothing_is_written_to_the_repository(project):
    before = contents(project / ".git")
    for size in ("1", "2", "3", "3"):
        snapshot_of(write(project, {"lib/new.py": size, "lib/__init__.py": size})).remember()
    assert git_text(project, "show", f"{previous_edit(project)}:lib/new.py") == "2"
    write(project, {"lib/new.py": "4"})
    assert git_text(project, "show", f"{previous_edit(project)}:lib/__init__.py") == "3"
    assert contents(project / ".git") == before


def test_an_edit_is_timed_only_where_it_reaches_and_a_commit_can_accept_it(project, perfcore):
    write(project, SLOWER)
    done = perfcore("compare", *QUICK, "--junit", "speed.xml")
    assert done.status == 1, done.text
    assert "time_other" not in done.out, done.text
    assert "Comparing the working tree with HEAD, on asv.conf.json." in done.err
    assert "The change does not reach 1 case" in done.out
    assert shlex.split(done.out.splitlines()[-1])[:5] == [
        "perfcore",
        "explain",
        "HEAD",
        "project=.",
        "asv.conf.json",
    ]
    results = ElementTree.parse(project / "speed.xml").iter("testcase")
    failed = {each.get("name"): each.find("failure") is not None for each in results}
    assert failed == {"bench.time_used": True, "bench.time_other": False}

    git(project, "commit", "--quiet", "--all", "--message=Check more\n\nPerfcore-Accept: time_used")
    done = perfcore("compare", *QUICK, "--json")
    found = {case["name"]: (case["verdict"], case["basis"], case["accepted"]) for case in done.json["cases"]}
    assert done.status == 0
    assert found == {
        "bench.time_used": ("slower", "timing", True),
        "bench.time_other": ("same", "unreached", False),
    }
    assert perfcore("blame", *QUICK, "--no-undo").status == 0


@pytest.mark.slow
def test_a_pattern_has_its_own_threshold_and_shards_divide_the_cases(project, perfcore):
    table = "[tool.perfcore]\nwith = 'current'\nthreshold = '30%'\n[tool.perfcore.thresholds]\nused = '5000%'"
    commit(write(project, {"pyproject.toml": table}))
    write(project, {"lib/__init__.py": LIBRARY.replace("000", "0000")})
    shards = [perfcore("compare", "--shard", f"{number}/3", "--json") for number in (1, 2, 3)]
    found = {case["name"]: case["verdict"] for done in shards for case in done.json["cases"]}
    assert found == {"bench.time_used": "same", "bench.time_other": "slower"}
    assert sorted(done.status for done in shards) == [0, 0, 1]


@pytest.mark.slow
def test_a_new_benchmark_is_new_and_hides_no_slowdown_of_the_others_in_its_file(project, perfcore):
    suite = f"from lib import added\n{SUITE}def time_added(): added()"
    write(project, {"lib/__init__.py": f"{LIBRARY}def added(): pass", "benchmarks/bench.py": suite})
    done = perfcore("compare", *QUICK, "-b", "added")
    assert done.status == 0, done.text
    assert "new: on the old side, ImportError" in done.out, done.text

    write(project, {"lib/__init__.py": SLOWER["lib/__init__.py"] + "def added():\n    1 / 0"})
    done = perfcore("compare", *QUICK, "-b", "added|used", "--json")
    found = {case["name"]: case for case in done.json["cases"]}
    assert [found[f"bench.time_{name}"]["verdict"] for name in ("used", "added")] == ["slower", "failed"]
    assert 'File "lib/__init__.py", line 4' in found["bench.time_added"]["traceback"]


@pytest.mark.slow
def test_only_an_edit_that_a_build_would_copy_is_not_built_again(project, perfcore):
    commit(write(project, {"pyproject.toml": pyproject("lib") + BUILD_SYSTEM, "backend.py": BACKEND}))
    write(project, {"README.md": "Words", "lib/__init__.py": f"# A comment\n{LIBRARY}"})
    done = perfcore("compare", *QUICK, "--json")
    assert [(case["basis"], case["pairs"]) for case in done.json["cases"]] == [("unreached", 0)] * 2
    write(project, SLOWER)
    done = perfcore("compare", "last", *QUICK, "-b", "used")
    assert done.status == 1, done.text
    assert "building" not in done.err, done.text
    write(project, {"backend.py": BACKEND.replace('wheel.write(f"{name}/__init__.py")', "1 / 0")})
    assert "could not be built from its working tree" in perfcore("compare", *QUICK).err


def test_what_a_file_of_benchmarks_computes_as_it_is_imported_reaches_only_those_that_need_it(
    project, perfcore
):
    files = {
        "own": "import lib\nlib.used()",
        "shared": "import lib\nlib.other()",
        "user": "from . import shared",
    }
    write(project, {f"benchmarks/{name}.py": f"{text}\ndef time_it(): pass" for name, text in files.items()})

    def timed(size):
        write(project, {"lib/__init__.py": LIBRARY.replace(size, "1")})
        done = perfcore("compare", *QUICK, "-b", "own|user", "--budget", "0.1", "--json")
        return [case["name"] for case in done.json["cases"] if case["basis"] == "timing"]

    assert timed("2000") == ["own.time_it"]
    assert "user.time_it" in timed("3000")


@pytest.mark.slow
def test_code_beside_its_tests_in_a_subfolder_is_not_taken_for_a_part_of_the_suite(project, perfcore):
    (project / "asv.conf.json").unlink()
    tests = "import core\ndef test_it(benchmark): benchmark(core.used)"
    commit(write(project, {"services/api/core.py": LIBRARY, "services/api/test_speed.py": tests}))
    write(project, {"services/api/core.py": SLOWER["lib/__init__.py"]})
    done = perfcore("compare", *QUICK)
    assert done.status == 2, done.text
    assert "give its folder as project=" in done.out, done.text
    assert perfcore("compare", "HEAD", "--with", "project=services/api", *QUICK).status == 1


def test_only_the_benchmarks_among_tests_are_timed(project, perfcore):
    tests = "import lib\ndef test_a(benchmark): benchmark(lib.used)\ndef test_b(): pass"
    write(project, {"tests/test_a.py": tests, "tests/test_broken.py": "import absent"})
    done = perfcore("list", "tests:benchmarks", "--json")
    assert [case["name"] for case in done.json["cases"]] == ["test_a.py::test_a"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (1, 2, ["sort[n] has gone from linear to quadratic in n, between n = 100 and 1,000."]),
        (
            1,
            1.5,
            ["sort[n] grew as n to the power 1.0, and now to the power 1.5, between n = 100 and 1,000."],
        ),
        (2, 2, []),
    ],
)
def test_a_ratio_that_grows_with_a_size_is_put_as_an_order(old, new, said):
    def case(size):
        ratio = 2 * size ** (new - old)
        values = {"old_value": size**old, "new_value": ratio * size**old}
        estimate = Estimate(ratio, ratio / 1.1, ratio * 1.1)
        return CaseResult(name=f"sort[{size}]", verdict="slower", estimate=estimate, **values)

    assert list(sentences_on_growth(map(case, (10, 100, 1000)))) == said
