"""The one time of each case on each side, out of the many that a survey takes of it."""

import statistics
from collections.abc import Iterable

from perfcore.results.modes import ModeTable
from perfcore.results.surveys import CaseOnSide, Link


def times_in(links: Iterable[Link], tables: Iterable[ModeTable]) -> dict[CaseOnSide, float]:
    """That of its table of modes, which is on one scale with the others. Else the mean of all its times."""
    taken: dict[CaseOnSide, list[float]] = {}
    for link in (link for link in links if link.row.ratio):
        for node, seconds in ((link.old, link.row.old_seconds), (link.new, link.row.new_seconds)):
            if seconds:
                taken.setdefault(node, []).append(seconds)
    means = {node: statistics.geometric_mean(each) for node, each in taken.items()}
    return means | {CaseOnSide(each.side, row.case.name): row.seconds for each in tables for row in each.rows}
