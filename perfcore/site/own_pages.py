"""The pages about perfcore's own cases, for one machine."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from typing import TypeVar

from markupsafe import Markup

from perfcore.results.archive import Machine
from perfcore.results.commits import result_of
from perfcore.results.grid import grid_of
from perfcore.results.maps import Map, maps_of, side_order, version_of
from perfcore.results.modes import ModeTable, mode_tables
from perfcore.results.series import History
from perfcore.site.charts import Chart, Point, history_charts, line_charts
from perfcore.site.findings import reports
from perfcore.site.project import Project
from perfcore.site.rendering import Page, render, side_title
from perfcore.site.slowdown_pages import largest, shown_slowdowns, slowdown_pages
from perfcore.site.upgrade_pages import upgrade_pages
from perfcore.support.ordering import name_order
from perfcore.workloads import cases

_Entry = TypeVar("_Entry")


class OwnPages:
    """The front page, the slowdowns and upgrades, a page for each workload, and the findings."""

    def __init__(self, machine: Machine, history: History, project: Project) -> None:
        self.machine, self.history, self.project = machine, history, project
        self.maps, self.modes = maps_of(machine.links), mode_tables(machine.links)
        self._plain_maps, self.slowdowns = (
            [each for each in self.maps if not each.terms],
            shown_slowdowns(machine),
        )
        self.grid = grid_of(map(result_of, machine.runs))
        shown = {*(link.old.case for link in machine.links), *self.grid.rows, *history.earlier}
        names = (case.workload for name, case in cases().items() if name in shown)
        # The workloads with any result, and a sentence about each.
        self.workloads = {name: _summary_of(name) for name in names}

    @property
    def menu(self) -> dict[str, str]:
        """By a page's name, its entry."""
        own = {"workloads": "Workloads", "findings": "Findings"} if self.workloads else {}
        return ({"slowdowns": "Known slowdowns"} if self.slowdowns else {}) | own

    def front(self) -> Iterator[Markup]:
        if self.workloads:
            shown = {"largest": largest(self.slowdowns, each_framework=2), "count": len(self.slowdowns)}
            yield render("front.html", maps=self.maps, upgrades=self._plain_maps, **shown)
        yield from (self._map(each) for each in map(_for_the_front, self.maps) if each.rows)
        if self.maps:
            yield render("run.html", project=self.project)
        else:
            for workload, summary in self.workloads.items():
                yield from self._latest(workload, heading=workload, summary=summary)

    def pages(self) -> Iterator[Page]:
        yield from slowdown_pages(self.slowdowns, self.modes)
        yield from upgrade_pages(self._plain_maps, self.machine.upgrades, self.slowdowns)
        yield from (Page(name, name, self._workload(name)) for name in self.workloads)
        if self.workloads:
            yield Page("workloads", "Workloads", [render("workloads.html", workloads=self.workloads)])
            findings = render("findings.html", reports=reports(), links=self.machine.links)
            yield Page("findings", "Findings", [findings])

    def _map(self, found: Map) -> Markup:
        """Without the releases that none of its rows has."""
        sides = [side for side in found.sides if any(side in row for row in found.rows.values())]
        pages = {each.link.new: each.page for each in self.slowdowns}
        return render("map.html", map=replace(found, sides=sides), step_pages=pages)

    def _workload(self, workload: str) -> Iterator[Markup]:
        yield render("title.html", heading=workload, text=self.workloads[workload])
        for each in self.maps:
            if rows := _only(workload, each.rows):
                yield self._map(replace(each, rows=rows))
                charts = [chart for name in rows for chart in _by_release(name, each)]
                yield render("releases.html", map=each, rows=rows, charts=charts)
        if tables := [table for table in self.modes if table.task.startswith(f"{workload}.")]:
            yield _modes(tables)
        if charts := list(self._by_batch_size(workload)):
            yield render("rates.html", charts=charts)
        yield from self._latest(workload, heading="The latest commit measured", summary="")
        if charts := [chart for name in _only(workload, cases()) for chart in self._by_commit(name)]:
            task_changed = bool(_only(workload, self.history.earlier))
            yield render("history.html", history=self.history, charts=charts, task_changed=task_changed)

    def _by_commit(self, name: str) -> Iterator[Chart]:
        earlier = self.history.earlier.get(name, {})
        marked = {f", task version {version}": series for version, series in earlier.items()}
        marked[", today's task" if earlier else ""] = self.history.own.get(name, {})
        return history_charts(name.partition(".")[2], marked, self.history, "seconds")

    def _by_batch_size(self, workload: str) -> Iterator[Chart]:
        """Examples per second on each side. A survey's rate takes the place of a commit's."""
        rows = self.grid.rows
        for side in sorted({*self.grid.releases, *(table.side for table in self.modes)}, key=name_order):
            rates = {name: row[side].examples_per_second for name, row in rows.items() if side in row}
            for table in (table for table in self.modes if table.side == side):
                rates |= {row.case.name: row.examples_per_second for row in table.rows}
            own = [(cases()[name], rate) for name, rate in _only(workload, rates).items() if rate]
            sizes = sorted({case.size for case, _ in own if case.size.isdecimal()}, key=int)
            lines: dict[str, list[Point]] = {}
            for case, rate in own:
                if case.size in sizes:
                    lines.setdefault(case.mode.name, []).append(Point(sizes.index(case.size), rate))
            if len(sizes) > 1:
                yield from line_charts(side_title(side), lines, sizes, "")

    def _latest(self, workload: str, **texts: str) -> Iterator[Markup]:
        if rows := _only(workload, self.grid.rows):
            commit = self.machine.runs[-1].commit
            yield render("latest.html", rows=rows, releases=self.grid.releases, commit=commit, **texts)


