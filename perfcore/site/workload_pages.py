"""The web page of each built-in workload: its fastest implementations, their code, and charts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from itertools import groupby
from typing import TypeVar

from markupsafe import Markup

from perfcore.results.archive import Machine
from perfcore.results.commits import result_of
from perfcore.results.fastest import clear_winner, fastest_modes
from perfcore.results.glossary import glossary
from perfcore.results.grid import grid_of
from perfcore.results.maps import Map, side_order, version_of
from perfcore.results.modes import ModeTable
from perfcore.results.series import History
from perfcore.site.charts import Chart, Point, history_charts, line_charts
from perfcore.site.gpu_tables import gpu_table
from perfcore.site.programs import PastedProgram, newest_release_for, program_for
from perfcore.site.rendering import File, Page, render, side_title
from perfcore.site.slowdown_pages import ShownSlowdown, map_section
from perfcore.support.ordering import name_order
from perfcore.workloads import cases
from perfcore.workloads.declaration import Case

_Entry = TypeVar("_Entry")


@dataclass(frozen=True)
class ModeProgram:
    """A case's standalone program, and the command that runs it on the newest release that supports it."""

    case: Case
    program: PastedProgram
    command: str


class WorkloadPages:
    """A builder of the pages for the workloads that have results on one machine.

    `summaries` maps each of those workloads to a one-sentence description.
    """

    def __init__(self, machine: Machine, history: History, slowdowns: list[ShownSlowdown]) -> None:
        self.machine = machine
        self.history = history
        self.slowdowns = slowdowns
        self.grid = grid_of(map(result_of, machine.runs))
        shown = {*(link.old.case for link in machine.links), *self.grid.rows, *history.earlier}
        names = (case.workload for name, case in cases().items() if name in shown)
        self.summaries = {name: _summary_of(name) for name in names}

    def pages(self) -> Iterator[Page]:
        yield from (Page(name, name, self._sections(name)) for name in self.summaries)
        if self.summaries:
            yield Page("workloads", "Workloads", [render("workloads.html", workloads=self.summaries)])

    def files(self) -> Iterator[File]:
        for workload in self.summaries:
            programs = (each.program for own in _programs_by_mode(workload).values() for each in own)
            yield from ((f"programs/{each.file}", each.text) for each in programs)

    def latest(self, workload: str, **texts: str) -> Iterator[Markup]:
        """Yield the table of the workload's times at the latest commit, if there are any."""
        if rows := _in_workload(workload, self.grid.rows):
            commit = self.machine.runs[-1].commit
            yield render("latest.html", rows=rows, releases=self.grid.releases, commit=commit, **texts)

    def _sections(self, workload: str) -> Iterator[Markup]:
        text = f"{self.summaries[workload]} {glossary()['sizes'].get(workload, '')}"
        yield render("title.html", heading=workload, text=text)
        tables = [table for table in self.machine.modes if table.task.startswith(f"{workload}.")]
        by_side, chosen = _tables_by_side(tables)
        if best := [each for side in chosen for table in by_side[side] for each in fastest_modes(table)]:
            best.sort(key=lambda each: each.table.task)
            yield render("fastest.html", best=best, clear_winner=clear_winner)
        if own := [each for each in self.slowdowns if each.case.workload == workload]:
            yield render("workload_slowdowns.html", shown=own)
        yield render("code.html", modes=_programs_by_mode(workload), workload=workload)
        if tables:
            yield render("modes.html", by_side=by_side)
        if charts := list(self._batch_size_charts(workload)):
            yield render("rates.html", charts=charts)
        yield from self._release_sections(workload)
        yield from gpu_table(link for link in self.machine.links if link.new.case.startswith(f"{workload}."))
        # A page shows only one time for each case, and a survey's time is preferred to a commit's.
        if not any(cases()[node.case].workload == workload for node in self.machine.times):
            yield from self.latest(workload, heading="The latest commit measured", summary="")
        if charts := [
            chart for name in _in_workload(workload, cases()) for chart in self._commit_charts(name)
        ]:
            task_changed = bool(_in_workload(workload, self.history.earlier))
            yield render("history.html", history=self.history, charts=charts, task_changed=task_changed)

    def _release_sections(self, workload: str) -> Iterator[Markup]:
        """Yield each framework's tables of the workload's times by release, followed by their charts."""
        parts = (replace(each, rows=_in_workload(workload, each.rows)) for each in self.machine.maps)
        for _, own in groupby((each for each in parts if each.rows), lambda each: each.framework):
            maps = list(own)
            yield map_section(maps, self.machine.maps, self.slowdowns)
            for each in maps:
                charts = [chart for name in each.rows for chart in _release_charts(name, each)]
                yield render("releases.html", map=each, charts=charts, times=self.machine.times)

    def _commit_charts(self, name: str) -> Iterator[Chart]:
        """Yield the charts of a case's time by commit, with a separate line for each version of the case."""
        earlier = self.history.earlier.get(name, {})
        by_suffix = {f", task version {version}": series for version, series in earlier.items()}
        current_suffix = ", today's task" if earlier else ""
        by_suffix[current_suffix] = self.history.own.get(name, {})
        return history_charts(name.partition(".")[2], by_suffix, self.history, "seconds")

    def _batch_size_charts(self, workload: str) -> Iterator[Chart]:
        """Yield one chart per side, which plots examples per second against batch size.

        If a case has results from both `perfcore survey` and the commit history, the survey's is used.
        """
        rows = self.grid.rows
        tables = self.machine.modes
        for side in sorted({*self.grid.releases, *(table.side for table in tables)}, key=name_order):
            rates = {name: row[side].examples_per_second for name, row in rows.items() if side in row}
            for table in tables:
                if table.side == side:
                    rates |= {row.case.name: row.examples_per_second for row in table.rows}
            own = [(cases()[name], rate) for name, rate in _in_workload(workload, rates).items() if rate]
            sizes = sorted({case.size for case, _ in own if case.size.isdecimal()}, key=int)
            lines: dict[str, list[Point]] = {}
            for case, rate in own:
                if case.size in sizes:
                    lines.setdefault(case.mode.name, []).append(Point(sizes.index(case.size), rate))
            if len(sizes) > 1:
                yield from line_charts(side_title(side), lines, sizes, "")


