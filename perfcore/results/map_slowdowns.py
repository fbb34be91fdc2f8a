"""From a survey's map to its confirmed slowdowns, each with the release that fixes it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from packaging.version import Version

from perfcore.results.maps import MapCell, maps_of
from perfcore.results.routes import routes_from
from perfcore.results.slowdowns import Slowdown
from perfcore.results.surveys import CaseOnSide, Link, Setup
from perfcore.support.files import PACKAGE
from perfcore.workloads import cases
from perfcore.workloads.needs import version_of
from perfcore.workloads.reported import header_of

# A smaller step is hardly a reason to choose one version over another.
LEAST_RATIO = 1.3


def slowdowns_in(links: Iterable[Link]) -> Iterator[tuple[Link, Slowdown]]:
    """Each step of a release's own settings that is established and large enough, with its link."""
    links = list(links)
    setups = {setup.name: setup for link in links for setup in (link.batch.old, link.batch.new)}
    for each in (each for each in maps_of(links) if not each.terms):
        versions = {side: _version(each.framework, setups[side]) for side in each.sides}
        for name, row in each.rows.items():
            own = [link for link in links if link.old.case == link.new.case == name]
            for step in (cell.step for cell in row.values() if cell.status == "slower"):
                if step and (step.row.ratio or 0) >= LEAST_RATIO:
                    yield step, _with_its_report(_slowdown(step, each.framework, row, own, versions))


def _version(framework: str, setup: Setup) -> str:
    return Version(version_of(framework, setup.packages) or "0").public


def _slowdown(
    step: Link, framework: str, row: Mapping[str, MapCell], links: list[Link], versions: Mapping[str, str]
) -> Slowdown:
    name, result, sides = step.row.name, step.row, list(row)
    ratio, low, high = (float(f"{number:.3g}") for number in (result.ratio, result.low, result.high))
    later = [CaseOnSide(side, name) for side in sides[sides.index(step.new.side) :]]
    over_old, over_new = routes_from(step.old, links), routes_from(step.new, links)
    # Noise alone would take a step that is barely large enough below the limit.
    limit = min(LEAST_RATIO, math.sqrt(ratio))
    timed = [each for each in later if each in over_old]
    fixed = (each for each in timed if over_old[each].ratio < limit and over_new[each].below(1))
    gone = (each for each in later[later.index(timed[-1]) :] if row[each.side].status == "skipped")
    fixed_in, gone_in = (next((versions[each.side] for each in some), None) for some in (fixed, gone))
    return Slowdown(
        name,
        framework,
        versions[step.old.side],
        versions[step.new.side],
        ratio,
        low,
        high,
        changes_python=step.changes_python,
        last_measured=versions[timed[-1].side],
        fixed_in=fixed_in,
        gone_in=None if fixed_in else gone_in,
    )


def _with_its_report(slowdown: Slowdown) -> Slowdown:
    """A reported case's header speaks of one step. Any other step of that case gets only its title."""
    case = cases()[slowdown.name]
    if not case.operation.file:
        return slowdown
    header = header_of(PACKAGE / "workloads" / case.workload / case.operation.file)
    titled = replace(slowdown, title=header["Title"])
    if Version(slowdown.new) <= Version(header["Fast"]) or Version(header["Slow"]) <= Version(slowdown.old):
        return titled
    return replace(titled, report=header["Report"], cause=header.get("Cause"), remedy=header.get("Remedy"))
