"""The site's downloadable data: every table of results as CSV and as strict JSON."""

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
    """Yield each non-empty table as CSV and as JSON. `steps` and `histories` are keyed by machine."""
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
            yield f"data/{name}.json", json_bytes({"schema": 1, "rows": rows})


def _survey_rows(archive: Archive) -> Iterator[_Row]:
    return ({"machine": each.name} | link.flat() for each in archive.machines for link in each.links)


def _time_rows(archive: Archive) -> Iterator[_Row]:
    for machine in archive.machines:
        rows = (each for found in machine.maps for each in found.rows.items())
        cells = {(side, name): cell for name, row in rows for side, cell in row.items()}
        for node, seconds in sorted(machine.times.items()):
            row = {"machine": machine.name, "case": node.case, "side": node.side, "seconds": seconds}
            cell = cells.get(node)
            yield row | {"first_side": cell and cell.base} | _estimate_columns(cell.level if cell else None)


def _mode_rows(archive: Archive) -> Iterator[_Row]:
    """Yield a row for each comparison of an execution mode, such as eager, with a baseline mode.

    A mode that was compared with no baseline also gets one row.
    """
    for machine in archive.machines:
        for table in machine.modes:
            gains = {each.row.case.name: each.gain for each in fastest_modes(table)}
            for row in table.rows:
                common = {
                    "machine": machine.name,
                    "case": row.case.name,
                    "side": table.side,
                    "seconds": row.seconds,
                    "first_call": row.first_call,
                    "break_even": row.break_even,
                    "examples_per_second": row.examples_per_second,
                    "times_as_fast_as_eager": getattr(gains.get(row.case.name), "ratio", None),
                }
                for label in list(row.multiples) or [""]:
                    yield common | {"over": label} | _estimate_columns(row.multiples.get(label))


def _cause_rows(archive: Archive) -> Iterator[_Row]:
    for machine in archive.machines:
        for found in machine.explanations:
            step = {"machine": machine.name, "case": found.name, "old": found.old, "new": found.new}
            for cause in found.causes:
                yield step | asdict(cause)


def _finding_rows(archive: Archive) -> Iterator[_Row]:
    claims = [(report, claim) for report in reports() for claim in report.claims]
    surveyed = [machine for machine in archive.machines if machine.links]
    for machine, (report, claim) in product(surveyed, claims):
        for query in (claim.then, claim.now):
            row = {"machine": machine.name, "report": report.address, "claim": claim.claim}
            row |= {"old": query.old.side, "old_case": query.old.case}
            row |= {"new": query.new.side, "new_case": query.new.case}
            verdict = {"reported": claim.reported, "holds": claim.holds(query, machine.links)}
            yield row | verdict | _estimate_columns(query.answer(machine.links))


def _step_rows(
    steps: Mapping[str, Sequence[HistoryStep]], histories: Mapping[str, History]
) -> Iterator[_Row]:
    for machine, history in histories.items():
        for step in steps[machine]:
            cause = step.check.cause if step.check else None
            yield {
                "machine": machine,
                "environment": step.line.environment,
                "benchmark": step.line.name,
                "parameters": ", ".join(step.line.parameters),
                "from": history.commits[step.old][0],
                "to": history.commits[step.new][0],
                "confirmed": step.confirmed,
                **_estimate_columns(step.estimate),
                "latest": step.latest,
                "cause": cause or None,
            }


def _estimate_columns(estimate: Estimate | None) -> _Row:
    return {key: getattr(estimate, key, None) for key in ("ratio", "low", "high")}


def _upgrade_rows(archive: Archive) -> Iterator[_Row]:
    return ({"machine": each.name} | ratio.flat() for each in archive.machines for ratio in each.upgrades)


def _slowdown_rows(archive: Archive) -> Iterator[_Row]:
    for machine in archive.machines:
        for _, slowdown in machine.slowdowns:
            yield {"machine": machine.name} | slowdown.as_json()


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
    writer.writerows(zip(*map(_escaped_column, columns), strict=True))
    return text.getvalue()


def _escaped_column(cells: Sequence[object]) -> Iterable[object]:
    """Return the column with formulas escaped. Most columns repeat a few strings, so each is checked once."""
    texts = {cell for cell in cells if type(cell) is str}
    if all(_escaped_cell(text) is text for text in texts):
        return cells
    return map(_escaped_cell, cells)


def _escaped_cell(cell: object) -> object:
    """Return the cell, with a leading apostrophe if a spreadsheet would run it as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return cell
