"""`perfcore check`: build each case, which puts it before its oracle. A script's case only has to run."""

from collections import Counter
from collections.abc import Iterator, Sequence

from perfcore.analyses.question import Question
from perfcore.reports.model import Paragraph, Report, SimpleReport, Table
from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.sides.side import SideSpec
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import bar, say
from perfcore.timing.plans import Target
from perfcore.timing.pool import CaseError, WorkerPool
from perfcore.worker.protocol import Problem, TearDown


def check(question: Question, timeout: float) -> Iterator[Report]:
    """Yields the report so far, after each case. A side that cannot be installed stops no other."""
    rows: list[list[str]] = []
    for side in question.all_sides():
        for name, problem in _problems(side, question.patterns, timeout):
            status = "ok" if not problem else "skipped" if problem.skipped else "failed"
            rows.append([name, side.name, status, problem.reason if problem else ""])
            if problem and problem.details:
                say(problem.details.rstrip())
            if status != "skipped":
                say(f"{side.name}: {name} {status}")
            yield _report(rows)
    if not rows:
        yield _report(rows)


def _problems(
    side: SideSpec, patterns: Sequence[str], timeout: float
) -> Iterator[tuple[str, Problem | None]]:
    """Each case's name, and its problem if it has one."""
    try:
        with SideBatch(timeout) as batch, WorkerPool() as pool, bar:
            (resolved,) = resolve([side])
            cases = batch.chosen(resolved, patterns, any_framework=True)
            # Nothing is installed for cases that are all skipped.
            prepared = None if all(case.problem for case in cases) else batch.prepared(resolved)
            for done, case in enumerate(cases):
                bar.show(
                    f"Checking {case.name} on {side.name}", done / len(cases), f"{done}/{len(cases)} done"
                )
                yield case.name, _built(pool, prepared.target(case), timeout) if prepared else case.problem
    except PerfcoreError as error:
        say(f"error: {error}")
        known = side.subject.known_names()
        names = side.subject.select(known, patterns) if known else [side.subject.files()[0].stem]
        yield from ((name, Problem(str(error))) for name in names)


def _built(pool: WorkerPool, target: Target, timeout: float) -> Problem | None:
    try:
        with pool.forks([target], timeout) as forks:
            forks.ask(target, target.build([]))
            forks.ask(target, TearDown())
    except CaseError as error:
        return error.problem
    return None


def _report(rows: Sequence[Sequence[str]]) -> Report:
    counts = Counter(status for _, _, status, _ in rows)
    cells = [
        [name, side, ": ".join([status, *reason.splitlines()[:1]])] for name, side, status, reason in rows
    ]
    total = f"{counts['ok']} ok, {counts['skipped']} skipped, {counts['failed']} failed"
    cases = [
        {"name": n, "release": side, "status": status, "reason": why or None} for n, side, status, why in rows
    ]
    none_ran = (
        [] if counts["ok"] else ["Every case was skipped. Choose a release that has what they need, with -r."]
    )
    errors = [f"{counts['failed']} of {len(rows)} failed."] if counts["failed"] else none_ran
    return SimpleReport(
        [Table(["case", "release", "status"], cells), Paragraph(total, "strong")], {"cases": cases}, errors
    )
