"""What is stored for each commit, against what, and which steps are found."""

import shutil
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.analyses.history.simulated import Killed, Simulated
from tests.promised import require_promised_keys


@pytest.fixture
def project(tmp_path):
    return Simulated(tmp_path)


def steps(report):
    return [(each["name"], each["to"], round(each["ratio"], 1)) for each in report.data()["steps"]]


def require_right_anchors(project):
    stored = project.stored()
    for value in stored.values():
        if value.pairing and value.pairing.ratio:
            assert value.value == pytest.approx(stored[value.pairing.anchor].value * value.pairing.ratio)


def test_the_stored_time_follows_the_code_and_not_the_machine(project):
    commits = [project.first, *(project.commit(a=time) for time in (1, 1.05, 1.05, 3, 3))]
    for each in commits:
        report = project.run(each)
    assert project.multiples(*commits) == [1, 1, 1.05, 1.05, 3, 3]
    assert steps(report) == [("a", commits[4], 2.9), ("a", commits[2], 1.1)]
    require_promised_keys("run", report.as_json())

    stored = project.stored()
    assert [stored[each].pairing.anchor for each in commits] == [None, *[commits[0]] * 4, commits[4]]
    assert len({round(stored[each].pairing.raw / stored[each].value, 3) for each in commits}) == 6
    assert (stored[commits[5]].low, stored[commits[5]].high) == pytest.approx(
        (stored[commits[5]].value / 1.04, stored[commits[5]].value * 1.04), rel=1e-4
    )


def test_the_intervals_beside_a_small_step_do_not_overlap(project):
    commits = [project.first, project.commit(a=1), project.commit(a=1.05)]
    report = project.run(*commits)
    assert project.stored()[commits[1]].high < project.stored()[commits[2]].low
    assert steps(report) == steps(project.run(*commits)) == [("a", commits[2], 1.1)]
    assert project.compared == []


def test_a_history_from_one_thread_goes_on_without_a_step_on_all_cores(project):
    project.cores = None
    commits = [project.first, project.commit(a=1.05)]
    project.run(*commits)
    # On all cores the first commit is twice as fast, and the second has lost that parallelism.
    project.cores = 2
    project.times[project.first]["a"] = 0.5
    commits.append(project.commit(a=1.05))
    project.run(commits[2])
    assert project.multiples(*commits) == [1, 1.05, 1.05]


def test_a_drift_that_no_commit_explains_is_a_finding_and_is_checked_once(project):
    commits = [project.first, *(project.commit(a=1.01**number) for number in range(1, 21))]
    report = project.run(*commits)
    (drift,) = report.data()["drifts"]
    assert steps(report) == []
    assert drift["from"] == commits[0]
    assert drift["to"] == commits[-1]
    assert drift["ratio"] == pytest.approx(1.01**20)
    assert "a became 22% slower" in str(list(report.blocks()))
    later = project.commit(a=1.01**20)
    assert project.run(later).data()["drifts"] == [drift]
    assert len(project.compared) == 1


def test_no_error_adds_up_along_a_history_without_a_step(tmp_path):
    project = Simulated(tmp_path, noise=0.008)
    commits = [project.first, *(project.commit(a=1) for _ in range(40))]
    report = project.run(*commits)
    assert {each.pairing.anchor for each in project.stored().values()} == {None, project.first}
    assert max(abs(each - 1) for each in project.multiples(*commits)) < 0.03
    assert steps(report) == []


def test_a_value_is_reused_only_by_the_cases_that_a_commit_cannot_reach(tmp_path):
    project = Simulated(tmp_path, "ab")
    of_a = project.commit(a=2)
    of_docs = project.commit({"README.md": "x"})
    of_data = project.commit({"lib/data": ""})
    project.run(project.first, of_a, of_docs, of_data)
    reused = {
        case: [project.stored(case)[c].pairing.reused for c in (of_a, of_docs, of_data)] for case in "ab"
    }
    assert reused == {"a": [None, of_a, None], "b": [project.first, project.first, None]}
    assert project.multiples(project.first, of_a, of_docs) == [1, 2, 2]

    project.run(of_docs, redo=True)
    assert [project.stored(case)[of_docs].pairing.reused for case in "ab"] == [None, None]
    project.inputs = "edited benchmarks"
    project.run(last := project.commit({"README.md": "y"}))
    assert project.stored()[last].pairing.reused is None


def test_a_step_between_two_results_is_bisected_round_commits_that_fail(project):
    commits = [project.commit(a=time) for time in (1, 1, 1, "fails", 1, "fails", 2, 2, 2, 2, 2, 2)]
    project.run(project.first)
    report = project.run(commits[-1])
    (step,) = report.data()["steps"]
    assert step["from"] == commits[4]
    assert step["to"] == commits[6]
    assert step["commits"] == 2
    assert report.errors() == []
    assert len(project.stored()) < 9


@settings(max_examples=12)
@given(
    st.lists(st.sampled_from([1, 1, 1, 1.5, 0.6]), min_size=1, max_size=7), st.randoms(), st.integers(0, 8)
)
def test_whatever_the_order_and_the_kills_every_step_is_found_and_every_anchor_is_right(
    tmp_path_factory, factors, chance, lives
):
    project = Simulated(tmp_path_factory.mktemp("history"))
    time = 1
    commits = [project.first, *(project.commit(a=(time := time * factor)) for factor in factors)]
    project.lives = lives
    with suppress(Killed):
        for each in chance.sample(commits, len(commits)):
            project.run(each, redo=chance.random() < 0.2)
    require_right_anchors(project)
    project.lives = float("inf")
    report = project.run(*commits)
    require_right_anchors(project)
    assert [new / old for old, new in pairwise(project.multiples(*commits))] == pytest.approx(
        factors, rel=1e-3
    )
    assert steps(report)[::-1] == [("a", c, f) for c, f in zip(commits[1:], factors, strict=True) if f != 1]


