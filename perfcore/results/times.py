"""Combines the many timings that `perfcore survey` stored into one time per case and side."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator

from perfcore.results.maps import Map
from perfcore.results.modes import ModeTable
from perfcore.results.surveys import CaseOnSide, Link


def times_in(
    links: Iterable[Link], tables: Iterable[ModeTable], maps: Iterable[Map]
) -> dict[CaseOnSide, float]:
    """Return one time for each case and side, consistent with the ratios measured between releases.

    Raw timings vary with the machine's load, so they would contradict those ratios. Instead, the
    ratios give a case's relative times across releases, and one factor converts these to seconds.
    The factor makes the time on the newest release found in `tables` equal the time given there. If
    no table has the case, the factor makes the geometric mean equal that of the raw timings.
    """
    readings = defaultdict(list)
    for link in links:
        if link.row.ratio:
            readings[link.old].append(link.row.old_seconds or 0)
            readings[link.new].append(link.row.new_seconds or 0)
    in_tables = {CaseOnSide(each.side, row.case.name): row.seconds for each in tables for row in each.rows}
    times = {node: statistics.geometric_mean(each) for node, each in readings.items()} | in_tables
    for levels in _connected_levels(maps):
        chosen = [node for node in levels if node in in_tables][-1:] or levels
        scale = statistics.geometric_mean(times[node] / levels[node] for node in chosen)
        times |= {node: scale * level for node, level in levels.items()}
    return times


def _connected_levels(maps: Iterable[Map]) -> Iterator[dict[CaseOnSide, float]]:
    """Yield dicts of one case's relative times on different releases.

    Each dict covers releases that were compared with each other, directly or through a chain of
    comparisons. Its values are multiples of the time on the first of those releases.
    """
    for release_map in maps:
        for name, row in release_map.rows.items():
            by_base: dict[str, dict[CaseOnSide, float]] = defaultdict(dict)
            for side, cell in row.items():
                if cell.level:
                    by_base[cell.base][CaseOnSide(side, name)] = cell.level.ratio
            yield from by_base.values()
