"""The actions' own shell steps, with real comparisons, against the mock."""

import json
import shlex
from collections import defaultdict

import pytest

from perfcore.analyses.compare.report import Comparison, SideDescription
from perfcore.github import compare_step
from perfcore.github.runners import runner_name
from perfcore.results.cases import CaseResult
from perfcore.results.hardware import this_hardware
from perfcore.stats.estimates import Estimate
from tests.conftest import run_module
from tests.github.mock_api import FORK, READING
from tests.github.reports import FIRST, Rendered, step
from tests.github.runner import run_action
from tests.made_up_projects import commit, git, write
from tools.planted_packages import MadeUp, calling, environment, work

SCRIPT = """
import os
def step(length=int(os.environ["LENGTH"])): sum(range(length))
"""
SLOWER = {"old": "current LENGTH=1000", "new": "current LENGTH=9000", "script": "work.py:step"}
UNSTARTED = SLOWER | {"script": "missing.py"}


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "work.py").write_text(SCRIPT)
    return tmp_path


@pytest.mark.slow
def test_the_legs_of_a_matrix_share_one_comment_and_each_fails_as_compare_does(github, checkout):
    run = github.push(FIRST)
    first = run_action("compare", github, checkout, SLOWER, run, leg=(0, 2, {"python": "3.12"}))
    assert first.status == 1, first.text
    assert "To see why" in (checkout / "summary.md").read_text()
    assert "Only 1 of the 2 jobs" in github.bodies()[0]

    second = run_action("compare", github, checkout, UNSTARTED, run, leg=(1, 2, {"python": "3.13"}))
    assert second.status == 2
    assert "missing.py" in second.err
    assert "Traceback" not in second.err
    (body,) = github.bodies()
    assert "| `speed (3.12)` | `work.step` |" in body
    assert "times slower**" in body
    assert "`speed (3.13)` did not finish" in body
    assert "Only" not in body


@pytest.mark.slow
def test_where_packages_moved_the_comment_names_the_guilty_one(github, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    for version, length in (("1.0", 300), ("2.0", 9000)):
        environment(tmp_path / version, {"made_up_lib": MadeUp(version, work(length))})
    (tmp_path / "use.py").write_text(calling(["made_up_lib"]))
    inputs = {"old": "./1.0", "new": "./2.0", "script": "use.py:step", "threshold": "20%"}
    assert run_action("compare", github, tmp_path, inputs, github.push(FIRST)).status == 1
    (body,) = github.bodies()
    assert "**Culprit** of `use.step`: `made-up-lib 1.0 to 2.0` made it" in body
    assert "`made-up-lib==1.0` makes it" in body


def test_without_inputs_a_shallow_checkout_is_compared_with_its_base_and_a_new_benchmark_is_no_failure(
    github, tmp_path, monkeypatch
):
    origin = tmp_path / "origin"
    checkout = tmp_path / "checkout"
    settings = "[tool.perfcore]\nscript = 'bench.py'\nwith = 'current'"
    suite = "import lib\ndef time_old(): lib.old()\n"
    commit(write(origin, {"pyproject.toml": settings, "lib.py": "def old(): pass\n", "bench.py": suite}))
    git(origin, "checkout", "--quiet", "-b", "feature")
    added = {"lib.py": "def old(): pass\ndef new(): pass", "bench.py": f"{suite}def time_new(): lib.new()"}
    commit(write(origin, added))
    git(tmp_path, "clone", "--quiet", "--depth=1", origin.as_uri(), checkout)
    monkeypatch.setenv("GITHUB_SHA", "the merge, which is not checked out")
    done = run_action("compare", github, checkout, {}, github.push(FIRST))
    assert done.status == 0, done.text
    (body,) = github.bodies()
    assert "### perfcore: 1 new, 1 same" in body


@pytest.mark.parametrize(("strict", "status"), [("false", 0), ("true", 2)])
def test_noise_alone_fails_only_a_strict_check(tmp_path, monkeypatch, strict, status):
    noisy = CaseResult(name="a", verdict="inconclusive", estimate=Estimate(1, 0.5, 2), pairs=9)
    side = SideDescription("side", "3.11", {}, {})

    def compare_sides(question, policy, strict, shard):
        yield Comparison(side, side, [noisy], question, policy, strict)

    monkeypatch.setattr(compare_step, "compare_sides", compare_sides)
    given = {"OLD": "a", "NEW": "b", "MATRIX": "null", "SHARD": "1/1", "STRICT": strict}
    places = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(tmp_path / "outputs")}
    assert compare_step.measure(defaultdict(str, given | places)) == status


@pytest.mark.slow
def test_a_token_that_can_only_read_fails_no_job(github, checkout):
    faster = SLOWER | {"old": SLOWER["new"], "new": SLOWER["old"]}
    done = run_action("compare", github, checkout, faster, github.push(FIRST), token=READING)
    assert done.status == 0
    assert github.bodies() == []
    assert "::notice::" in done.out
    assert "pull-requests: write" in done.err


def test_a_forks_job_never_calls_the_api_and_a_later_workflow_comments(github, checkout):
    run = github.push(FIRST, FORK)
    (checkout / "perfcore").mkdir()
    (checkout / "perfcore/__init__.py").write_text("raise SystemExit('the checkout was imported')")
    assert run_action("compare", github, checkout, UNSTARTED | {"name": "mine"}, run).status == 2
    assert github.requests == []
    assert run_action("comment", github, checkout, run=run, event="workflow_run").status == 0
    assert "`mine` did not finish" in github.bodies()[0]


@pytest.mark.parametrize(
    ("event", "comment", "artifacts"), [("push", "true", 0), ("pull_request", "false", 1)]
)
def test_there_is_no_comment_without_a_pull_request_or_if_none_is_wanted(
    github, checkout, event, comment, artifacts
):
    done = run_action(
        "compare", github, checkout, UNSTARTED | {"comment": comment}, github.push(FIRST), event
    )
    assert done.status == 2
    assert github.requests == []
    assert len(github.artifacts) == artifacts


@pytest.mark.slow
def test_an_issues_command_shows_its_step_again(github, clone):
    before = clone.git("rev-parse", "HEAD")
    loop = "control_flow.fizzbuzz/python/small"
    clone.edit(
        "perfcore/workloads/control_flow/baselines.py",
        "lambda: fizzbuzz(range(n)",
        "lambda: sum(range(10**5)) and fizzbuzz(range(n)",
    )
    report = {"steps": [step(loop, to=clone.commit()) | {"from": before}]}
    (clone.folder / "run.json").write_text(json.dumps(report))
    done = run_action("issues", github, clone.folder, {"report": "run.json", "script": ""}, event="schedule")
    assert done.status == 0, done.text
    (issue,) = github.issues.values()
    (command,) = (text for text in Rendered(issue["body"]).code if text.startswith("perfcore compare"))
    cases = clone.perfcore(*shlex.split(command)[1:], "--json").json["cases"]
    assert [(case["name"], case["verdict"]) for case in cases] == [(loop, "slower")]


def test_outside_an_action_only_the_machines_name_is_to_be_had(tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_API_URL", raising=False)
    assert run_module("perfcore.github", ["machine"], tmp_path, {}).out == f"{runner_name(this_hardware())}\n"
    done = run_module("perfcore.github", ["comment"], tmp_path, {})
    assert done.status == 2
    assert done.err.split(".")[0] == "error: GITHUB_API_URL is not set"
