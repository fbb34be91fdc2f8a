"""All the data, as CSV and as strict JSON."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from perfcore.results.archive import Archive
from perfcore.results.commits import case_of

_Row = dict[str, Any]


def exports(archive: Archive) -> Iterator[tuple[str, str]]:
    """Each file's path and text."""
    kinds = {"survey": _survey_rows, "upgrades": _upgrade_rows, "slowdowns": _slowdown_rows}
    for name, rows in (kinds | {"history": _history_rows}).items():
        if first := next(rows(archive), None):
            yield f"data/{name}.csv", _as_csv(first.keys(), rows(archive))
            lines = ",\n".join(json.dumps(row, allow_nan=False) for row in rows(archive))
            yield f"data/{name}.json", f'{{"schema": 1, "rows": [\n{lines}\n]}}\n'


def _survey_rows(archive: Archive) -> Iterator[_Row]:
    return ({"machine": each.name} | link.flat() for each in archive.machines for link in each.links)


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
