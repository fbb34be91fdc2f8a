"""The page of findings: for each claim of a report, what is so today, since when, why, and what to do."""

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

# Two ways are about as fast if the whole interval lies within this of 1.
_ABOUT = 0.15


@dataclass(frozen=True)
class Finding:
    """A claim, with what a machine's survey says of it."""

    claim: ReportedClaim
    machine: Machine
    slowdowns: Sequence[ShownSlowdown]

    def answer(self, question: RatioQuery) -> Route | None:
        return question.answer(self.machine.links)

    def holds(self, question: RatioQuery) -> bool | None:
        return self.claim.holds(question, self.machine.links)

    @property
    def title(self) -> str:
        """What is so on the latest release, or else on the report's, if its interval is narrow enough."""
        for question in (self.claim.now, self.claim.then):
            route = self.answer(question)
            if not (route and route.low and route.high and route.high <= WIDEST_HEADLINE * route.low):
                continue
            old, new, where = self._phrases(question)
            if route.clears(0.02):
                return f"{self.claim.subject} is {format_change(route.ratio)} {new} than {old}{where}"
            if route.within(_ABOUT):
                return f"{self.claim.subject} is about as fast {new} as {old}{where}"
        old, new, where = self._phrases(self.claim.now)
        return f"{self.claim.subject} {new}, against {old}{where}: not settled"

    @property
    def is_explained(self) -> bool:
        return self.claim.explained in (self.holds(self.claim.then), self.holds(self.claim.now))

    @property
    def steps(self) -> list[tuple[Map, Link]]:
        """For a claim about releases, the large steps of its mode between them, the oldest first."""
        old = self.claim.now.old.side
        new = self.claim.now.new.side
        found = []
        for each in (each for each in self.machine.maps if not each.terms):
            for step in each.steps():
                is_between = side_order(old) < side_order(step.new.side) <= side_order(new)
                is_large = not 1 / WORTH_EXPLAINING < (step.row.ratio or 1) < WORTH_EXPLAINING
                if is_between and is_large and self._is_about(step.new.case):
                    found.append((each, step))
        return sorted(found, key=lambda each: side_order(each[1].new.side))

    @property
    def own_slowdowns(self) -> list[ShownSlowdown]:
        """The known slowdowns of the modes that it compares."""
        return [each for each in self.slowdowns if self._is_about(each.slowdown.name)]

    def _is_about(self, name: str) -> bool:
        """Whether the case is one of those that it compares, at any size."""
        compared = (cases()[each.case] for each in (self.claim.now.old, self.claim.now.new))
        return any(each.name.rpartition("/")[0] == name.rpartition("/")[0] for each in compared)

    def _phrases(self, question: RatioQuery) -> tuple[str, str, str]:
        """Return words for the old way and the new, and for the release that they share."""
        release = side_title(release_of(question.new.side))
        if self.claim.ways:
            return self.claim.ways[0], self.claim.ways[1], f", on {release}"
        return f"on {version_of(question.old.side)}", f"on {release}", ""


def findings_page(machine: Machine, slowdowns: Sequence[ShownSlowdown]) -> Page:
    found = [(each, [Finding(claim, machine, slowdowns) for claim in each.claims]) for each in reports()]
    return Page("findings", "Findings", [render("findings.html", reports=found)])
