"""The measuring step of the action `compare`: a comparison and its culprits, as Markdown and an artifact."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfcore.analyses.blame import USUAL_POLICY, blame_sides
from perfcore.analyses.compare import compare_sides
from perfcore.analyses.compare.report import Comparison
from perfcore.analyses.question import Question
from perfcore.cli.options import fraction
from perfcore.github.artifacts import FILE, PREFIX
from perfcore.reports import print_reports
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import write_whole
from perfcore.support.masking import masked_data
from perfcore.support.progress import warn
from perfcore.timing.policy import SamplingPolicy

# Together these tell one use of the action from the others in its run, and stay the same if it is run again.
_IDENTITY = ("GITHUB_JOB", "LEG", "TITLE", "OLD", "NEW", "SCRIPT", "BENCH", "THRESHOLD")
# Of the slower cases, so many of the worst are traced to a package.
_MOST_BLAMED = 3


def measure(variables: Mapping[str, str]) -> int:
    """Prints the comparison, and returns the exit status of `perfcore compare`."""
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
    # Written first, so that the comment tells of a comparison that could not start, or was killed.
    write_whole(path, json.dumps(result | {"comparison": None}))
    with Path(variables["GITHUB_OUTPUT"]).open("a") as outputs:
        outputs.write(f"artifact={artifact}\npath={path}\n")

    sides, patterns = [variables["OLD"], variables["NEW"]], list(filter(None, [variables["BENCH"]]))
    question = Question(sides, variables["SCRIPT"] or None, patterns=patterns)
    usual = SamplingPolicy()
    policy = usual.asked(fraction(variables["THRESHOLD"]), None, usual.timeout)
    report = print_reports(compare_sides(question, policy), "markdown")
    assert isinstance(report, Comparison), "a comparison yields a report or raises"
    result["comparison"] = masked_data(report.as_json())
    write_whole(path, json.dumps(result))
    if variables["BLAME"] == "true" and report.moved_packages:
        write_whole(path, json.dumps(result | {"blamed": masked_data(_blamed(report))}))
    return report.exit_status


def _blamed(comparison: Comparison) -> list[dict[str, Any]]:
    """Prints what `blame` finds for the worst cases, and gives those. The comparison stands if it fails."""
    slower = sorted((c for c in comparison.cases if c.verdict == "slower"), key=lambda c: -(c.ratio or 1))
    if not slower:
        return []
    question = comparison.question
    patterns = [each for case in slower[:_MOST_BLAMED] for each in question.only(case.name).patterns]
    policy = replace(USUAL_POLICY, threshold=comparison.threshold)
    print()
    try:
        found = print_reports(blame_sides(replace(question, patterns=patterns), policy), "markdown")
    except PerfcoreError as error:
        warn(f"the guilty package could not be looked for. {error}")
        return []
    return list(found.data()["cases"]) if found else []


def _title(job: str, matrix: dict[str, Any] | None) -> str:
    """A leg is named by its values in the matrix, after its job."""
    values = [each if isinstance(each, str) else json.dumps(each) for each in (matrix or {}).values()]
    return f"{job} ({', '.join(values)})" if values else job
