"""The pages about perfcore's own cases, for one machine."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from markupsafe import Markup

from perfcore.results.archive import Machine
from perfcore.results.commits import result_of
from perfcore.results.grid import Grid, grid_of
from perfcore.results.maps import Map, MapCell, maps_of, release_of, version_of
from perfcore.results.modes import ModeTable, mode_tables
from perfcore.results.series import History
from perfcore.site.charts import Chart, Point, line_charts
from perfcore.site.findings import reports
from perfcore.site.headlines import headlines, side_title
from perfcore.site.other_pages import history_charts
from perfcore.site.rendering import Page, section
from perfcore.support.ordering import name_order
from perfcore.workloads import cases


@dataclass
class OwnPages:
    machine: Machine
    history: History

    @cached_property
    def maps(self) -> list[Map]:
        return maps_of(self.machine.links)

    @cached_property
    def modes(self) -> list[ModeTable]:
        return mode_tables(self.machine.links)

    @cached_property
    def grid(self) -> Grid:
        return grid_of(map(result_of, self.machine.runs))

    @cached_property
    def workloads(self) -> dict[str, str]:
        """The workloads with any result, and a sentence about each."""
        surveyed = {link.old.case for link in self.machine.links}
        shown = {*surveyed, *self.grid.rows, *self.history.earlier}
        names = (case.workload for name, case in cases().items() if name in shown)
        return {name: importlib.import_module(f"perfcore.workloads.{name}").__doc__ or "" for name in names}

    def front(self) -> Iterator[Markup]:
        # A case with a handful of releases would be mostly gaps. Its workload's page has it.
        maps = [
            replace(
                each,
                rows={n: row for n, row in each.rows.items() if 4 * len(row) >= len(each.sides)} or each.rows,
            )
            for each in self.maps
        ]
        slower, faster = (headlines(maps, self.modes, *asked) for asked in (("slower", 6), ("faster", 4)))
        if self.workloads:
            yield section("headlines", slower=slower, faster=faster, maps=maps)
        yield from (section("map", map=each) for each in maps)
        if not self.maps:
            for workload, summary in self.workloads.items():
                yield self._latest(workload, heading=workload, summary=summary)

    def pages(self) -> Iterator[Page]:
        yield from (Page(name, name, self._workload(name)) for name in self.workloads)
        if self.workloads:
            yield Page(
                "findings", "Findings", [section("findings", reports=reports(), links=self.machine.links)]
            )

    def _workload(self, workload: str) -> Iterator[Markup]:
        yield section("title", heading=workload, text=self.workloads[workload])
        for each in self.maps:
            rows = {name: row for name, row in each.rows.items() if cases()[name].workload == workload}
            if rows:
                charts = [chart for name, row in rows.items() for chart in _by_release(name, row, each)]
                yield section("releases", map=each, rows=rows, charts=charts)
        yield from self._modes([table for table in self.modes if table.task.startswith(f"{workload}.")])
        if charts := list(self._by_batch_size(workload)):
            text = "Against the number of chains in a batch. Higher is faster."
            yield section("charts", heading="Examples per second", text=text, charts=charts)
        yield self._latest(workload, heading="The latest commit measured", summary="")
        names = [name for name, case in cases().items() if case.workload == workload]
        if charts := [chart for name in names for chart in self._by_commit(name)]:
            text = "The time of a step. Commits are not paired, so noise moves these lines too."
            if any(name in self.history.earlier for name in names):
                text += " Where a task changed, a new line starts: its times cannot be set against the old."
            yield section("charts", heading="History by commit", text=text, charts=charts)

    def _by_commit(self, name: str) -> Iterator[Chart]:
        earlier = self.history.earlier.get(name, {})
        marked = {f", task version {version}": series for version, series in earlier.items()}
        marked[", today's task" if earlier else ""] = self.history.own.get(name, {})
        return history_charts(name.partition(".")[2], marked, self.history, "seconds")

    def _modes(self, tables: list[ModeTable]) -> Iterator[Markup]:
        """The tables of modes. Each framework's fullest release is open, or of several the newest."""
        by_side: dict[str, list[ModeTable]] = {}
        for table in sorted(tables, key=lambda table: name_order(release_of(table.side)), reverse=True):
            by_side.setdefault(table.side, []).append(table)
        sides = sorted(by_side, key=lambda side: -sum(len(table.rows) for table in by_side[side]))
        opened = {side.partition("-")[0]: side for side in reversed(sides)}.values()
        if tables:
            shown = sorted(by_side, key=lambda side: side not in opened)
            yield section("modes", by_side={side: by_side[side] for side in shown}, opened=opened)

    def _by_batch_size(self, workload: str) -> Iterator[Chart]:
        rates = {
            (side, name): cell.examples_per_second
            for name, row in self.grid.rows.items()
            for side, cell in row.items()
        }
        rates |= {
            (table.side, row.case.name): row.examples_per_second for table in self.modes for row in table.rows
        }
        found = {key: rate for key, rate in rates.items() if rate and cases()[key[1]].workload == workload}
        for side in sorted({side for side, _ in found}, key=name_order):
            own = [(cases()[name], rate) for (each, name), rate in found.items() if each == side]
            sizes = sorted({case.size for case, _ in own if case.size.isdecimal()}, key=int)
            lines: dict[str, list[Point]] = {}
            for case, rate in own:
                if case.size in sizes:
                    lines.setdefault(case.mode.name, []).append(Point(sizes.index(case.size), rate))
            if len(sizes) > 1:
                yield from line_charts(side_title(side), lines, sizes, "")

    def _latest(self, workload: str, heading: str, summary: str) -> Markup:
        rows = {name: row for name, row in self.grid.rows.items() if cases()[name].workload == workload}
        if not rows:
            return Markup()
        commit = self.machine.runs[-1].commit
        return section(
            "latest", heading=heading, summary=summary, rows=rows, releases=self.grid.releases, commit=commit
        )


def _by_release(name: str, row: dict[str, MapCell], found: Map) -> Iterator[Chart]:
    """A case's time by release. Stretches that no comparison joins are separate lines."""
    lines: dict[str, list[Point]] = {}
    for place, side in enumerate(found.sides):
        if (cell := row.get(side)) and cell.seconds and cell.level:
            scale = cell.seconds / cell.level.ratio
            ends = (
                (scale * cell.level.low, scale * cell.level.high)
                if cell.level.low and cell.level.high
                else ()
            )
            lines.setdefault(f"from {version_of(cell.base)}", []).append(Point(place, cell.seconds, *ends))
    ticks = [version_of(side) for side in found.sides]
    return line_charts(
        name.partition(".")[2], lines if len(lines) != 1 else {"": lines.popitem()[1]}, ticks, "seconds"
    )
