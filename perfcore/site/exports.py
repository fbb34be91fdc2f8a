"""All the data, as CSV and as strict JSON."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import product
from typing import Any

from perfcore.results.archive import Archive
from perfcore.results.commits import case_of
from perfcore.results.fastest import fastest_modes
from perfcore.results.history_steps import steps_in
from perfcore.results.series import History
from perfcore.site.findings import reports
from perfcore.stats.estimates import Estimate

_Row = dict[str, Any]


def exports(archive: Archive, histories: Mapping[str, History]) -> Iterator[tuple[str, str]]:
    """Each file's path and text. `histories` has that of each machine."""
    kinds: dict[str, Callable[[Archive], Iterator[_Row]]] = {
        "survey": _survey_rows,
        "times": _time_rows,
        "modes": _mode_rows,
        "upgrades": _upgrade_rows,
        "slowdowns": _slowdown_rows,
        "causes": _cause_rows,
        "findings": _finding_rows,
        "history": _history_rows,
        "steps": lambda _: _step_rows(histories),
    }
    for name, rows in kinds.items():
        if first := next(rows(archive), None):
            yield f"data/{name}.csv", _as_csv(first.keys(), rows(archive))
            lines = ",\n".join(json.dumps(row, allow_nan=False) for row in rows(archive))
            yield f"data/{name}.json", f'{{"schema": 1, "rows": [\n{lines}\n]}}\n'


def _survey_rows(archive: Archive) -> Iterator[_Row]:
    return ({"machine": each.name} | link.flat() for each in archive.machines for link in each.links)


def _time_rows(archive: Archive) -> Iterator[_Row]:
    for machine in archive.machines:
        rows = (each for found in machine.maps for each in found.rows.items())
        cells = {(side, name): cell for name, row in rows for side, cell in row.items()}
        for node, seconds in sorted(machine.times.items()):
            row = {"machine": machine.name, "case": node.case, "side": node.side, "seconds": seconds}
            cell = cells.get(node)
            yield row | {"first_side": cell and cell.base} | _columns(cell.level if cell else None)


def _mode_rows(archive: Archive) -> Iterator[_Row]:
    """A row for each mode and each other that a page sets it against."""
    for machine, table in ((each, table) for each in archive.machines for table in each.modes):
        gains = {each.row.case.name: each.gain for each in fastest_modes(table)}
        for row in table.rows:
            own = {"machine": machine.name, "case": row.case.name, "side": table.side, "seconds": row.seconds}
            own |= {key: getattr(row, key) for key in ("first_call", "break_even", "examples_per_second")}
            own["times_as_fast_as_eager"] = getattr(gains.get(row.case.name), "ratio", None)
            for label in list(row.multiples) or [""]:
                yield own | {"over": label} | _columns(row.multiples.get(label))


def _cause_rows(archive: Archive) -> Iterator[_Row]:
    for machine, found in ((each, found) for each in archive.machines for found in each.explanations):
        step = {"machine": machine.name, "case": found.name, "old": found.old, "new": found.new}
        yield from (step | asdict(cause) for cause in found.causes)


def _finding_rows(archive: Archive) -> Iterator[_Row]:
    claims = [(report, claim) for report in reports() for claim in report.claims]
    for machine, (report, claim) in product((each for each in archive.machines if each.links), claims):
        for question in (claim.then, claim.now):
            row = {"machine": machine.name, "report": report.address, "claim": claim.claim}
            row |= {"old": question.old.side, "old_case": question.old.case}
            row |= {"new": question.new.side, "new_case": question.new.case}
            verdict = {"reported": claim.reported, "holds": claim.holds(question, machine.links)}
            yield row | verdict | _columns(question.answer(machine.links))


def _step_rows(histories: Mapping[str, History]) -> Iterator[_Row]:
    for machine, history in histories.items():
        for step in steps_in(history):
            yield {
                "machine": machine,
                "environment": step.environment,
                "benchmark": step.name,
                "parameters": ", ".join(step.parameters),
                "from": history.commits[step.old][0],
                "to": history.commits[step.new][0],
                "confirmed": step.confirmed,
                **_columns(step.estimate),
                "latest": step.latest,
            }


def _columns(estimate: Estimate | None) -> _Row:
    return {key: getattr(estimate, key, None) for key in ("ratio", "low", "high")}


def _upgrade_rows(archive: Archive) -> Iterator[_Row]:
    return ({"machine": each.name} | ratio.flat() for each in archive.machines for ratio in each.upgrades)


def _slowdown_rows(archive: Archive) -> Iterator[_Row]:
    return (
        {"machine": each.name} | found.as_json() for each in archive.machines for _, found in each.slowdowns
    )


def _history_rows(archive: Archive) -> Iterator[_Row]:
    for run in (run for machine in archive.machines for run in machine.runs):
        date = datetime.fromtimestamp(run.date / 1000, UTC).isoformat(timespec="seconds")
        for value in run.values:
            declared, case = archive.declared.get(value.benchmark), case_of(value)
            yield {
                "machine": run.machine,
                "environment": run.environment,
                "commit": run.commit,
                "date": date,
                "benchmark": value.benchmark,
                "parameters": ", ".join(value.parameters),
                "standing": archive.standing(value),
                "status": value.status,
                "value": value.number,
                "low": value.low,
                "high": value.high,
                "unit": declared.unit if declared else None,
                "reason": run.notes.reasons.get(case.name) if case and value.number is None else None,
                "paired": bool(value.pairing),
                **{key: getattr(value.pairing, key, None) for key in ("raw", "anchor", "ratio", "reused")},
            }


def _as_csv(columns: Iterable[str], rows: Iterable[_Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(map(_inert, row.values()) for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    """The cell, quoted if a spreadsheet would run it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