def _in_workload(workload: str, by_case: Mapping[str, _Entry]) -> dict[str, _Entry]:
    return {name: entry for name, entry in by_case.items() if cases()[name].workload == workload}


def _summary_of(workload: str) -> str:
    """Return the first line of the docstring of the workload's package."""
    return (import_module(f"perfcore.workloads.{workload}").__doc__ or "").partition("\n")[0]


@cache
def _programs_by_mode(workload: str) -> dict[str, list[ModeProgram]]:
    """Return a standalone program for each of the workload's cases, at the first input size only.

    The programs are grouped by execution mode, such as `jax_jit`. If an operation has a source file
    of its own, its programs are grouped under the operation's name instead.
    """
    found: dict[str, list[ModeProgram]] = {}
    for case in _in_workload(workload, cases()).values():
        if case.size == case.operation.sizes[0]:
            release = newest_release_for(case)
            program = program_for(case, [release] if release else [])
            command = program.command(release) if release and program.whole else ""
            name = case.operation.name if case.operation.file else case.mode.name
            found.setdefault(name, []).append(ModeProgram(case, program, command))
    return found


def _tables_by_side(tables: list[ModeTable]) -> tuple[dict[str, list[ModeTable]], list[str]]:
    """Return the tables grouped by side, and the list of sides that the page should feature.

    One side is featured for each framework: the side with the most rows, or the newest in a tie. The featured
    sides come first in the returned dictionary.
    """
    by_side: dict[str, list[ModeTable]] = {}
    for table in sorted(tables, key=lambda table: side_order(table.side), reverse=True):
        by_side.setdefault(table.side, []).append(table)
    sides = sorted(by_side, key=lambda side: -sum(len(table.rows) for table in by_side[side]))
    chosen = sorted({side.partition("-")[0]: side for side in reversed(sides)}.values())
    return {side: by_side[side] for side in (*chosen, *by_side)}, chosen


def _release_charts(name: str, found: Map) -> Iterator[Chart]:
    """Yield charts of a case's time on each release, as a multiple of its time on the first release.

    If a group of releases was never compared with the others, it gets a separate line. That line is relative
    to the group's own first release.
    """
    lines: dict[str, list[Point]] = {}
    for place, side in enumerate(found.sides):
        if (cell := found.rows[name].get(side)) and (level := cell.level):
            point = Point(place, level.ratio, level.low, level.high)
            lines.setdefault(f"over {version_of(cell.base)}", []).append(point)
    return line_charts(name.partition(".")[2], lines, list(map(version_of, found.sides)), "×")
