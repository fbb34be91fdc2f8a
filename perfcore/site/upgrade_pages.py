"""The upgrade pages, on which a visitor picks two releases of a framework and sees what changed.

There is one page for each table of times by release (`Map`). The page's script reads the two releases from
the URL and loads their data.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

from perfcore.results.archive import Machine
from perfcore.results.map_slowdowns import versions_in
from perfcore.results.maps import Map, release_of, version_of
from perfcore.results.slowdowns import MIN_RATIO, WORTH_EXPLAINING
from perfcore.results.surveys import Link
from perfcore.results.upgrades import UpgradeRatio
from perfcore.site.rendering import (
    File,
    Page,
    brief,
    data_script,
    interval_of,
    map_title,
    package_title,
    render,
    shade_of,
    three_digits,
    upgrade_page,
)
from perfcore.site.slowdown_pages import ShownSlowdown, command_for
from perfcore.stats.verdicts import SAME_WITHIN
from perfcore.support.units import format_change
from perfcore.workloads import cases

# An interval within this margin of 1 rules out a large change, even if the verdict is inconclusive.
_SMALL_CHANGE = 0.2
_GROUPS = {
    "slower": "Slower",
    "faster": "Faster",
    "same": f"The same, within {SAME_WITHIN:.0%}",
    "small": f"Not settled, but within {_SMALL_CHANGE:.0%}",
    "inconclusive": "Not settled",
}


@dataclass(frozen=True)
class UpgradeLookup:
    """The page on which a visitor picks two releases of a framework and sees how their speed differs.

    `map` is the table of each case's time on each release. The page's JavaScript refers to releases
    and cases by their positions in that table.
    """

    map: Map
    machine: Machine
    slowdowns: Sequence[ShownSlowdown]

    def page(self) -> Page:
        steps = [(link, self.answer_for(link)) for link in self.map.steps()]
        page = render("upgrade.html", map=self.map, steps=steps, data=self._page_data())
        return Page(upgrade_page(self.map), f"Upgrading {map_title(self.map)}", [page])

    def files(self) -> Iterator[File]:
        """Yield a data file per release, with each case's change in time from there to every other one."""
        names = list(self.map.rows)
        place = self.map.sides.index
        # `rows[old][new]` lists the cases compared between the releases with those indexes.
        rows: list[list[list[list[Any]]]] = [[[] for _ in self.map.sides] for _ in self.map.sides]
        for upgrade in self.machine.upgrades:
            if upgrade.case in self.map.rows and upgrade.old in self.map.rows[upgrade.case]:
                for each in (upgrade, upgrade.downgrade()):
                    rows[place(each.old)][place(each.new)].append([names.index(each.case), *_figures(each)])
        for index, own in enumerate(rows):
            yield data_script(f"{upgrade_page(self.map)}/{index}.js", own)

    def answer_for(self, step: Link) -> str:
        """Return text that explains a slowdown between two releases, or says why its cause is unknown.

        Return "" if the comparison `step` did not find a slowdown.
        """
        if step.row.verdict != "slower":
            return ""
        if (known := self._slowdown_at(step)) and known.slowdown.cause:
            return known.slowdown.cause
        found = self.machine.explanation_of(step)
        if found and found.verdict in ("same", "faster"):
            return "A second comparison did not confirm it, so it may be noise."
        if found and found.verdict == "slower":
            return found.cause or "Its profiles were compared, and no part stood out."
        if (step.row.ratio or 0) < WORTH_EXPLAINING:
            return f"A step of under {WORTH_EXPLAINING - 1:.0%} is too small to be looked into."
        if found:
            state = "A second comparison, made to find its cause, did not settle"
        else:
            state = "It has not been looked into"
        return f"{state}. This looks for the cause: `{command_for(step, 'explain')}`"

    def _slowdown_at(self, step: Link) -> ShownSlowdown | None:
        """Return the known slowdown, if any, for the case and the newer release that `step` compares.

        The lookup ignores the thread count, because the site lists a slowdown only once even if it
        occurs both with one thread and with all threads.
        """
        return self._slowdowns_by_case_and_release.get((step.new.case, release_of(step.new.side)))

    @cached_property
    def _slowdowns_by_case_and_release(self) -> dict[tuple[str, str], ShownSlowdown]:
        usable = (each for each in self.slowdowns if self.map.terms or each.slowdown.threads == "1")
        return {(each.slowdown.name, release_of(each.link.new.side)): each for each in usable}

    def _page_data(self) -> dict[str, Any]:
        """Return the data that is embedded in the page for upgrade.js."""
        found = self.map
        versions = cache(partial(versions_in, found))
        steps = sorted(found.steps(), key=lambda link: found.sides.index(link.new.side))
        return {
            "name": upgrade_page(found),
            "framework": package_title(found.framework),
            "groups": list(_GROUPS.items()),
            "sides": found.sides,
            "releases": list(map(version_of, found.sides)),
            "versions": list(versions(found.framework).values()),
            "cases": [[name, cases()[name].title] for name in found.rows],
            "troubles": [
                {
                    found.sides.index(side): [cell.status, cell.reason]
                    for side, cell in row.items()
                    if cell.reason
                }
                for row in found.rows.values()
            ],
            "steps": [self._step_data(link, versions) for link in steps],
        }

    def _step_data(self, step: Link, versions_of: Callable[[str], dict[str, str]]) -> dict[str, Any]:
        """Return the data that upgrade.js needs to describe one case's change between two releases.

        `step` is the comparison of those releases. For a known slowdown, the data includes the remedy
        for the slow release and for each later one.
        """
        release = self.map.sides.index(step.new.side)
        described: dict[str, Any] = {
            "case": list(self.map.rows).index(step.new.case),
            "release": release,
            "verdict": step.row.verdict,
            "change": format_change(step.row.ratio or 1),
            "answer": self.answer_for(step),
            "isSmall": 1 / WORTH_EXPLAINING < (step.row.ratio or 1) < WORTH_EXPLAINING,
        }
        if step.row.verdict == "slower" and (known := self._slowdown_at(step)):
            slowdown = known.slowdown
            versions = list(versions_of(slowdown.package).values())[release:]
            is_gone = slowdown.fixed_in in versions[1:] and slowdown.remaining < MIN_RATIO
            described |= {
                "end": release + versions.index(str(slowdown.fixed_in), 1) if is_gone else None,
                "page": f"{known.page}.html",
                "remedies": [slowdown.on(version).remedy for version in versions],
                "state": slowdown.state,
            }
        return described


def _figures(upgrade: UpgradeRatio) -> list[Any]:
    """Return an upgrade's verdict and time ratio, in the forms that the pages display.

    The numbers are formatted here so that all pages round them the same way.
    """
    route = upgrade.route
    verdict = upgrade.verdict
    if verdict == "inconclusive" and route.within(_SMALL_CHANGE):
        verdict = "small"
    texts = [format_change(route.ratio), three_digits(route.ratio), interval_of(route), brief(route.ratio)]
    return [verdict, *texts, shade_of(verdict, route.ratio), len(route.links), int(route.includes_python)]
