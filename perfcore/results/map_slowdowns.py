"""From a survey's map to its confirmed slowdowns, each with the release that fixes it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

from packaging.version import Version

from perfcore.results import maps
from perfcore.results.explanations import StoredExplanation, StoredRemedy
from perfcore.results.glossary import glossary, meaning_of
from perfcore.results.maps import ALL_THREADS, Map, maps_of
from perfcore.results.routes import comparisons_from
from perfcore.results.slowdowns import LEAST_RATIO, Slowdown
from perfcore.results.surveys import CaseOnSide, Link
from perfcore.stats.verdicts import SAME_WITHIN
from perfcore.support.files import PACKAGE
from perfcore.support.units import format_change
from perfcore.workloads import cases
from perfcore.workloads.needs import version_of
from perfcore.workloads.reported import header_of

# In logarithms, the part of a slowdown that its fix may leave.
_MAY_REMAIN = 0.2
# The part of a slowdown that a switch or a dependency must win back to be taken for its cause.
# For a switch it is a part of the ratio's logarithm.
_MOST = 0.7


def slowdowns_in(
    links: Iterable[Link], explanations: Iterable[StoredExplanation] = ()
) -> Iterator[tuple[Link, Slowdown]]:
    """Yield each step that is established and large enough, with its link.

    A step with all threads is left out if the same case has it with one thread too.
    """
    links = list(links)
    explained = {(each.old, each.new, each.name): each for each in explanations}
    listed = set()
    for found in (each for each in maps_of(links) if each.terms in ("", ALL_THREADS)):
        versions = cache(partial(versions_in, found))
        for step in found.slower_steps(LEAST_RATIO):
            place = step.row.name, maps.release_of(step.new.side)
            explanation = explained.get((step.old.side, step.new.side, step.row.name))
            # A step that a second comparison contradicts is not confirmed.
            if place in listed or (explanation and explanation.verdict in ("same", "faster")):
                continue
            listed.add(place)
            package = _guilty_dependency(step, explanation) or found.framework
            slowdown = _with_its_report(_slowdown(step, found, links, package, versions(package)))
            if explanation:
                slowdown = _with_its_explanation(slowdown, explanation, versions(package))
            yield step, slowdown


def versions_in(found: Map, package: str) -> dict[str, str]:
    """By side, the package's full version. A side on which nothing ran has the version in its name."""
    cells = (cell for row in found.rows.values() for cell in row.values() if cell.level)
    batches = (link.batch for cell in cells if cell.level for link in cell.level.links)
    ran = {each.name: version_of(package, each.packages) for b in batches for each in (b.old, b.new)}
    return {side: (ran.get(side) or maps.version_of(side)).partition("+")[0] for side in found.sides}


def _guilty_dependency(step: Link, explanation: StoredExplanation | None) -> str | None:
    """Return the one upgraded package whose old version wins most of the time back, if there is one."""
    if not (explanation and explanation.dependency and explanation.causes[0].share >= _MOST):
        return None
    old = step.batch.old.packages
    new = step.batch.new.packages
    upgraded = [name for name in explanation.dependency.split(", ") if name in old and name in new]
    return upgraded[0] if len(upgraded) == 1 else None


def _slowdown(
    step: Link, found: Map, links: Iterable[Link], package: str, versions: Mapping[str, str]
) -> Slowdown:
    result = step.row
    name = result.name
    row = found.rows[name]
    sides = list(row)
    links = found.links_of(name, links)
    ratio, low, high = (float(f"{number:.3g}") for number in (result.ratio, result.low, result.high))
    later = [CaseOnSide(side, name) for side in sides[sides.index(step.new.side) :]]
    over_old = comparisons_from(step.old, links)
    over_new = comparisons_from(step.new, links)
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
        package,
        versions[step.old.side],
        versions[step.new.side],
        ratio,
        low,
        high,
        changes_python=step.changes_python,
        last_measured=versions[timed[-1].side],
        remaining=float(f"{over_old[(fixed or timed[-1:])[0]].ratio:.3g}"),
        fixed_in=fixed_in,
        gone_in=gone_in if package == found.framework and not fixed_in else None,
        framework=found.framework,
        sides=[step.old.side, step.new.side],
        threads="all" if found.terms else "1",
    )


def _with_its_explanation(
    slowdown: Slowdown, found: StoredExplanation, versions: Mapping[str, str]
) -> Slowdown:
    """A cause that is written out says more than a profile. A remedy holds only where it was measured."""
    best = found.remedy
    switch = best.change if best and not best.mode and best.ratio < slowdown.ratio**-_MOST else None
    cause = slowdown.cause or _cause_in_words(slowdown, found, switch)
    slowdown = replace(slowdown, cause=cause, group=_group(slowdown, found, switch))
    if not best:
        return slowdown
    later: dict[str, str | None] = {}
    for check in found.checks:
        if check.change == best.change and check.side in versions:
            version = versions[check.side]
            later[version] = None
            if check.verdict == "faster" and check.ratio and check.ratio * (1 + SAME_WITHIN) < 1:
                later[version] = _remedy_in_words(slowdown, best, version, check.ratio)
    remedy = _remedy_in_words(slowdown, best, slowdown.new, best.ratio)
    return replace(slowdown, remedy=remedy, later_remedies=later)


def _cause_in_words(slowdown: Slowdown, found: StoredExplanation, switch: str | None) -> str | None:
    if slowdown.is_of_dependency:
        return f"It comes with the newer {slowdown.package}, and not with the framework itself."
    return glossary()["switches"].get(switch or "") or found.cause


def _group(slowdown: Slowdown, found: StoredExplanation, switch: str | None) -> str:
    """Return what identifies the cause among the slowdowns of one release, or nothing if it is unclear."""
    if slowdown.is_of_dependency:
        return slowdown.package
    if switch:
        return switch
    if found.causes and found.causes[0].share >= _MOST:
        return " ".join([found.causes[0].where, *found.operators[:1]])
    return ""


def _remedy_in_words(slowdown: Slowdown, remedy: StoredRemedy, version: str, ratio: float) -> str:
    gain = format_change(ratio)
    if slowdown.is_of_dependency and not remedy.mode:
        return f"Going back from {version} to `{remedy.change}` makes it {gain}."
    if not remedy.mode:
        return f"On {version}, `{remedy.change}` makes it {gain}."
    meaning = meaning_of(cases()[slowdown.name].workload, remedy.mode)
    return f"On {version}, another way to write it is {gain}. `{remedy.mode}`: {meaning}"


def _with_its_report(slowdown: Slowdown) -> Slowdown:
    """A reported case's header speaks of one step. That case may have others."""
    case = cases()[slowdown.name]
    if not case.operation.file or slowdown.is_of_dependency:
        return slowdown
    header = header_of(PACKAGE / "workloads" / case.workload / case.operation.file)
    if Version(slowdown.new) <= Version(header["Fast"]) or Version(header["Slow"]) <= Version(slowdown.old):
        return slowdown
    return replace(slowdown, report=header["Report"], cause=header.get("Cause"), remedy=header.get("Remedy"))
