"""The main job: `asv run` on each release, and then `asv publish`."""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from perfcore.environments.git import commits_in, find_checkout, git
from perfcore.results.asv_files import result_files
from perfcore.results.commits import Result, read_result
from perfcore.sides.side import Side
from perfcore.subjects.selection import asv_pattern
from perfcore.support.errors import PerfcoreError
from perfcore.support.processes import Child
from perfcore.support.progress import say
from perfcore.timing.checklist import Checklist, digest
from perfcore.workloads.declaration import Case


@dataclass(frozen=True)
class Measured:
    """`results` are in the order of their commits, and hold only the cases asked for."""

    results: list[Result]
    problems: list[str]
    site: Path | None


def measure(revisions: str, sides: Sequence[Side], cases: Sequence[Case], machine: str | None) -> Measured:
    checkout = find_checkout()
    commits = commits_in(checkout, revisions)
    if git(checkout, "status", "--porcelain", "--", "perfcore/workloads"):
        say("warning: perfcore/workloads has uncommitted changes, and only commits are measured.")
    folder = checkout / "results" / "commits"
    before = _stamps(folder)
    arguments = ["run", "HASHFILE:-", "--bench", asv_pattern([case.name for case in cases])]
    # Taking the commits in turns keeps a slow spell of the machine from falling on one of them.
    arguments += ["--interleave-rounds"] if len(commits) > 1 else []
    arguments += [f"--machine={machine}"] if machine else []

    question = digest((checkout, commits, [side.word for side in sides], arguments))

    problems = []
    # One release at a time, so that the store need hold only one, whatever the number asked for.
    for side in sides:
        try:
            packages = side.packages()
            reasons = [case.why_skipped(packages, side.device) for case in cases]
            if all(reasons):
                say(f"{side.name}: nothing to measure ({'; '.join(sorted(set(map(str, reasons))))})")
                continue
            with side.environment():
                if _asv(checkout, [*arguments, "-E", f"perfcore:{side.word}"], "\n".join(commits), question):
                    problems.append(f"{side.name}: not every case could be measured. See above.")
        except PerfcoreError as error:
            say(f"error: {error}")
            problems.append(str(error))

    written = (read_result(path) for path, stamp in _stamps(folder).items() if before.get(path) != stamp)
    names = {side.name for side in sides}
    results = [
        result.only({case.name for case in cases})
        for result in written
        if result.commit in commits and result.release in names
    ]
    results.sort(key=lambda result: commits.index(result.commit))
    if not problems and not any(result.has_times for result in results):
        problems.append("Every case was skipped. `perfcore list -r RELEASE` shows what runs where.")
    site = checkout / "html" / "index.html"
    published = _stamp(site)
    if results and _asv(checkout, ["publish"]):
        problems.append("Not everything could be published. See above.")
    Checklist(question).close()
    return Measured(results, problems, site if _stamp(site) != published else None)


def _stamps(folder: Path) -> dict[Path, int | None]:
    return {path: _stamp(path) for path in result_files(folder)}


def _stamp(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _asv(checkout: Path, arguments: list[str], given: str = "", checklist: str = "") -> int:
    """asv's log is progress, so it goes to standard error."""
    command = [sys.executable, "-m", "asv", *arguments]
    variables = os.environ | {Checklist.VARIABLE: checklist}
    with Child(command, cwd=checkout, env=variables, stdin=subprocess.PIPE, stdout=sys.stderr) as asv:
        asv.communicate(given.encode())
    return asv.returncode
