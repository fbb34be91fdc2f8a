"""All the data, as CSV and as strict JSON."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import product
from typing import Any

from perfcore.results.archive import Archive
from perfcore.results.commits import case_of
from perfcore.results.fastest import fastest_modes
from perfcore.results.history_steps import HistoryStep
from perfcore.results.series import History
from perfcore.site.findings import reports
from perfcore.site.rendering import File, json_bytes
from perfcore.stats.estimates import Estimate

_Row = dict[str, Any]


def exports(
    archive: Archive, steps: Mapping[str, Sequence[HistoryStep]], histories: Mapping[str, History]
) -> Iterator[File]:
    """Yield each table in both forms. `steps` and `histories` are by machine."""
    tables = {
        "survey": _survey_rows(archive),
        "times": _time_rows(archive),
        "modes": _mode_rows(archive),
        "upgrades": _upgrade_rows(archive),
        "slowdowns": _slowdown_rows(archive),
        "causes": _cause_rows(archive),
        "findings": _finding_rows(archive),
        "history": _history_rows(archive),
        "steps": _step_rows(steps, histories),
    }
    for name, table in tables.items():
        if rows := list(table):
            yield f"data/{name}.csv", _as_csv(rows)
            yield (
                f"data/{name}.json",
                json_bytes({"schema": 1, "rows": rows}),
            )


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


def _step_rows(
    steps: Mapping[str, Sequence[HistoryStep]], histories: Mapping[str, History]
) -> Iterator[_Row]:
    for machine, history in histories.items():
        for step in steps[machine]:
            yield {
                "machine": machine,
                "environment": step.line.environment,
                "benchmark": step.line.name,
                "parameters": ", ".join(step.line.parameters),
                "from": history.commits[step.old][0],
                "to": history.commits[step.new][0],
                "confirmed": step.confirmed,
                **_columns(step.estimate),
                "latest": step.latest,
                "cause": step.check.cause or None if step.check else None,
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
            declared = archive.declared.get(value.benchmark)
            number = value.number
            reason = value.reason
            if value.status == "skipped" and (case := case_of(value)):
                reason = run.notes.reasons.get(case.name, "")
            pairing = value.pairing
            yield {
                "machine": run.machine,
                "environment": run.environment,
                "commit": run.commit,
                "date": date,
                "benchmark": value.benchmark,
                "parameters": ", ".join(value.parameters),
                "standing": archive.version_status(value),
                "status": value.status,
                "value": number,
                "low": value.low,
                "high": value.high,
                "unit": declared.unit if declared else None,
                "reason": reason or None,
                "paired": bool(pairing),
                "raw": pairing and pairing.raw,
                "anchor": pairing and pairing.anchor,
                "ratio": pairing and pairing.ratio,
                "reused": pairing and pairing.reused,
            }


def _as_csv(rows: Sequence[_Row]) -> str:
    columns = list(zip(*(row.values() for row in rows), strict=True))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(zip(*map(_inert_column, columns), strict=True))
    return text.getvalue()


def _inert_column(cells: Sequence[object]) -> Iterable[object]:
    """Return the column without formulas. Most columns repeat a few texts, so each is looked at once."""
    texts = {cell for cell in cells if type(cell) is str}
    return cells if all(_inert(text) is text for text in texts) else map(_inert, cells)


def _inert(cell: object) -> object:
    """The cell, quoted if a spreadsheet would run it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