def _only(workload: str, by_case: Mapping[str, _Entry]) -> dict[str, _Entry]:
    return {name: entry for name, entry in by_case.items() if cases()[name].workload == workload}


def _summary_of(workload: str) -> str:
    return (import_module(f"perfcore.workloads.{workload}").__doc__ or "").partition("\n")[0]


def _for_the_front(found: Map) -> Map:
    """A map less its rows that would be mostly gaps, and the reported ones. Their workloads' pages have them.

    A reported case was chosen for being extreme, so it says little of a release as a whole.
    """
    own = {name: row for name, row in found.rows.items() if cases()[name].workload != "reported"}
    sides = {side for row in own.values() for side in row}
    rows = {name: row for name, row in own.items() if 4 * len(row) >= len(sides)}
    return replace(found, rows=rows or own)


def _modes(tables: list[ModeTable]) -> Markup:
    """The tables of modes. Each framework's fullest release is open, or of several the newest."""
    by_side: dict[str, list[ModeTable]] = {}
    for table in sorted(tables, key=lambda table: side_order(table.side), reverse=True):
        by_side.setdefault(table.side, []).append(table)
    sides = sorted(by_side, key=lambda side: -sum(len(table.rows) for table in by_side[side]))
    opened = {side.partition("-")[0]: side for side in reversed(sides)}.values()
    shown = sorted(by_side, key=lambda side: side not in opened)
    return render("modes.html", by_side={side: by_side[side] for side in shown}, opened=opened)


def _by_release(name: str, found: Map) -> Iterator[Chart]:
    """A case's time by release. Stretches that no comparison joins are separate lines."""
    lines: dict[str, list[Point]] = {}
    for place, side in enumerate(found.sides):
        if (cell := found.rows[name].get(side)) and cell.seconds and (level := cell.level):
            scale = cell.seconds / level.ratio
            ends = (scale * level.low, scale * level.high) if level.low and level.high else ()
            lines.setdefault(f"from {version_of(cell.base)}", []).append(Point(place, cell.seconds, *ends))
    if len(lines) == 1:
        lines = {"": lines.popitem()[1]}
    return line_charts(name.partition(".")[2], lines, list(map(version_of, found.sides)), "seconds")
