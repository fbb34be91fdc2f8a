"""Which comment is written, and when."""

import json
import time

import pytest

from perfcore.support.errors import PerfcoreError
from tests.github.mock_api import FORK, PERSON, READING, Refused, serving, zipped
from tests.github.reports import FIRST, SECOND, case, job_result, upload


@pytest.fixture
def comment(action_step):
    return lambda run, **variables: action_step("comment", RUN=str(run), **variables)


def measured(github, commit, name, **where):
    run = github.push(commit, **where)
    upload(github, run, case(name))
    return run


def refusing(*arguments, **headers):
    def refuse():
        raise Refused(*arguments, **headers)

    return refuse


def test_each_push_updates_the_one_comment_and_a_repeat_writes_nothing(github, comment):
    comment(measured(github, FIRST, "before"))
    run = measured(github, SECOND, "after")
    comment(run)
    comment(run)
    (body,) = github.bodies()
    assert "`after`" in body
    assert SECOND in body
    assert "`before`" not in body
    assert github.writes() == ["POST", "PATCH"]


@pytest.mark.parametrize("newer_commit", [SECOND, FIRST])
def test_a_late_result_of_an_older_run_overwrites_nothing(github, comment, newer_commit):
    older = measured(github, FIRST, "older")
    newer = measured(github, newer_commit, "newer")
    comment(newer)
    comment(older)
    assert github.writes() == ["POST"]
    assert "`newer`" in github.bodies()[0]


def test_a_push_during_a_rate_limit_is_noticed(github, comment):
    def limited():
        comment(measured(github, SECOND, "newer"))
        raise Refused(429, "You have exceeded a secondary rate limit.", retry_after=30)

    comment(run := measured(github, FIRST, "older"))
    upload(github, run, case("late"), title="late")
    github.once("PATCH", limited)
    comment(run)
    assert SECOND in github.bodies()[0]


@pytest.mark.parametrize("method", ["POST", "PATCH"])
def test_a_job_that_overwrites_anothers_part_puts_it_back(github, comment, method):
    def other_job():
        upload(github, run, case("theirs"), title="other")
        comment(run)

    if method == "PATCH":
        comment(measured(github, FIRST, "earlier"))
    run = measured(github, SECOND, "ours")
    github.once(method, other_job)
    comment(run)
    (body,) = github.bodies()
    assert "`ours`" in body
    assert "`theirs`" in body


def test_a_comment_that_is_deleted_meanwhile_is_posted_again(github, comment):
    comment(measured(github, FIRST, "before"))
    github.once("PATCH", github.comments.clear)
    comment(measured(github, SECOND, "after"))
    assert "`after`" in github.bodies()[0]


def test_a_job_that_is_run_again_replaces_only_its_own_part(github, comment):
    run = measured(github, FIRST, "first attempt")
    upload(github, run, case("kept"), title="other")
    upload(github, run, case("second attempt"))
    comment(run)
    (body,) = github.bodies()
    assert "first attempt" not in body
    assert "kept" in body
    assert "second attempt" in body


def test_each_workflow_has_its_own_comment(github, comment):
    comment(measured(github, FIRST, "one", workflow=7))
    comment(measured(github, FIRST, "two", workflow=77))
    first, second = github.bodies()
    assert "`one`" in first
    assert "`one`" not in second


def test_only_the_bots_own_comment_is_edited_on_whatever_page_it_is(github, comment):
    comment(measured(github, FIRST, "before"))
    ours = github.comments.popitem()[1]["body"]
    for user in [PERSON, None] * 110:
        github.comment(1, ours, user)
    github.comment(1, f"Another action quotes:\n{ours}")
    others = github.bodies()
    github.comment(1, ours)
    run = measured(github, SECOND, "after")
    for number in range(120):
        github.upload(run, f"coverage-{number}", b"")
    comment(run)
    assert github.bodies()[:-1] == others
    assert "`after`" in github.bodies()[-1]


def test_the_pull_request_is_the_one_of_the_runs_repository_branch_and_commit(github, comment):
    run = github.push(FIRST, FORK)
    github.push(FIRST)
    github.push(FIRST, FORK, branch="other")
    github.push(FIRST, FORK, base="stable")
    github.push(FIRST, FORK | {"id": 3})
    upload(github, run, case("area"), pull_request=2, number=2)
    comment(run)
    assert [each["pull"] for each in github.comments.values()] == [1]


