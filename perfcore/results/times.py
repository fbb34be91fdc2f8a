"""A single time for each case on each side, combined from a survey's many readings."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator

from perfcore.results.maps import Map
from perfcore.results.modes import ModeTable
from perfcore.results.surveys import CaseOnSide, Link


def times_in(
    links: Iterable[Link], tables: Iterable[ModeTable], maps: Iterable[Map]
) -> dict[CaseOnSide, float]:
    """Return one time for each case and side, such that a case's times agree with its measured ratios.

    Raw readings would not agree, since they vary with the machine's load. So a case's relative times across
    releases are multiplied by one common factor. The factor is chosen to match the case's time in the newest
    table of modes that has it. If no table has the case, the factor matches the geometric mean of its
    readings.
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
    """Yield a case's relative times for each group of releases that comparisons connect.

    Each time is a multiple of the case's time on the group's first release.
    """
    for release_map in maps:
        for name, row in release_map.rows.items():
            by_base: dict[str, dict[CaseOnSide, float]] = defaultdict(dict)
            for side, cell in row.items():
                if cell.level:
                    by_base[cell.base][CaseOnSide(side, name)] = cell.level.ratio
            yield from by_base.values()
