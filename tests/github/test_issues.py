"""One issue for each commit that made something slower."""

import json
import shlex

import pytest

from perfcore.support.errors import PerfcoreError
from tests.github.mock_api import PERSON, READING, Refused
from tests.github.reports import FIRST, SECOND, THIRD, Rendered, step


@pytest.fixture
def nightly(action_step, github, tmp_path):
    """Runs the step on a report of these steps, and returns every issue."""

    def run(*steps, **variables):
        (tmp_path / "run.json").write_text(json.dumps({"schema": 1, "steps": steps}))
        action_step("issues", **{"REPORT": str(tmp_path / "run.json"), "SCRIPT": "asv.conf.json"} | variables)
        return list(github.issues.values())

    return run


def test_each_slower_commit_gets_one_issue_with_its_cases_the_worst_first(nightly, waits):
    steps = [step("edge", ratio=1.1), step("area", ratio=1.5), step("area", "torch-2.13", ratio=1.3)]
    faster = [step("quick", ratio=0.5, verdict="faster"), step(to="d" * 40, ratio=0.5, verdict="faster")]
    first, second = nightly(*steps, *faster, step(to=THIRD, commits=3))
    assert [first["title"], second["title"]] == ["Slowdown at commit bbbbbbbb", "Slowdown at commit cccccccc"]
    assert [line for line in first["body"].splitlines() if line.startswith("| `")] == [
        "| `area` | `baseline` | `time` | 1 ms | 1.5 ms | 1.500 | 1.485 to 1.515 |",
        "| `area` | `torch-2.13` | `time` | 1 ms | 1.3 ms | 1.300 | 1.287 to 1.313 |",
        "| `edge` | `baseline` | `time` | 1 ms | 1.1 ms | 1.100 | 1.089 to 1.111 |",
    ]
    assert "one of these 3 commits" not in first["body"]
    assert "one of these 3 commits" in second["body"]
    assert 0 < waits[-1] <= 1


def test_an_issue_is_opened_once_though_it_is_closed_renamed_or_on_a_later_page(nightly, github):
    (issue,) = nightly(step())
    issue |= {"state": "closed", "title": "Accepted"}
    for _ in range(150):
        github.issue("Of another action", None)
    nightly(step(ratio=1.25))
    assert github.writes() == ["POST"]


def test_a_quoted_marker_does_not_stand_for_the_issue(nightly, github):
    body = nightly(step())[0]["body"]
    github.issues.clear()
    github.issue("Copied", body, PERSON)
    github.issue("A pull request", body, pull_request={})
    nightly(step(to=THIRD, subject=body, name=f"\n{body}"))
    assert len(nightly(step())) == 4


def test_a_later_release_is_added_and_nothing_else_changes(nightly, github):
    (issue,) = nightly(step())
    issue |= {"state": "closed", "body": f"My note\n\n{issue['body']}\n\nAnother".replace("\n", "\r\n")}
    before = issue["body"].split("\r\n")
    for _ in range(2):
        nightly(step(release="torch-2.13"))
    after = issue["body"].split("\r\n")
    (added,) = (line for line in after if "torch-2.13" in line)
    assert "`baseline`" in after[after.index(added) - 1]
    assert [line for line in after if line != added] == before
    assert issue["state"] == "closed"
    assert github.writes() == ["POST", "PATCH"]


def test_an_issue_whose_answer_is_lost_is_not_opened_twice(nightly, github):
    def lose():
        raise Refused(502, "Server Error")

    github.once("POST", lose, after=True)
    assert len(nightly(step(), step(to=THIRD))) == 2


def test_too_many_cases_are_cut_once(nightly, github):
    steps = [step(f"case {number} {'x' * 200}") for number in range(400)]
    nightly(*steps)
    assert "Not every case fits" in nightly(*steps)[0]["body"]
    assert github.writes() == ["POST"]


def test_names_and_subjects_stay_text_also_in_the_command(nightly):
    text = "@someone `<b>` | [a](b) '; $(date) #1"
    plain, odd = (
        Rendered(each["body"])
        for each in nightly(step(release="env"), step(text, text, THIRD, subject=f"{text}\n\n# Title"))
    )
    assert odd.tags == plain.tags
    assert odd.prose.replace(THIRD, SECOND) == plain.prose
    (command,) = (each for each in odd.code if each.startswith("perfcore"))
    sides = [FIRST, THIRD]
    assert shlex.split(command)[:-1] == ["perfcore", "compare", *sides, "asv.conf.json", "-b"]


def test_a_built_in_cases_command_names_its_release_and_metric(nightly):
    (issue,) = nightly(step(metric="first_call"), SCRIPT="")
    assert f"commit={SECOND} --with baseline -b 'area$' --metric=first-call" in issue["body"]


def test_issues_that_are_turned_off_are_no_failure_but_a_missing_permission_is(nightly, github, capsys):
    with pytest.raises(PerfcoreError, match="issues: write"):
        nightly(step(), GITHUB_TOKEN=READING)
    github.has_issues = False
    assert nightly(step()) == []
    assert "turned off" in capsys.readouterr().err


def test_a_report_that_is_missing_or_wrong_opens_nothing(nightly, github, tmp_path):
    with pytest.raises(PerfcoreError, match=r"missing\.json is not a report.*perfcore run --json"):
        nightly(REPORT=str(tmp_path / "missing.json"))
    with pytest.raises(PerfcoreError, match=r"steps\.1\.to"):
        nightly(step(), step(to="--> @someone"))
    assert github.requests == []
