"""The Findings page, which checks the claims made in public reports of slow code.

For each claim, the page shows perfcore's measurement, and the cause and remedy where known.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from perfcore.results.archive import Machine
from perfcore.results.maps import Map, release_of, side_order, version_of
from perfcore.results.routes import Route
from perfcore.results.slowdowns import WORTH_EXPLAINING
from perfcore.results.surveys import Link
from perfcore.site.findings import RatioQuery, ReportedClaim, reports
from perfcore.site.rendering import WIDEST_HEADLINE, Page, render, side_title
from perfcore.site.slowdown_pages import ShownSlowdown
from perfcore.support.units import format_change
from perfcore.workloads import cases

# A title says "about as fast" if the ratio's whole interval lies within this margin of 1.
_ABOUT_EQUAL_MARGIN = 0.15


@dataclass(frozen=True)
class Finding:
    """A public claim about a framework's speed, and one machine's measurements that test it."""

    claim: ReportedClaim
    machine: Machine
    slowdowns: Sequence[ShownSlowdown]

    def answer(self, query: RatioQuery) -> Route | None:
        return query.answer(self.machine.links)

    def holds(self, query: RatioQuery) -> bool | None:
        return self.claim.holds(query, self.machine.links)

    @property
    def title(self) -> str:
        """The finding's heading, which says in words how much faster or slower the tested code was.

        It uses the measurement on current releases if that is precise enough, and otherwise the one on
        the releases that the claim names. If neither is conclusive, the heading says "not settled".
        """
        for query in (self.claim.now, self.claim.then):
            route = self.answer(query)
            if not (route and route.low and route.high and route.high <= WIDEST_HEADLINE * route.low):
                continue
            old, new, where = self._phrases(query)
            if route.clears(0.02):
                return f"{self.claim.subject} is {format_change(route.ratio)} {new} than {old}{where}"
            if route.within(_ABOUT_EQUAL_MARGIN):
                return f"{self.claim.subject} is about as fast {new} as {old}{where}"
        old, new, where = self._phrases(self.claim.now)
        return f"{self.claim.subject} {new}, against {old}{where}: not settled"

    @property
    def is_explained(self) -> bool:
        """Whether the measurements agree with the explanation in findings.toml, so that it is shown.

        Each entry in that file has a public claim about speed, and a cause and a remedy. Normally these
        explain why the claim is true, so they are shown only if a measurement confirms the claim. With
        `explained = false`, they explain why it is false, and are shown only if a measurement refutes
        it. The measurement may be on the releases that the claim names or on current ones.
        """
        return self.claim.explained in (self.holds(self.claim.then), self.holds(self.claim.now))

    @property
    def steps(self) -> list[tuple[Map, Link]]:
        """The large changes in speed between consecutive releases that bear on this claim, oldest first.

        A claim is a public report that, for example, a case is slower on one release than on another.
        Only changes to its cases between those two releases are included. The list is empty if the
        claim is about a single release.
        """
        old = self.claim.now.old.side
        new = self.claim.now.new.side
        found = []
        for release_map in self.machine.maps:
            if release_map.terms:
                continue
            for step in release_map.steps():
                is_between = side_order(old) < side_order(step.new.side) <= side_order(new)
                is_large = not 1 / WORTH_EXPLAINING < (step.row.ratio or 1) < WORTH_EXPLAINING
                if is_between and is_large and self._compares_case(step.new.case):
                    found.append((release_map, step))
        return sorted(found, key=lambda each: side_order(each[1].new.side))

    @property
    def own_slowdowns(self) -> list[ShownSlowdown]:
        """The known slowdowns in the cases that `claim`, a public claim about speed, refers to."""
        return [each for each in self.slowdowns if self._compares_case(each.slowdown.name)]

    def _compares_case(self, name: str) -> bool:
        """Return whether this page's claim is about the case `name`, at any input size.

        The input size is the last part of a case's name, after the final "/".
        """
        compared = (cases()[each.case] for each in (self.claim.now.old, self.claim.now.new))
        return any(each.name.rpartition("/")[0] == name.rpartition("/")[0] for each in compared)

    def _phrases(self, query: RatioQuery) -> tuple[str, str, str]:
        """Return three phrases for a finding's title: the old side, the new side, and a suffix.

        If two ways of writing the code are compared, the suffix names the release that both ran on.
        If two releases are compared, the suffix is empty.
        """
        release = side_title(release_of(query.new.side))
        if self.claim.ways:
            return self.claim.ways[0], self.claim.ways[1], f", on {release}"
        return f"on {version_of(query.old.side)}", f"on {release}", ""


def findings_page(machine: Machine, slowdowns: Sequence[ShownSlowdown]) -> Page:
    found = [(each, [Finding(claim, machine, slowdowns) for claim in each.claims]) for each in reports()]
    return Page("findings", "Findings", [render("findings.html", reports=found)])
