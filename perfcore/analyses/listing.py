"""`perfcore list`: which cases there are, and why a side skips any."""

from perfcore.analyses.question import Question
from perfcore.reports.model import Report, SimpleReport, Table
from perfcore.subjects.selection import select_names
from perfcore.support.errors import PerfcoreError


def list_cases(question: Question) -> Report:
    """Return a report that lists the cases of one side.

    The side's environment is installed only if the cases must be discovered by importing a script.
    """
    (side,) = question.each_side()
    (release,) = question.sides
    names = side.subject.known_names()
    skipped = {}
    if names is None or (release and not side.subject.to_discover()):
        # Only here, so that the plain list does not wait for the installer and the engine to be imported.
        from perfcore.sides.batches import SideBatch
        from perfcore.sides.resolving import resolve

        with SideBatch() as batch:
            (cases,) = batch.cases(*resolve([side]))
        if failure := cases[0].failure:
            remedy = "Fix it, or name a side that has what it imports, with -r."
            raise PerfcoreError(f"{cases[0].name} cannot be listed: {failure.reason}. {remedy}")
        names = [case.name for case in cases]
        skipped = {case.name: case.skipped for case in cases}
    listed = [
        {"name": name, **side.subject.describe(name), **({"skipped": skipped.get(name)} if release else {})}
        for name in select_names(question.patterns or [""], names)
    ]
    columns = {"case": [case["name"] for case in listed]}
    if side.subject.publishable:
        columns["headline"] = ["yes" if case["headline"] else "" for case in listed]
        if release:
            columns[f"skipped on {side.title}"] = [case["skipped"] or "" for case in listed]
    return SimpleReport([Table(list(columns), list(zip(*columns.values(), strict=True)))], {"cases": listed})
