"""Tables ("maps") of each case's time on a framework's releases, relative to the first release."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from perfcore.results.routes import Route, routes_from
from perfcore.results.surveys import CaseOnSide, Link
from perfcore.support.ordering import name_order
from perfcore.workloads import cases

# Each framework has a map with one thread and no terms, and a second map with these terms.
ALL_THREADS = "threads=all"


@dataclass(frozen=True)
class MapCell:
    """One case on one release, in a table of relative times.

    `level` is the case's time as a multiple of its time on the release `base`. `step` is the comparison with
    the previous release.

    `status` is normally the verdict of `step`. It is "base" if this release is itself the `base`. It is
    "skipped" or "failed" if the case has no time, and `reason` then says why.
    """

    status: str
    reason: str = ""
    base: str = ""
    level: Route | None = None
    step: Link | None = None


@dataclass(frozen=True)
class Map:
    """A table of relative times, with a row for each case and a column for each release of one framework.

    `sides` names the columns. `terms` has the settings that all the columns share, such as threads=2.
    """

    framework: str
    terms: str
    sides: list[str]
    rows: dict[str, dict[str, MapCell]]

    def links_of(self, name: str, links: Iterable[Link]) -> list[Link]:
        """Return the comparisons in `links` that time the case `name` on two releases in this table.

        Comparisons with a side that is not in the table are left out, because that side may have other
        settings, such as another number of threads.
        """
        row = self.rows[name]
        own = (link for link in links if link.row.old_case == link.row.name == name)
        return [link for link in own if link.batch.old.name in row and link.batch.new.name in row]

    def slower_steps(self, least: float) -> list[Link]:
        """Return the comparisons in which a release took at least `least` times as long as the one before."""
        cells = (cell for row in self.rows.values() for cell in row.values())
        steps = (cell.step for cell in cells if cell.step and cell.status == "slower")
        return [step for step in steps if (step.row.ratio or 0) >= least]

    def steps(self) -> list[Link]:
        """Return the comparisons of consecutive releases that found a change, the largest change first."""
        cells = (cell for row in self.rows.values() for cell in row.values())
        found = [cell.step for cell in cells if cell.step and cell.status in ("slower", "faster")]
        return sorted(found, key=lambda link: -abs(math.log(link.row.ratio or 1)))


def release_of(side: str) -> str:
    return side.partition(" ")[0]


def version_of(side: str) -> str:
    return release_of(side).partition("-")[2] or side


def terms_of(side: str) -> str:
    return side.partition(" ")[2]


def maps_of(links: Iterable[Link]) -> list[Map]:
    groups: dict[tuple[str, str], dict[str, list[Link]]] = {}
    for link in links:
        framework = cases()[link.old.case].mode.framework
        terms = terms_of(link.old.side)
        if framework and link.old.case == link.new.case and terms == terms_of(link.new.side):
            groups.setdefault((framework, terms), {}).setdefault(link.old.case, []).append(link)
    maps = []
    for (framework, terms), by_case in sorted(groups.items()):
        if rows := {name: _row(by_case[name]) for name in cases() if has_comparison(by_case.get(name, ()))}:
            sides = sorted({side for row in rows.values() for side in row}, key=side_order)
            maps.append(Map(framework, terms, sides, rows))
    return maps


def has_comparison(links: Iterable[Link]) -> bool:
    """Return whether any stored result in `links` compares two different cases or two sides.

    A skipped case is stored as if it had been compared with itself, and so does not count.
    """
    return any(link.old != link.new for link in links)


def side_order(side: str) -> tuple[str, tuple[int, ...], str]:
    return name_order(release_of(side))


def _row(links: Sequence[Link]) -> dict[str, MapCell]:
    ends = {node for link in links for node in (link.old, link.new)}
    nodes = sorted(ends, key=lambda node: side_order(node.side))
    measured = [link for link in links if link.row.ratio]
    timed = [node for node in nodes if times_of(node, measured)]
    cells: dict[CaseOnSide, MapCell] = {}
    for base in nodes:
        if base in cells:
            continue
        if base not in timed:
            cells[base] = _without_time(base, links)
            continue
        routes = routes_from(base, measured)
        for node in filter(routes.__contains__, nodes):
            # An interrupted survey leaves links that skip a release. Taken as steps, they would blame the
            # wrong release.
            before = [each for each in timed if nodes.index(each) < nodes.index(node)][-1:]
            step = next((link for link in measured if link.new == node != base and link.old in before), None)
            if node == base:
                status = "base"
            elif step:
                status = str(step.row.verdict)
            else:
                status = "inconclusive"
            level = routes[node]
            if step and (previous := cells[step.old].level):
                level = _route_consistent_with(step, previous, level)
            cells[node] = MapCell(status, "", base.side, level, step)
    return {node.side: cells[node] for node in nodes}


def _route_consistent_with(step: Link, previous: Route, narrowest: Route) -> Route:
    """Choose the chain of comparisons from which a release's time in the table is computed.

    Each chain multiplies measured ratios, to give a release's time relative to the base release.
    `narrowest` is the most precise chain for this release, and `previous` is the one for the release before.

    `step` compares this release directly with the release before, and the table must not contradict it. If
    the two chains imply a change outside the interval of `step`, return `previous` extended by `step`.
    """
    assert step.row.estimate
    moved = narrowest.ratio / previous.ratio
    if step.row.estimate.above(moved) or step.row.estimate.below(moved):
        return previous.then(step, forwards=True)
    return narrowest


def times_of(node: CaseOnSide, links: Iterable[Link], first_call: bool = False) -> list[float]:
    """Return every time that the comparisons in `links` recorded for `node`, a case on one side.

    With `first_call`, return the durations of the case's first call instead.
    """
    found = []
    for link in links:
        row = link.row
        times = (row.old_first_call, row.new_first_call) if first_call else (row.old_seconds, row.new_seconds)
        found += [time for end, time in zip((link.old, link.new), times, strict=True) if end == node and time]
    return found


def _without_time(node: CaseOnSide, links: Sequence[Link]) -> MapCell:
    for link in sorted(links, key=lambda link: link.batch.date, reverse=True):
        if link.failing_end == node and link.row.verdict in ("skipped", "failed"):
            return MapCell(str(link.row.verdict), link.row.reason or "")
    return MapCell("inconclusive", "no release that it was compared with gave a time")
