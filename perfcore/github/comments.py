"""Keeping one pull request comment up to date with the results of a workflow's newest run.

GitHub has no conditional edit of a comment, so a job cannot safely edit only its own part. Each job writes
the whole comment from all the run's artifacts. It then rereads the comment and the artifacts, and repeats
until they agree. The job that writes last therefore includes every result that another job has written.
"""

import re
from collections.abc import Sequence
from typing import Any

from perfcore.github.api import ApiRefusal, RepositoryApi, written_by_bot
from perfcore.github.artifacts import RunArtifacts
from perfcore.github.comment_text import comment_text
from perfcore.github.documents import JobResult
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import say

PERMISSIONS = "actions: read, pull-requests: write"
_MOST_WRITES = 20


def update_comment(api: RepositoryApi, run_id: int) -> None:
    """Post or update the pull request comment that shows the results of a GitHub Actions run.

    Do nothing if the pull request has moved to another commit, or the comment shows a later run.
    """
    run = api.get(f"actions/runs/{run_id}")
    artifacts = RunArtifacts(api, run_id)
    if run["event"] != "pull_request":
        return say("No comment: the run is not of a pull request.")
    # The marker is completed by the id of the run that the comment shows.
    marker = f"<!-- perfcore workflow {run['workflow_id']} run "
    opening = f"Measured at {run['head_sha']} in [this run]({run['html_url']}). The ratio is new / old."
    for _ in range(_MOST_WRITES):
        results, unreadable = artifacts.results()
        if not (number := _pull_request_of(api, run, results)):
            return say("No comment: no open pull request is at this run's commit any more.")
        ours = _comments_with(api, number, marker)
        shown_run = max((each for _, each in ours), default=0)
        if shown_run > run_id:
            return say("The comment is left as it is: it shows a later run.")
        # Without results, write only to replace the verdict of an earlier push.
        if not (results or unreadable) and shown_run in (0, run_id):
            return say("The run has no results.")
        body = f"{marker}{run_id} -->\n{comment_text(opening, results, unreadable)}"
        if not ours:
            api.write("POST", f"issues/{number}/comments", body=body)
        elif ours[0][0]["body"] != body:
            _unless_deleted(api, "PATCH", ours[0][0], body=body)
        elif len(ours) > 1:
            # Two jobs found no comment at the same moment. All agree to keep the oldest.
            _unless_deleted(api, "DELETE", ours[-1][0])
        else:
            return say(f"The comment is up to date: {ours[0][0]['html_url']}")
    raise PerfcoreError("The comment keeps changing. Use one version of perfcore's actions in all jobs.")


def _pull_request_of(api: RepositoryApi, run: Any, results: Sequence[JobResult]) -> int | None:
    """Return the number of the open pull request that a workflow run belongs to, or None.

    The pull request's head must match the commit, branch and repository that GitHub reports for the run. The
    `results` are untrusted, since a fork may have written them. They are used only to choose by base branch
    among the matching pull requests.
    """
    if not (source := run["head_repository"]):
        return None
    bases = {result.base for result in results}
    for pull in api.listed("pulls", state="open", head=f"{source['owner']['login']}:{run['head_branch']}"):
        head = pull["head"]
        same_head = (head["sha"], (head["repo"] or {}).get("id")) == (run["head_sha"], source["id"])
        if same_head and (not bases or pull["base"]["ref"] in bases):
            return int(pull["number"])
    return None


def _comments_with(api: RepositoryApi, number: int, marker: str) -> list[tuple[Any, int]]:
    """Return the GitHub Actions bot's comments that start with `marker`, oldest first.

    Each comment is paired with the id of the workflow run that wrote it.
    """
    comments = filter(written_by_bot, api.listed(f"issues/{number}/comments"))
    pattern = re.compile(rf"{re.escape(marker)}(\d+) -->")
    return [(each, int(found[1])) for each in comments if (found := pattern.match(each["body"]))]


def _unless_deleted(api: RepositoryApi, method: str, comment: Any, **fields: str) -> None:
    try:
        api.write(method, f"issues/comments/{comment['id']}", **fields)
    except ApiRefusal as refusal:
        if refusal.status != 404:
            raise
