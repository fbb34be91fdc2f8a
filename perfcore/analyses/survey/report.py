"""The tables that `perfcore survey` prints."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import geometric_mean

from perfcore.reports.model import Block, Paragraph, Table
from perfcore.results.cases import CaseResult
from perfcore.results.maps import MapCell, maps_of, terms_of, version_of
from perfcore.results.modes import ModeTable, mode_tables
from perfcore.results.surveys import Link
from perfcore.stats.estimates import Estimate
from perfcore.support.units import format_ratio, format_seconds

_MARKS = {"slower": "+", "faster": "-", "inconclusive": "?"}
_LEGEND = "Multiples of each row's first time. Against the release before: + slower, - faster, ? unsure."
_STEP_HEADER = ["case", "old", "new", "ratio", "interval", "verdict"]


def stored_blocks(links: Sequence[Link]) -> Iterator[Block]:
    """Yield the tables for a survey of the built-in cases, whose results are stored.

    The tables show each case's time by release, and the confirmed changes in speed. They also rank the
    implementations (modes) of each task by speed.
    """
    maps = maps_of(links)
    for each in maps:
        header = ["case", *map(version_of, each.sides)]
        rows = [[name, *(_map_cell(row.get(side)) for side in each.sides)] for name, row in each.rows.items()]
        yield from _titled(f"{each.framework} {each.terms}", header, rows)
        yield Paragraph(_LEGEND, "faint")
    steps = [_link_cells(link) for each in maps for link in each.steps()]
    yield from _titled("Established steps, the largest first", _STEP_HEADER, steps)
    other_terms = [_link_cells(link) for link in links if terms_of(link.old.side) != terms_of(link.new.side)]
    yield from _titled("Between sides with different terms", _STEP_HEADER, other_terms)
    for table in mode_tables(links):
        title = f"{table.task} on {table.side}, the fastest mode first"
        yield from _titled(title, ["mode", "step", "first call", "multiples"], list(_mode_rows(table)))


def printed_blocks(results: Mapping[tuple[str, ...], CaseResult]) -> Iterator[Block]:
    """Yield the result tables of a survey (a batch of comparisons) that is printed and not stored.

    For each side, a table compares several cases with one base case. A last table compares each
    case between sides. `results` is keyed by (old side, new side, old case, new case).
    """
    along = []
    variants = defaultdict(list)
    for (old, new, base, name), result in results.items():
        if old == new:
            variants[old, base].append(result)
        else:
            verdict = "; ".join([result.verdict_cell(), *result.warnings])
            along.append([name, old, new, *result.ratio_cells(), verdict])
    for (side, base), own in variants.items():
        header = ["case", own[0].measured.option, "multiple", "interval", "verdict"]
        yield from _titled(f"{side}, against {base}", header, list(_variant_rows(base, own)))
    yield from _titled("Along the sides", _STEP_HEADER, along)


def _variant_rows(base: str, results: list[CaseResult]) -> Iterator[list[str]]:
    """Yield table rows for the case `base` and each case compared with it, fastest first.

    The time shown for a case is the mean time of `base`, multiplied by the measured ratio of that
    case to `base`. Raw times are not shown: the machine's speed varies between comparisons, so raw
    times could rank the cases differently from the ratios.
    """
    times = [result.old_value for result in results if result.old_value]
    itself = [CaseResult(name=base, verdict=None, estimate=Estimate(1))] if times else []
    for result in sorted([*itself, *results], key=lambda result: result.ratio or math.inf):
        time = results[0].measured.format(geometric_mean(times) * result.ratio) if result.ratio else ""
        ratio, interval = result.ratio_cells()
        verdict = "; ".join([result.verdict_cell(), *result.warnings])
        yield [result.name, time, ratio, interval if result.pairs else "", verdict]


def _titled(title: str, header: list[str], rows: list[list[str]]) -> list[Block]:
    numbers = ["ratio", "time", "memory", "first-call", "multiple", "step", "first call"]
    return [Paragraph(title, "heading"), Table(header, rows, numbers)] if rows else []


def _map_cell(cell: MapCell | None) -> str:
    if cell is None:
        return ""
    if cell.level is None:
        return cell.status
    if cell.status == "base":
        return "1"
    return format_ratio(cell.level.ratio, 2) + _MARKS.get(cell.status, "")


def _link_cells(link: Link) -> list[str]:
    row = link.row
    old, new = link.pythons
    verdict = row.verdict_cell() if old == new else f"{row.verdict_cell()}, with Python {old} to {new}"
    return [row.name, link.old.side, link.new.side, *row.ratio_cells(), verdict]


def _mode_rows(table: ModeTable) -> Iterator[list[str]]:
    for row in table.rows:
        routes = [(label, route) for label, route in row.multiples.items() if route.links]
        multiples = (f"{format_ratio(route.ratio)} × {label} ({route.interval})" for label, route in routes)
        first_call = format_seconds(row.first_call) if row.first_call else ""
        yield [row.case.mode.name, format_seconds(row.seconds), first_call, "; ".join(multiples)]
    yield from ([mode, "", "", reason] for mode, reason in table.missing.items())
