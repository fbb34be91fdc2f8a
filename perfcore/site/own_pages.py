"""The site's pages that show one machine's results for perfcore's built-in benchmarks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from markupsafe import Markup

from perfcore.results.archive import Machine
from perfcore.results.maps import Map
from perfcore.results.series import History
from perfcore.site.findings_page import findings_page
from perfcore.site.gpu_tables import gpu_table
from perfcore.site.project import Project
from perfcore.site.rendering import File, Page, render
from perfcore.site.slowdown_pages import largest, map_section, shown_slowdowns, slowdown_files, slowdown_pages
from perfcore.site.upgrade_pages import UpgradeLookup
from perfcore.site.workload_pages import WorkloadPages
from perfcore.workloads import cases


class OwnPages:
    """A builder of the front page and of the pages for slowdowns, upgrades, workloads and findings."""

    def __init__(self, machine: Machine, history: History, project: Project) -> None:
        self.machine = machine
        self.project = project
        self.slowdowns = shown_slowdowns(machine)
        self._lookups = [UpgradeLookup(each, machine, self.slowdowns) for each in machine.maps]
        self._workloads = WorkloadPages(machine, history, self.slowdowns)

    @property
    def has_results(self) -> bool:
        return bool(self._workloads.summaries)

    def front(self, is_first: bool = True) -> Iterator[Markup]:
        """Yield the front page's sections. They include the main heading only if `is_first` is true."""
        maps = self.machine.maps
        if self.has_results and (maps or is_first):
            leading = [each for each in self.slowdowns if each.leads]
            featured = largest(leading, per_framework=2)
            yield render("front.html", maps=maps, is_first=is_first, largest=featured, count=len(leading))
        for _, own in groupby(map(_front_page_map, maps), lambda each: each.framework):
            if parts := [each for each in own if each.rows]:
                yield map_section(parts, maps, self.slowdowns)
        yield from gpu_table(self.machine.links)
        if maps:
            yield render("run.html", project=self.project)
        else:
            for workload, summary in self._workloads.summaries.items():
                yield from self._workloads.latest(workload, heading=workload, summary=summary)

    def pages(self) -> Iterator[Page]:
        yield from slowdown_pages(self.slowdowns, self.machine, self.project)
        yield from (each.page() for each in self._lookups)
        yield from self._workloads.pages()
        if self.has_results:
            yield findings_page(self.machine, self.slowdowns)

    def files(self) -> Iterator[File]:
        yield from slowdown_files(self.slowdowns, self.project)
        yield from self._workloads.files()
        yield from (file for each in self._lookups for file in each.files())


def _front_page_map(found: Map) -> Map:
    """Return the table of times by release, reduced to the rows that suit the front page.

    Rows that are mostly empty are left out. So are the benchmarks that reproduce users' bug reports
    (the `reported` workload), whose extreme slowdowns say little about a release as a whole.
    """
    own = {name: row for name, row in found.rows.items() if cases()[name].workload != "reported"}
    sides = {side for row in own.values() for side in row}
    rows = {name: row for name, row in own.items() if 4 * len(row) >= len(sides)}
    # The `models` workload comes first, because it is closest to what visitors run.
    ordered = sorted((rows or own).items(), key=lambda each: cases()[each[0]].workload != "models")
    return replace(found, rows=dict(ordered))
