"""Opening one issue for each commit that made something slower, without duplicates."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from perfcore.analyses.question import Question
from perfcore.github.api import BOT, ApiRefusal, RepositoryApi, written_by_bot
from perfcore.github.documents import ReportedHistory, ReportedStep, validated
from perfcore.github.markup import fits, literal, table_head, table_row
from perfcore.releases.catalogue import catalogue
from perfcore.results.metrics import METRICS, TIME
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import read_limited, reason_for
from perfcore.support.progress import say, warn

PERMISSIONS = "issues: write"
_LARGEST_REPORT = 200_000_000
_LONGEST_COMMAND = 2000
_MARKER = re.compile(r"^<!-- perfcore step ([0-9a-f]+) -->\r?$", re.MULTILINE)
# The first three columns say what a row is about.
_HEAD = table_head(["case", "release", "metric", "old", "new", "ratio", "interval"])
_CUT = "Not every case fits here. `perfcore run` lists them all."


def read_steps(path: Path) -> list[ReportedStep]:
    try:
        return validated(ReportedHistory, read_limited(path, _LARGEST_REPORT)).steps
    except (OSError, ValueError) as error:
        raise PerfcoreError(
            f"{path} is not a report with steps ({reason_for(error)}). Write it with `perfcore run --json`."
        ) from None


def open_issues(api: RepositoryApi, steps: Sequence[ReportedStep], script: str) -> None:
    """Open an issue for each commit that caused a slowdown.

    If a commit already has an issue, even a closed one, any new slowdowns are added to that issue's table.
    """
    by_commit: dict[str, list[ReportedStep]] = {}
    for step in sorted(steps, key=lambda step: -(step.ratio or 1)):
        if step.verdict == "slower":
            by_commit.setdefault(step.to, []).append(step)
    if not by_commit:
        say("No commit made anything slower.")
        return
    with unless_issues_are_off():
        # List the issues, since GitHub's search lags. The list is newest first, so the oldest duplicate wins.
        listed = filter(written_by_bot, api.listed("issues", state="all", creator=BOT))
        issues = (each for each in listed if "pull_request" not in each)
        known = {found[1]: each for each in issues if (found := _MARKER.search(each["body"] or ""))}
        for commit, its_steps in by_commit.items():
            if not (issue := known.get(commit)):
                body = _with_rows(_empty_body(its_steps[0], script), its_steps)
                issue = api.write("POST", "issues", title=f"Slowdown at commit {commit[:8]}", body=body)
                say(f"{commit[:8]}: opened {issue['html_url']}")
            elif (body := _with_rows(issue["body"], its_steps)) != issue["body"]:
                api.write("PATCH", f"issues/{issue['number']}", body=body)
                say(f"{commit[:8]}: added to {issue['html_url']}")
            else:
                say(f"{commit[:8]}: already in {issue['html_url']}")


@contextmanager
def unless_issues_are_off() -> Iterator[None]:
    """Turn GitHub's "issues are disabled" error into a warning, since a new fork has issues turned off."""
    try:
        yield
    except ApiRefusal as refusal:
        if refusal.status != 410:
            raise
        warn("no issue was opened, since the repository's settings have issues turned off.")


def _empty_body(worst: ReportedStep, script: str) -> str:
    """Return the body of a new issue, with no rows in its table yet."""
    found = f"Commit {worst.to} ({literal(worst.subject) or 'no subject'}) is slower than {worst.before}."
    if worst.commits > 1:
        found += f" The cause is one of these {worst.commits} commits: those between could not be measured."
    paragraphs = [f"<!-- perfcore step {worst.to} -->\n{found} The ratio is new / old.", "\n".join(_HEAD)]
    command = _command(worst, script)
    # A line break in a name would end the indented code.
    if command.isprintable() and len(command) <= _LONGEST_COMMAND:
        where = "" if worst.release in catalogue() else f", which was measured in {literal(worst.release)}"
        paragraphs += [f"To repeat the first row{where}:", textwrap.indent(command, "    ")]
        if worst.metric == TIME.name:
            paragraphs.append("With `explain` in place of `compare`, it says why.")
    return "\n\n".join(paragraphs)


def _command(step: ReportedStep, script: str) -> str:
    """Return the command that compares the commits before and after a slowdown.

    `script` is empty if the case is one of perfcore's built-in cases.
    """
    sides = [commit if script else f"commit={commit}" for commit in (step.before, step.to)]
    release = step.release if step.release in catalogue() else ""
    question = Question(sides, script or None, with_terms=release).only(step.name)
    # A script's benchmark defines its own metric, so it needs no option.
    metrics = [each for each in METRICS if each.name == step.metric and each is not TIME and not script]
    return question.command("compare", *(f"--metric={each.option}" for each in metrics))


def _with_rows(body: str, steps: Sequence[ReportedStep]) -> str:
    """Return an issue's body with the missing rows added to its table.

    Nothing else changes: a person may have edited the body, and another machine may have added other rows.
    """
    newline = "\r\n" if "\r\n" in body else "\n"
    lines = body.split(newline)
    if _HEAD[0] not in lines or _CUT in lines:
        return body
    end = lines.index(_HEAD[0])
    while end < len(lines) and lines[end].startswith("|"):
        end += 1
    table = lines[:end]
    after = lines[end:]
    for step in steps:
        about = [literal(step.name), literal(step.release), literal(step.metric)]
        start = table_row(about)
        if any(line.startswith(start) for line in table):
            continue
        row = table_row([*about, *step.value_cells(), *step.result().ratio_cells()])
        if not fits(newline.join([*table, row, "", _CUT, *after])):
            return newline.join([*table, "", _CUT, *after])
        table.append(row)
    return newline.join([*table, *after])
