"""The claims made in public reports of slow code, and how to check each against a survey's results.

perfcore's built-in workloads are modelled on these reports.
"""

import re
import shlex
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perfcore.releases.catalogue import catalogue, last_release_for
from perfcore.results.maps import release_of
from perfcore.results.routes import Route, comparisons_from
from perfcore.results.surveys import CaseOnSide, Link
from perfcore.workloads import cases
from perfcore.workloads.needs import Program


@dataclass(frozen=True)
class RatioQuery:
    """A ratio to look up in stored results: the time of `new` divided by the time of `old`.

    `old` and `new` are either the same case on two releases, or two implementations of the same
    task on one release, such as eager and compiled.
    """

    old: CaseOnSide
    new: CaseOnSide

    def answer(self, links: Sequence[Link]) -> Route | None:
        """Return this ratio from the measured comparisons in `links`, or None if they do not give it.

        Comparisons can be chained: A to B and B to C together give the ratio of C to A.
        """
        if self.old.side == self.new.side:
            usable = [link for link in links if link.old.side == link.new.side == self.old.side]
        else:
            usable = [link for link in links if link.old.case == link.new.case == self.old.case]
        return comparisons_from(self.old, usable).get(self.new)

    @property
    def skip_reason(self) -> str | None:
        """The reason why `self.new`, a case on a framework release, cannot run, or else None.

        Only the release's packages are checked. Required programs, such as a compiler, are not, because
        the machine that builds the site may lack them even though the benchmarking machine has them.
        """
        packages = catalogue()[release_of(self.new.side)].pins()
        needs = (need for need in cases()[self.new.case].mode.needs if not isinstance(need, Program))
        return next(filter(None, (need.unmet(packages) for need in needs)), None)

    @property
    def command(self) -> str:
        """The `perfcore compare` command that measures the time ratio of `self.new` to `self.old`."""
        sides = [node.side for node in (self.old, self.new)]
        if self.old.case != self.new.case:
            sides = [f"{node.side} mode={node.case.split('/')[1]}" for node in (self.old, self.new)]
        return shlex.join(["perfcore", "compare", *sides, "-b", f"{self.new.case}$"])


@dataclass(frozen=True)
class ReportedClaim:
    """A claim, from a public report of slow code, that a time ratio is `above` or `below` a bound.

    The field `reported` is the ratio that the report gave, if any. The fields `then` and `now` are
    queries for perfcore's own measurement of that ratio: `then` on the releases that the report
    used, and `now` on current releases. The top of findings.toml explains the other fields.
    """

    claim: str
    subject: str
    ratio: str
    reported: float | None
    then: RatioQuery
    now: RatioQuery
    ways: Sequence[str] = ()
    above: float = 0
    below: float = 0
    explained: bool = True
    why: str = ""
    remedy: str = ""
    note: str = ""

    def holds(self, query: RatioQuery, links: Sequence[Link]) -> bool | None:
        """Return whether the measured ratio for `query` is over `self.above`, or under `self.below`.

        Only one of those two bounds is set. Return None if the ratio was not measured, or if its
        confidence interval includes the bound.
        """
        route = query.answer(links)
        bound = self.above or self.below
        if not (route and (route.above(bound) or route.below(bound))):
            return None
        return route.above(bound) == bool(self.above)


@dataclass(frozen=True)
class SourceReport:
    """A public report of slow code, on which one of perfcore's built-in workloads is modelled."""

    title: str
    source: str
    address: str
    claims: Sequence[ReportedClaim]


def reports() -> list[SourceReport]:
    """Return the reports in findings.toml. The comment at the top of that file explains its keys."""
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["reports"]
    return [SourceReport(**each | {"claims": list(map(_claim, each["claims"]))}) for each in listed]


def _claim(entry: dict[str, Any]) -> ReportedClaim:
    reported = entry["times"]["new"] / entry["times"]["old"] if "times" in entry else None
    then = _query(entry["task"], entry["modes"], entry["then"])
    now = _query(entry["task"], entry.get("modes_now", entry["modes"]), entry["now"])
    texts = {key: entry[key] for key in entry.keys() - {"times", "task", "modes", "modes_now", "then", "now"}}
    return ReportedClaim(reported=reported, then=then, now=now, **texts)


def _query(task: str, modes: list[str], sides: list[str]) -> RatioQuery:
    """Return a query for the ratio of two times that a claim in findings.toml is about.

    `modes` names implementations of `task`, such as "tf_session". `modes` and `sides` each hold
    either [old, new], or a single item that serves as both.
    """
    names = [task.replace("/", f"/{mode}/") for mode in modes]
    sides = [re.sub(r"\w+-latest", lambda match: last_release_for(match[0]).name, side) for side in sides]
    return RatioQuery(CaseOnSide(sides[0], names[0]), CaseOnSide(sides[-1], names[-1]))