def test_a_killed_run_resumes_also_under_redo(project):
    commits = [project.first, *(project.commit(a=1) for _ in range(4))]
    for redo in (False, True):
        project.lives = 3
        with pytest.raises(Killed):
            project.run(*commits, redo=redo)
        project.lives = 2
        project.run(*commits, redo=redo)
        assert [new for _, new, _ in project.compared] == commits[3:]


def test_values_follow_an_anchor_that_is_measured_again(project):
    commits = [project.first, project.commit(a=2), project.commit(a=2), project.commit({"README.md": ""})]
    for each in commits:
        project.run(each)
    before = project.stored()[project.first].value
    project.run(project.first, redo=True)
    assert project.stored()[project.first].value != before
    assert project.multiples(*commits) == [1, 2, 2, 2]


@pytest.mark.parametrize("collected", [False, True])
def test_an_anchor_that_was_rebased_away_is_replaced(project, collected):
    project.run(old := project.commit(a=1))
    project.git("reset", "--quiet", "--hard", project.first)
    if collected:
        project.git("reflog", "expire", "--expire=now", "--all")
        project.git("gc", "--quiet", "--prune=now")
    commits = [project.commit(a=2), project.commit(a=2)]
    for each in commits:
        project.run(each)
    assert [project.stored()[each].pairing.anchor for each in commits] == [
        None if collected else old,
        commits[0],
    ]
    assert collected or project.multiples(old, *commits) == [1, 2, 2]


def test_an_anchor_that_no_longer_runs_is_replaced_without_a_false_step(project):
    commits = [project.first, project.commit(a=1)]
    project.run(*commits)
    project.times[project.first]["a"] = "fails"
    commits.append(project.commit(a=1))
    assert project.run(commits[2]).errors() == []
    assert project.stored()[commits[2]].pairing.anchor == commits[1]
    assert project.multiples(*commits) == [1, 1, 1]

    for each in commits:
        project.times[each]["a"] = "skips"
    report = project.run(last := project.commit(a=1))
    assert project.stored()[last].pairing.anchor is None
    assert steps(report) == []
    assert "were not compared" in str(list(report.blocks()))


def test_a_new_case_and_a_new_version_start_where_they_do(project):
    commits = [project.commit(a=time) for time in ("skips", "skips", 1, 2)]
    assert steps(project.run(*commits)) == [("a", commits[3], 2)]
    project.run(*commits)
    assert project.compared == []

    project.version, project.times[commits[3]]["a"] = "2", "skips"
    report = project.run(commits[3], last := project.commit(a=7))
    stored = project.stored()
    assert stored[last].pairing.anchor is None
    assert stored[commits[3]].version == "1"
    assert steps(report) == []


def test_an_unpaired_result_is_continued_and_never_passes_for_a_paired_one(project):
    project.run(project.first, second := project.commit(a=1))
    project.edit_file(project.first, lambda document: document.pop("perfcore"))
    project.edit_file(second, lambda document: document["results"]["a"].__setitem__(0, [50.0]))
    assert [each.pairing for each in project.stored().values()] == [None, None]

    report = project.run(third := project.commit(a=2))
    assert project.stored()[third].value == 100
    assert steps(report) == [("a", third, 2)]


def test_shards_that_began_apart_become_one_history(project, tmp_path):
    commits = [project.first, *(project.commit(a=time) for time in (1, 1, 1, 2, 2, 2, 2))]
    for number in (3, 1, 2):
        project.results = tmp_path / f"shard {number}"
        project.run(*commits, shard=(number, 3))
        assert len(project.stored()) <= 4
        shutil.copytree(project.results, tmp_path / "all", dirs_exist_ok=True)
    project.results = tmp_path / "all"
    assert steps(project.run(*commits)) == [("a", commits[4], 2)]
    assert project.compared == [(commits[3], commits[4], "a")]
    assert project.multiples(*commits) == [1, 1, 1, 1, 2, 2, 2, 2]


def test_two_histories_in_one_folder_are_joined(project, tmp_path):
    commits = [project.first, *(project.commit(a=time) for time in (1, 1, 2))]
    project.run(*commits[2:])
    project.results = tmp_path / "elsewhere"
    project.run(*commits[:2])
    shutil.copytree(tmp_path / "results", project.results, dirs_exist_ok=True)
    project.run(*commits)
    assert project.multiples(*commits) == [1, 1, 1, 2]


def test_a_step_at_the_first_commit_of_a_range_is_found_against_its_parent(project):
    commits = [project.commit(a=2), project.commit(a=2), project.commit(a=2)]
    assert steps(project.run(*commits, from_parent=True)) == [("a", commits[0], 2)]


def test_the_parent_of_a_range_is_not_measured_where_an_earlier_result_serves(project):
    project.run(project.first)
    parent = project.commit(a=1)
    project.run(project.commit(a=1), from_parent=True)
    assert parent not in project.stored()
