"""`perfcore check`: run each case once, and check built-in cases against a reference implementation."""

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
from perfcore.worker.protocol import Problem

# A case's name, and its problem if it has one.
_Checked = tuple[str, Problem | None]


def check(question: Question, timeout: float) -> Iterator[Report]:
    """Yield the report so far, after each case. If a side cannot be installed, the others still run."""
    cases: list[dict[str, str | None]] = []
    rows: list[list[str]] = []
    for side in question.all_sides():
        for name, problem in _problems(side, question.patterns, timeout):
            status = "ok"
            if problem:
                status = "skipped" if problem.skipped else "failed"
            reason = problem.reason if problem else None
            cases.append({"name": name, "release": side.name, "status": status, "reason": reason})
            rows.append([name, side.title, ": ".join([status, *(reason or "").splitlines()[:1]])])
            if status != "skipped":
                say(f"{problem.details if problem else ''}{side.title}: {name} {status}")
            yield _report(cases, rows)
    yield _report(cases, rows)


def _problems(side: SideSpec, patterns: Sequence[str], timeout: float) -> Iterator[_Checked]:
    try:
        with SideBatch(timeout) as batch, bar:
            (resolved,) = resolve([side])
            cases = batch.chosen(resolved, patterns, foreign=True)
            # Nothing is installed if every case is skipped.
            prepared = None if all(case.problem for case in cases) else batch.prepared(resolved)
            for done, case in enumerate(cases):
                bar.show(f"Checking {case.name}", done / len(cases), f"{done}/{len(cases)} on {side.title}")
                yield (
                    case.name,
                    _built(batch.pool, prepared.target(case), timeout) if prepared else case.problem,
                )
    except PerfcoreError as error:
        say(f"error: {error}")
        script, known = side.subject.to_discover(), side.subject.known_names() or []
        names = [script.name] if script else side.subject.select(known, patterns)
        yield from ((name, Problem(str(error))) for name in names)


def _built(pool: WorkerPool, target: Target, timeout: float) -> Problem | None:
    try:
        with pool.forks([target], timeout) as forks:
            forks.ask(target, target.build([]))
            forks.tear_down(target)
    except CaseError as error:
        return error.problem
    return None


def _report(cases: list[dict[str, str | None]], rows: list[list[str]]) -> Report:
    counts = Counter(case["status"] for case in cases)
    total = Paragraph(f"{counts['ok']} ok, {counts['skipped']} skipped, {counts['failed']} failed", "strong")
    errors = [f"{counts['failed']} of {len(cases)} cases failed."] if counts["failed"] else []
    if not (counts["ok"] or errors):
        errors.append("Every case was skipped. Choose a release that has what they need, with -r.")
    return SimpleReport([Table(["case", "side", "status"], rows), total], {"cases": cases}, errors)
