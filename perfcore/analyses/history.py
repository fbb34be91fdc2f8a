"""`perfcore run`: `asv run` on each release for a range of commits, and then `asv publish`."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from perfcore.environments.git import find_checkout, git
from perfcore.reports.model import Block, Paragraph, Report, SimpleReport, Table
from perfcore.results.asv_files import result_files
from perfcore.results.commits import CommitResult, read_result
from perfcore.results.grid import GridCell, grid_of
from perfcore.sides.axes import commit_axis
from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.sides.side import SideSpec
from perfcore.subjects.builtin import built_in_names
from perfcore.subjects.selection import asv_pattern
from perfcore.support.errors import PerfcoreError
from perfcore.support.processes import Child
from perfcore.support.progress import say
from perfcore.support.units import format_number, format_seconds
from perfcore.timing.journal import Journal, digest


def run_history(
    revisions: str, sides: Sequence[SideSpec], patterns: Sequence[str], machine: str | None
) -> Iterator[Report]:
    """Yields the times so far, after each release, and at last with the site."""
    names, checkout = built_in_names(patterns), find_checkout()
    commits = commit_axis(sides[0], checkout, revisions).points
    if git(checkout, "status", "--porcelain", "--", "perfcore/workloads"):
        say("warning: perfcore/workloads has uncommitted changes, and only commits are measured.")
    folder, site = checkout / "results" / "commits", checkout / "html" / "index.html"
    before = {path: _stamp(path) for path in (*result_files(folder), site)}
    arguments = ["run", "HASHFILE:-", "--bench", asv_pattern(names)]
    # Taking the commits in turns keeps a slow spell of the machine from falling on one of them.
    arguments += ["--interleave-rounds"] if len(commits) > 1 else []
    arguments += [f"--machine={machine}"] if machine else []
    question = digest((checkout, commits, [side.terms for side in sides], arguments))

    problems: list[str] = []
    results: list[CommitResult] = []
    # One release at a time, so that the store need hold only one, whatever the number asked for.
    for side in resolve(sides):
        name, options = side.spec.name, ["-E", f"perfcore:{side.spec.terms}"]
        try:
            with SideBatch() as batch:
                reasons = {case.skipped or "" for case in batch.chosen(side, patterns, foreign=True)}
                if all(reasons):
                    say(f"{name}: nothing to measure ({'; '.join(sorted(reasons))})")
                    continue
                batch.prepared(side)
                if _asv(checkout, [*arguments, *options], "\n".join(commits), question):
                    problems.append(f"{name}: not every case could be measured. See above.")
        except PerfcoreError as error:
            say(f"error: {error}")
            problems.append(str(error))
        written = (read_result(path) for path in result_files(folder) if before.get(path) != _stamp(path))
        results += [each.only(names) for each in written if each.commit in commits and each.release == name]
        results.sort(key=lambda result: commits.index(result.commit))
        yield _report(results, None, problems)

    if not problems and not any(result.has_times for result in results):
        problems.append("Every case was skipped. `perfcore list -r RELEASE` shows what runs where.")
    if results and _asv(checkout, ["publish"]):
        problems.append("Not everything could be published. See above.")
    Journal(question).close()
    yield _report(results, site if _stamp(site) != before[site] else None, problems)


def _stamp(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _asv(checkout: Path, arguments: list[str], given: str = "", question: str = "") -> int:
    """Runs asv, whose log is progress and so goes to standard error."""
    command, variables = [sys.executable, "-m", "asv", *arguments], os.environ | {Journal.VARIABLE: question}
    with Child(command, cwd=checkout, env=variables, stdin=subprocess.PIPE, stdout=sys.stderr) as asv:
        asv.communicate(given.encode())
    return asv.returncode


def _report(results: Sequence[CommitResult], site: Path | None, problems: Sequence[str]) -> Report:
    cases = [
        {"name": name, "release": result.release, "commit": result.commit, "status": reading.status}
        | {"reason": reading.reason or None, "seconds": reading.seconds, "metrics": reading.metrics}
        for result in results
        for name, reading in result.readings.items()
    ]
    return SimpleReport(list(_blocks(results, site)), {"cases": cases, "site": site and str(site)}, problems)


def _blocks(results: Sequence[CommitResult], site: Path | None) -> Iterator[Block]:
    for commit, of_commit in groupby(results, lambda result: result.commit):
        grid = grid_of(of_commit)
        rows = [[name, *map(_text, map(row.get, grid.releases))] for name, row in grid.rows.items()]
        yield Paragraph(f"Time of a step at commit {commit[:8]}", "heading")
        yield Table(["case", *grid.releases], rows, numbers=grid.releases)
        yield Paragraph("-: skipped. `perfcore list -r RELEASE` says why.", "faint")
        for name, row in grid.rows.items():
            for release, cell in row.items():
                if cell.reading.status == "failed":
                    yield Paragraph(f"{name} failed on {release}: {cell.reading.reason}")
    if site:
        from perfcore.site.building import front_page_of

        pages = dict.fromkeys([site, front_page_of(site.parent, results[0].machine)])
        for title, page in zip(["The site:", "This machine's pages:"], pages, strict=False):
            yield Paragraph(title, code=page.as_uri())
        yield Paragraph("asv's own graphs need a server: run `make preview`, and open the address shown.")


def _text(cell: GridCell | None) -> str:
    if cell is None or cell.reading.seconds is None:
        return "failed" if cell and cell.reading.status == "failed" else "-"
    rate = f" ({format_number(cell.examples_per_second)} examples/s)" if cell.examples_per_second else ""
    return format_seconds(cell.reading.seconds) + rate
