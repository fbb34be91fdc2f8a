"""The measuring step of the `compare` action, which prints Markdown and writes the job's artifact."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfcore.analyses.blame import USUAL_POLICY, blame_sides
from perfcore.analyses.compare import compare_sides
from perfcore.analyses.compare.junit import junit_text
from perfcore.analyses.compare.report import Comparison
from perfcore.analyses.everyday import completed, is_about_a_project, policy_for_project
from perfcore.analyses.question import Question
from perfcore.cli.options import fraction, share
from perfcore.github.artifacts import FILE, PREFIX
from perfcore.github.revisions import usual_sides
from perfcore.github.upgrades import failure_as_notice, upgrade_of
from perfcore.reports import print_reports
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import write_atomically
from perfcore.support.masking import masked_data
from perfcore.support.progress import say, warn
from perfcore.timing.policy import SamplingPolicy

# These variables identify one use of the action within a run. They stay the same if the job is rerun.
_IDENTITY = ("GITHUB_JOB", "LEG", "TITLE", "OLD", "NEW", "SCRIPT", "BENCH", "THRESHOLD", "SHARD")
# The value of the input `script` that asks perfcore to find the project's own suite.
_AUTO_SCRIPT = "auto"
# How many of the worst slowdowns are traced to a package.
_MOST_BLAMED = 3


def measure(variables: Mapping[str, str]) -> int:
    """Run and print the comparison, and write its result for upload as a workflow artifact.

    Return the exit status of `perfcore compare`. Return 0 instead if the only problem is that noise
    left some cases inconclusive, unless the action's `strict` input is true.
    """
    identity = json.dumps([variables[name] for name in _IDENTITY])
    artifact = PREFIX + hashlib.sha256(identity.encode()).hexdigest()[:12]
    path = Path(variables["RUNNER_TEMP"], artifact, FILE)
    path.parent.mkdir(exist_ok=True)
    result: dict[str, Any] = {
        "format": 1,
        "title": variables["TITLE"] or _title(variables["GITHUB_JOB"], json.loads(variables["MATRIX"])),
        "job": variables["GITHUB_JOB"],
        "leg": int(variables["LEG"] or 0),
        "legs": int(variables["LEGS"] or 1),
        "base": variables.get("GITHUB_BASE_REF", ""),
    }
    # Written first, so that the comment reports a comparison that could not start, or was killed.
    write_atomically(path, json.dumps(result | {"comparison": None}))
    with Path(variables["GITHUB_OUTPUT"]).open("a") as outputs:
        outputs.write(f"artifact={artifact}\npath={path}\n")

    question, settings = completed(_question(variables))
    usual = SamplingPolicy()
    policy = usual.asked(fraction(variables["THRESHOLD"] or "2%"), None, usual.timeout)
    policy = policy_for_project(policy, settings, bool(variables["THRESHOLD"]), all_cases=False)
    with _showing_upgrade(question) as sides:
        # The comment reports the upgrade even if the new versions cannot be installed or measured.
        result["upgrade"] = sides
        write_atomically(path, json.dumps(result | {"comparison": None}))
        reports = compare_sides(question, policy, variables["STRICT"] == "true", share(variables["SHARD"]))
        report = print_reports(reports, "markdown")
    assert isinstance(report, Comparison), "a comparison yields a report or raises"
    result["comparison"] = masked_data(report.as_json())
    write_atomically(path, json.dumps(result))
    if variables["BLAME"] == "true" and report.moved_packages:
        write_atomically(path, json.dumps(result | {"blamed": masked_data(_blamed(report))}))
    if variables["JUNIT"]:
        write_atomically(Path(variables["JUNIT"]), junit_text(report))
    if report.exit_status == 2 and not (report.has_failures or report.strict):
        say("::notice::This runner was too noisy for a verdict on some cases. Set strict: true to fail then.")
        return 0
    return report.exit_status


@contextmanager
def _showing_upgrade(question: Question) -> Iterator[dict[str, Any] | None]:
    """Print the known slowdowns of a framework upgrade when the `with` block ends.

    The context manager yields the package versions of the old and new sides. If both sides have the same
    framework versions, it yields None and prints nothing.
    """
    upgrade = None
    with failure_as_notice():
        upgrade = upgrade_of(question)
    if not upgrade:
        yield None
        return
    try:
        yield masked_data({"old": upgrade.old.as_json(), "new": upgrade.new.as_json()})
    finally:
        with failure_as_notice():
            print()
            print_reports([upgrade], "markdown")


def _question(variables: Mapping[str, str]) -> Question:
    old = variables["OLD"]
    new = variables["NEW"]
    script = variables["SCRIPT"]
    if new and not old:
        raise PerfcoreError("The input `new` needs an `old` to be compared with. Give both, or neither.")
    sides = list(filter(None, [old, new])) or usual_sides(variables)
    question = Question(sides, script or None, patterns=list(filter(None, [variables["BENCH"]])))
    if script != _AUTO_SCRIPT:
        return question
    return replace(question, script=None if is_about_a_project(question) else "asv.conf.json")


def _blamed(comparison: Comparison) -> list[dict[str, Any]]:
    """Run `perfcore blame` on the worst slowdowns, print its report, and return each case's JSON data.

    If `blame` fails, print a warning and return an empty list.
    """
    slower = sorted(
        (c for c in comparison.cases if c.verdict == "slower" and not c.accepted),
        key=lambda c: -(c.ratio or 1),
    )
    if not slower:
        return []
    question = comparison.question
    patterns = [each for case in slower[:_MOST_BLAMED] for each in question.only(case.name).patterns]
    policy = replace(USUAL_POLICY, threshold=comparison.threshold)
    print()
    try:
        found = print_reports(blame_sides(replace(question, patterns=patterns), policy), "markdown")
    except PerfcoreError as error:
        warn(f"the search for the package that caused the slowdown failed. {error}")
        return []
    return list(found.data()["cases"]) if found else []


def _title(job: str, matrix: dict[str, Any] | None) -> str:
    """Return the default title of a job: its name, followed by its matrix values."""
    values = [each if isinstance(each, str) else json.dumps(each) for each in (matrix or {}).values()]
    return f"{job} ({', '.join(values)})" if values else job
