"""How a survey is shown."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import geometric_mean

from perfcore.reports.model import Block, Paragraph, Table
from perfcore.results.cases import CaseResult
from perfcore.results.maps import MapCell, maps_of, terms_of, version_of
from perfcore.results.modes import ModeTable, mode_tables
from perfcore.results.surveys import Link
from perfcore.support.units import format_ratio, format_seconds

_MARKS = {"slower": "+", "faster": "-", "inconclusive": "?"}
_LEGEND = (
    "Times as multiples of each row's first. Against the release before: + slower, - faster, ? inconclusive."
)
_STEP_HEADER = ["case", "old", "new", "ratio", "interval", "verdict"]


def stored_blocks(links: Sequence[Link]) -> Iterator[Block]:
    """The maps, their steps, and each side's modes."""
    maps = maps_of(links)
    for each in maps:
        rows = [[name, *(_map_cell(row.get(side)) for side in each.sides)] for name, row in each.rows.items()]
        yield from _titled(
            f"{each.framework} {each.terms}".strip(), ["case", *map(version_of, each.sides)], rows
        )
        yield Paragraph(_LEGEND, "faint")
    steps = [_link_cells(link) for each in maps for link in each.steps()]
    yield from _titled("Established steps, the largest first", _STEP_HEADER, steps)
    other_terms = [_link_cells(link) for link in links if terms_of(link.old.side) != terms_of(link.new.side)]
    yield from _titled("Between sides with different terms", _STEP_HEADER, other_terms)
    for table in mode_tables(links):
        title = f"{table.task} on {table.side}, the fastest mode first"
        yield from _titled(title, ["mode", "step", "first call", "multiples"], list(_mode_rows(table)))


def printed_blocks(results: Mapping[tuple[str, ...], CaseResult]) -> Iterator[Block]:
    """Each side's variants, and the steps along the sides. The keys are two sides and two cases."""
    for side, base in dict.fromkeys((old, base) for old, new, base, _ in results if old == new):
        own = sorted(
            (r for key, r in results.items() if key[:2] == (side, side)), key=lambda r: r.ratio or math.inf
        )
        # Times are the ratios on one scale, so that the machine's changes of speed cannot reorder them.
        scale = geometric_mean([each.old_seconds for each in own if each.old_seconds] or [math.inf])
        rows = [
            [
                r.name,
                format_seconds(scale * r.ratio) if r.ratio else "",
                *r.ratio_cells(),
                "; ".join([r.verdict_cell(), *r.warnings]),
            ]
            for r in own
        ]
        if scale < math.inf:
            rows.insert(
                sum((r.ratio or 1) < 1 for r in own), [base, format_seconds(scale), format_ratio(1), "", ""]
            )
        yield from _titled(
            f"{side}, against {base}", ["case", "time", "multiple", "interval", "verdict"], rows
        )
    along = [
        [r.name, old, new, *r.ratio_cells(), r.verdict_cell()]
        for (old, new, *_), r in results.items()
        if old != new
    ]
    yield from _titled("Along the sides", _STEP_HEADER, along)


def _titled(title: str, header: list[str], rows: list[list[str]]) -> list[Block]:
    numbers = ["ratio", "time", "multiple", "step", "first call"]
    return [Paragraph(title, "heading"), Table(header, rows, numbers)] if rows else []


def _map_cell(cell: MapCell | None) -> str:
    if cell is None or cell.level is None:
        return cell.status if cell else ""
    return "1" if cell.status == "base" else format_ratio(cell.level.ratio, 2) + _MARKS.get(cell.status, "")


def _link_cells(link: Link) -> list[str]:
    row, (old, new) = link.row, link.pythons
    verdict = row.verdict_cell() + f", with Python {old} to {new}" * (old != new)
    return [row.name, link.old.side, link.new.side, *row.ratio_cells(), verdict]


def _mode_rows(table: ModeTable) -> Iterator[list[str]]:
    for row in table.rows:
        multiples = (
            f"{format_ratio(r.ratio)} × {label} ({r.interval})"
            for label, r in row.multiples.items()
            if r.links
        )
        first_call = format_seconds(row.first_call) if row.first_call else ""
        yield [row.case.mode.name, format_seconds(row.seconds), first_call, "; ".join(multiples)]
    yield from ([mode, "", "", reason] for mode, reason in table.missing.items())
