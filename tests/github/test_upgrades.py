"""The known slowdowns of an upgrade, in the job summary and in the comment."""

import json
from collections import defaultdict

import pytest

from perfcore.analyses.compare.report import Comparison, SideDescription
from perfcore.analyses.known import upgrade_report
from perfcore.github import compare_step, upgrades
from perfcore.github.markup import fits
from perfcore.results.cases import CaseResult
from perfcore.stats.estimates import Estimate
from perfcore.support.errors import PerfcoreError
from tests.analyses.test_known import made_up
from tests.github.reports import Rendered, case, job_result
from tests.github.test_comment_text import text_of
from tests.made_up_projects import commit, write

ISSUE = "https://github.com/jax-ml/jax/issues/1"
SLOWDOWN = made_up("loop", "jax", "0.4.31", "0.4.33", 20, remedy="Drop @jit.", report=ISSUE)
ANSWER = "Upgrading jax from 0.4.31 to 0.4.33 introduces 1 known slowdown"


@pytest.fixture(autouse=True)
def own_slowdowns(monkeypatch):
    for module in (upgrade_report, upgrades):
        monkeypatch.setattr(module, "read_slowdowns", lambda: [SLOWDOWN])


def steady_comparison(question, policy, strict, shard):
    side = SideDescription("side", "3.11", {}, {})
    steady = CaseResult(name="steady", verdict="same", estimate=Estimate(1, 0.99, 1.01), pairs=9)
    yield Comparison(side, side, [steady], question, policy, strict)


def refuse(*arguments):
    raise PerfcoreError("It cannot be done.")


@pytest.fixture
def measure(tmp_path, monkeypatch):
    """Run the measuring step on a pull request that changes requirements.txt, with a made-up comparison."""
    monkeypatch.setattr(compare_step, "compare_sides", steady_comparison)

    def run(old, new):
        checkout = write(tmp_path / "checkout", {"bench.py": "def time_it(): pass", "requirements.txt": old})
        commit(checkout)
        commit(write(checkout, {"requirements.txt": new}))
        monkeypatch.chdir(checkout)
        given = {"OLD": "HEAD^1", "SCRIPT": "bench.py", "MATRIX": "null", "SHARD": "1/1"}
        places = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(tmp_path / "outputs")}
        return compare_step.measure(defaultdict(str, given | places))

    return run


def comment_from(folder):
    (artifact,) = folder.glob("perfcore-compare-*/result.json")
    return text_of(json.loads(artifact.read_text()))


def upgraded(old, new, **more):
    sides = {"old": {"versions": {"jax": [old]}}, "new": {"versions": {"jax": [new]}}}
    return job_result(case("steady"), upgrade=sides, **more)


def test_the_summary_tells_of_a_frameworks_upgrade(measure, capsys):
    measure("jax==0.4.31", "jax==0.4.33")
    assert ANSWER in capsys.readouterr().out


@pytest.mark.parametrize("said", [ANSWER, "remedy: Drop @jit.", "### perfcore: 1 same"])
def test_the_comment_tells_of_a_frameworks_upgrade(measure, tmp_path, said):
    measure("jax==0.4.31", "jax==0.4.33")
    assert said in comment_from(tmp_path)


def test_a_known_slowdown_does_not_fail_the_step(measure):
    assert measure("jax==0.4.31", "jax==0.4.33") == 0


@pytest.mark.parametrize(
    ("old", "new"),
    [("jax==0.4.33", "jax==0.4.33\nsix"), ("six", "jax==0.4.33"), ("jax>=0.4", "jax>=0.5"), ("six", "attrs")],
)
def test_nothing_is_added_if_no_frameworks_version_changes(measure, tmp_path, capsys, old, new):
    measure(old, new)
    assert "jax" not in (capsys.readouterr().out + comment_from(tmp_path)).lower()


def test_the_upgrade_is_reported_though_the_comparison_fails(measure, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(compare_step, "compare_sides", refuse)
    with pytest.raises(PerfcoreError):
        measure("jax==0.4.31", "jax==0.4.33")
    assert ANSWER in capsys.readouterr().out
    assert ANSWER in comment_from(tmp_path)


@pytest.mark.parametrize(
    ("module", "name"),
    [(upgrade_report, "read_slowdowns"), (upgrade_report, "brings_in"), (upgrades, "read_slowdowns")],
)
def test_the_comparison_is_reported_though_the_look_up_fails(measure, tmp_path, monkeypatch, module, name):
    monkeypatch.setattr(module, name, refuse)
    measure("jax==0.4.31", "jax==0.4.33")
    assert "### perfcore: 1 same" in comment_from(tmp_path)


def test_jobs_with_the_same_upgrade_show_it_once():
    legs = [upgraded("0.4.31", "0.4.33", title=title) for title in ("one", "two")]
    assert text_of(*legs).count(ANSWER) == 1


@pytest.mark.parametrize("text", [ISSUE, "@jit"])
def test_the_comment_links_no_issue_and_mentions_nobody(text):
    assert text not in Rendered(text_of(upgraded("0.4.31", "0.4.33"))).prose


def test_a_version_that_is_no_version_leaves_the_comment_as_it_would_be():
    assert text_of(upgraded("0.4.31", "@someone")) == text_of(job_result(case("steady")))


def test_a_long_list_is_cut_to_fit_the_comment(monkeypatch):
    many = [made_up(f"loop {number}", "jax", "0.4.31", "0.4.33", 20) for number in range(500)]
    monkeypatch.setattr(upgrades, "read_slowdowns", lambda: many)
    assert fits(text_of(upgraded("0.4.31", "0.4.33")))
