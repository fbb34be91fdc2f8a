"""A survey for people: as plain text, and as Markdown."""

import math
from collections.abc import Iterable, Iterator, Sequence
from statistics import geometric_mean

from perfcore.analyses.survey.scripts import ScriptRatio
from perfcore.reports.terminal import escaped, print_markdown_table, print_table, print_text
from perfcore.results.maps import Cell, Map, maps_of, terms_of, version_of
from perfcore.results.modes import ModeTable, mode_tables
from perfcore.results.surveys import Link
from perfcore.support.units import format_interval, format_ratio, format_seconds
from perfcore.timing.summary import Row

_Table = tuple[str, list[str], list[list[str]]]
_MARKS = {"slower": "+", "faster": "-", "inconclusive": "?"}
_LEGEND = (
    "Times as multiples of each row's first. Against the release before: + slower, - faster, ? inconclusive."
)


def print_survey(links: Sequence[Link], markdown: bool) -> None:
    _print(_tables(links), markdown)


def print_script_survey(ratios: Sequence[ScriptRatio], markdown: bool) -> None:
    sides = dict.fromkeys(each.new for each in ratios if each.old == each.new)
    tables = [_variant_table([each for each in ratios if each.old == each.new == side]) for side in sides]
    along = [
        [each.new_case, each.old, each.new, *_figures(each.row), _verdict(each.row)]
        for each in ratios
        if each.old != each.new
    ]
    _print(
        [*tables, ("Along the sides", ["case", "old", "new", "ratio", "interval", "verdict"], along)],
        markdown,
    )


def _variant_table(ratios: Sequence[ScriptRatio]) -> _Table:
    """Times are the ratios on one scale, so that the machine's changes of speed cannot reorder them."""
    hub = geometric_mean([each.row.old_seconds for each in ratios if each.row.old_seconds] or [math.inf])
    rows = [Row(ratios[0].old_case, None, 1.0)] * (hub < math.inf) + [each.row for each in ratios]
    rows.sort(key=lambda row: row.ratio or math.inf)
    cells = [
        [
            row.name,
            format_seconds(hub * row.ratio) if row.ratio else "",
            *_figures(row),
            "; ".join([_verdict(row), *row.warnings]),
        ]
        for row in rows
    ]
    return (
        f"{ratios[0].new}, against {ratios[0].old_case}",
        ["case", "time", "multiple", "interval", "verdict"],
        cells,
    )


def _figures(row: Row) -> list[str]:
    return [
        format_ratio(row.ratio) if row.ratio else "",
        format_interval(row.low, row.high) if row.pairs else "",
    ]


def _verdict(row: Row) -> str:
    return ": ".join(filter(None, [row.verdict, row.reason]))


def _print(tables: Iterable[_Table], markdown: bool) -> None:
    for title, header, rows in tables:
        if rows:
            print_text(f"{escaped(title) if markdown else title}\n")
            (print_markdown_table if markdown else print_table)(header, rows)
            print_text()


def _tables(links: Sequence[Link]) -> Iterator[_Table]:
    maps = maps_of(links)
    yield from map(_map_table, maps)
    header = ["case", "old", "new", "ratio", "interval", "verdict"]
    yield (
        "Established steps, the largest first",
        header,
        [_row(link) for each in maps for link in each.steps()],
    )
    other_terms = [link for link in links if terms_of(link.old.side) != terms_of(link.new.side)]
    yield "Between sides with different terms", header, [_row(link) for link in other_terms]
    header = ["side", "task", "mode", "step", "first call", "multiples"]
    yield "Modes, the fastest first", header, [row for each in mode_tables(links) for row in _mode_rows(each)]


def _map_table(found: Map) -> _Table:
    title = f"{' '.join(filter(None, [found.framework, found.terms]))}. {_LEGEND}"
    rows = [[name, *(_cell(row.get(side)) for side in found.sides)] for name, row in found.rows.items()]
    return title, ["case", *map(version_of, found.sides)], rows


def _cell(cell: Cell | None) -> str:
    if cell is None or cell.level is None:
        return cell.status if cell else ""
    if cell.status == "base":
        return "1"
    return format_ratio(cell.level.ratio, decimals=2) + _MARKS.get(cell.status, "")


def _row(link: Link) -> list[str]:
    row, (old, new) = link.row, link.pythons
    verdict = f"{row.verdict}: {row.reason}" if row.reason else row.verdict
    verdict += f", with Python {old} to {new}" if old != new else ""
    ratio = format_ratio(row.ratio) if row.ratio else ""
    return [row.new_case, link.old.side, link.new.side, ratio, format_interval(row.low, row.high), verdict]


def _mode_rows(table: ModeTable) -> Iterator[list[str]]:
    for row in table.rows:
        multiples = "; ".join(
            f"{format_ratio(route.ratio)} × {label} ({format_interval(route.low, route.high)})"
            for label, route in row.multiples.items()
            if route.links
        )
        first_call = format_seconds(row.first_call) if row.first_call else ""
        yield [table.side, table.task, row.case.mode.name, format_seconds(row.seconds), first_call, multiples]
    yield from ([table.side, table.task, mode, "", "", reason] for mode, reason in table.missing.items())