@pytest.mark.parametrize("change", [{"state": "closed"}, {"head_repository": None}, {"event": "push"}])
def test_a_run_without_an_open_pull_request_posts_nothing(github, comment, change):
    run = measured(github, FIRST, "area")
    github.pulls[0] |= change
    github.runs[run] |= change
    assert comment(run) == 0
    assert github.writes() == []


def test_a_run_without_results_takes_back_an_earlier_verdict_but_not_its_own(github, comment):
    comment(github.push(FIRST))
    assert github.bodies() == []
    comment(run := measured(github, FIRST, "area"))
    for _, listed, _ in github.artifacts.values():
        listed["expired"] = True
    comment(run)
    assert "`area`" in github.bodies()[0]
    comment(github.push(SECOND))
    assert "`area`" not in github.bodies()[0]
    assert "no results" in github.bodies()[0]


def holding(document):
    return zipped({"result.json": document if isinstance(document, str) else json.dumps(document)})


BAD_ARTIFACTS = {
    "not a zip file": b"text",
    "lacks result.json": zipped({"../other.json": "{}"}),
    "limit of 5 MB": holding(" " * 6_000_000),
    "Expecting": holding("{"),
    "nested too deeply": holding("[" * 100_000),
    "the whole": holding([]),
    "format": holding(job_result(format=2)),
    "cases.0.verdict": holding(job_result(case("area") | {"verdict": "@someone"})),
    "cases.0.ratio": holding(job_result(case("area") | {"ratio": float("nan")})),
    "cases.0.low": holding(job_result(case("area") | {"low": "@someone"})),
}


@pytest.mark.parametrize("reason", BAD_ARTIFACTS)
def test_an_artifact_that_is_no_result_is_reported_beside_the_others(github, comment, reason):
    run = measured(github, FIRST, "good")
    github.upload(run, "perfcore-compare-bad", BAD_ARTIFACTS[reason])
    comment(run)
    (body,) = github.bodies()
    assert reason in body
    assert "`good`" in body
    assert "(incomplete)" in body
    assert "@" not in body


@pytest.mark.parametrize(
    ("status", "message", "headers", "wait"),
    [
        (403, "You have exceeded a secondary rate limit.", {"retry_after": 17}, 17),
        (403, "You have exceeded a secondary rate limit.", {}, 60),
        (429, "API rate limit exceeded", {"x_ratelimit_remaining": 0}, 200),
        (502, "Server Error", {}, 5),
    ],
)
def test_a_rate_limit_or_an_outage_is_waited_out(github, comment, waits, status, message, headers, wait):
    github.once("POST", refusing(status, message, x_ratelimit_reset=int(time.time()) + 200, **headers))
    comment(measured(github, FIRST, "area"))
    assert len(github.bodies()) == 1
    assert max(waits) == pytest.approx(wait, rel=0.1)


def test_a_post_whose_answer_is_lost_is_not_made_twice(github, comment):
    github.once("POST", refusing(502, "Server Error"), after=True)
    comment(measured(github, FIRST, "area"))
    assert github.writes() == ["POST"]


def test_a_refusal_or_a_long_wait_ends_with_a_remedy(github, comment, waits):
    run = measured(github, FIRST, "area")
    for variables in ({"GITHUB_TOKEN": READING}, {"GITHUB_TOKEN": "expired"}, {"GITHUB_REPOSITORY": "a/b"}):
        with pytest.raises(PerfcoreError, match=r"(?s)answered 40[134].*actions: read, pull-requests: write"):
            comment(run, **variables)
    github.once("POST", refusing(422, "Validation Failed"))
    with pytest.raises(PerfcoreError, match=r"422.*Validation Failed"):
        comment(run)
    github.once("GET", refusing(403, "rate limit", retry_after=3000))
    with pytest.raises(PerfcoreError, match="again later"):
        comment(run)
    assert not any(waits)
    for _ in range(4):
        github.once("GET", refusing(503, "Service Unavailable"))
    with pytest.raises(PerfcoreError, match="again later"):
        comment(run)


def test_the_token_does_not_follow_a_next_page_to_another_server(github, comment):
    run = measured(github, FIRST, "area")
    asked = []
    for number in range(100):
        github.upload(run, f"coverage-{number}", b"")
    with serving(lambda *request: asked.append(request)) as github.url:
        with pytest.raises(PerfcoreError, match="next page"):
            comment(run)
        assert asked == []
