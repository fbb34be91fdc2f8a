"""From a survey's map to its confirmed slowdowns, each with the release that fixes it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from packaging.version import Version

from perfcore.results import maps
from perfcore.results.explanations import StoredExplanation
from perfcore.results.glossary import glossary, meaning_of
from perfcore.results.maps import Map, MapCell, maps_of
from perfcore.results.routes import routes_from
from perfcore.results.slowdowns import LEAST_RATIO, Slowdown
from perfcore.results.surveys import CaseOnSide, Link
from perfcore.support.files import PACKAGE
from perfcore.support.units import format_change
from perfcore.workloads import cases
from perfcore.workloads.needs import version_of
from perfcore.workloads.reported import header_of

# In logarithms, the part of a slowdown that its fix may leave.
_MAY_REMAIN = 0.2
# In logarithms, the part of a slowdown that a switch must win back to be taken for its cause.
_MOST = 0.7


def slowdowns_in(
    links: Iterable[Link], explanations: Iterable[StoredExplanation] = ()
) -> Iterator[tuple[Link, Slowdown]]:
    """Each step of a release's own settings that is established and large enough, with its link."""
    links, explained = list(links), {(each.old, each.new, each.name): each for each in explanations}
    for each in (each for each in maps_of(links) if not each.terms):
        versions = versions_in(each)
        for name, row in each.rows.items():
            own = [link for link in links if link.old.case == link.new.case == name]
            for step in (cell.step for cell in row.values() if cell.status == "slower"):
                if not step or (step.row.ratio or 0) < LEAST_RATIO:
                    continue
                found = _with_its_report(_slowdown(step, each.framework, row, own, versions))
                if not (explanation := explained.get((step.old.side, step.new.side, name))):
                    yield step, found
                # A step that a second comparison contradicts is not confirmed.
                elif explanation.verdict not in ("same", "faster"):
                    yield step, _with_its_explanation(found, explanation)


def versions_in(found: Map) -> dict[str, str]:
    """By side, the framework's full version. A side on which nothing ran has that of its name."""
    cells = (cell for row in found.rows.values() for cell in row.values() if cell.level)
    batches = (link.batch for cell in cells if cell.level for link in cell.level.links)
    ran = {each.name: version_of(found.framework, each.packages) for b in batches for each in (b.old, b.new)}
    return {side: (ran.get(side) or maps.version_of(side)).partition("+")[0] for side in found.sides}


def _slowdown(
    step: Link, framework: str, row: Mapping[str, MapCell], links: list[Link], versions: Mapping[str, str]
) -> Slowdown:
    name, result, sides = step.row.name, step.row, list(row)
    ratio, low, high = (float(f"{number:.3g}") for number in (result.ratio, result.low, result.high))
    later = [CaseOnSide(side, name) for side in sides[sides.index(step.new.side) :]]
    over_old, over_new = routes_from(step.old, links), routes_from(step.new, links)
    # Noise alone would take a step that is barely large enough below the least ratio. And of a vast one,
    # a small part may stay without its fix being in doubt.
    limit = max(min(LEAST_RATIO, math.sqrt(ratio)), ratio**_MAY_REMAIN)
    timed = [each for each in later if each in over_old]
    fixed = [each for each in timed if over_old[each].ratio < limit and over_new[each].below(1)]
    gone = (each for each in later[later.index(timed[-1]) :] if row[each.side].status == "skipped")
    fixed_in, gone_in = (next((versions[each.side] for each in some), None) for some in (fixed, gone))
    return Slowdown(
        name,
        cases()[name].title,
        framework,
        versions[step.old.side],
        versions[step.new.side],
        ratio,
        low,
        high,
        changes_python=step.changes_python,
        last_measured=versions[timed[-1].side],
        remaining=float(f"{over_old[(fixed or timed[-1:])[0]].ratio:.3g}"),
        fixed_in=fixed_in,
        gone_in=None if fixed_in else gone_in,
    )


def _with_its_explanation(slowdown: Slowdown, found: StoredExplanation) -> Slowdown:
    """A cause that is written out says more than a profile. A remedy holds for the release that it ran on."""
    best = found.remedy
    if not best:
        return replace(slowdown, cause=slowdown.cause or found.cause)
    undone = glossary()["switches"].get(best.change) if best.ratio < slowdown.ratio**-_MOST else None
    gain = format_change(best.ratio)
    if best.mode:
        meaning = meaning_of(cases()[slowdown.name].workload, best.mode)
        remedy = f"On {slowdown.new}, another mode is {gain}. `{best.mode}`: {meaning}"
    else:
        remedy = f"On {slowdown.new}, `{best.change}` makes it {gain}."
    return replace(slowdown, cause=slowdown.cause or undone or found.cause, remedy=remedy)


def _with_its_report(slowdown: Slowdown) -> Slowdown:
    """A reported case's header speaks of one step. That case may have others."""
    case = cases()[slowdown.name]
    if not case.operation.file:
        return slowdown
    header = header_of(PACKAGE / "workloads" / case.workload / case.operation.file)
    if Version(slowdown.new) <= Version(header["Fast"]) or Version(header["Slow"]) <= Version(slowdown.old):
        return slowdown
    return replace(slowdown, report=header["Report"], cause=header.get("Cause"), remedy=header.get("Remedy"))
