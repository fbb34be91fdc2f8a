"""Finding the confirmed slowdowns between a framework's releases, and the release that fixes each."""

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
from perfcore.results.slowdowns import MIN_RATIO, Slowdown
from perfcore.results.surveys import CaseOnSide, Link
from perfcore.stats.verdicts import SAME_WITHIN
from perfcore.support.files import PACKAGE
from perfcore.support.units import format_change
from perfcore.workloads import cases
from perfcore.workloads.needs import version_of
from perfcore.workloads.reported import header_of

# The share of a slowdown's log ratio that may remain in a release that counts as its fix.
_MAX_REMAINING_SHARE = 0.2
# The share of a slowdown that a switch or a dependency must recover to count as its cause.
# For a switch, this is a share of the log ratio.
_MIN_CAUSE_SHARE = 0.7


def slowdowns_in(
    links: Iterable[Link], explanations: Iterable[StoredExplanation] = ()
) -> Iterator[tuple[Link, Slowdown]]:
    """Yield each confirmed slowdown of at least `MIN_RATIO`, paired with the comparison that found it.

    If a case slowed down at the same release both with one thread and with all threads, only the one-thread
    slowdown is yielded.
    """
    links = list(links)
    explained = {(each.old, each.new, each.name): each for each in explanations}
    listed = set()
    for found in maps_of(links):
        if found.terms not in ("", ALL_THREADS):
            continue
        versions = cache(partial(versions_in, found))
        for step in found.slower_steps(MIN_RATIO):
            place = step.row.name, maps.release_of(step.new.side)
            explanation = explained.get((step.old.side, step.new.side, step.row.name))
            # A step that a second comparison contradicts is not confirmed.
            if place in listed or (explanation and explanation.verdict in ("same", "faster")):
                continue
            listed.add(place)
            package = _responsible_dependency(step, explanation) or found.framework
            slowdown = _with_its_report(_slowdown(step, found, links, package, versions(package)))
            if explanation:
                slowdown = _with_its_explanation(slowdown, explanation, versions(package))
            yield step, slowdown


def versions_in(found: Map, package: str) -> dict[str, str]:
    """Return the package's full version for each side (column) in a table of times by release.

    If nothing ran on a side, the version is taken from the side's name.
    """
    levels = (cell.level for row in found.rows.values() for cell in row.values() if cell.level)
    batches = (link.batch for level in levels for link in level.links)
    ran = {each.name: version_of(package, each.packages) for b in batches for each in (b.old, b.new)}
    return {side: (ran.get(side) or maps.version_of(side)).partition("+")[0] for side in found.sides}


def _responsible_dependency(step: Link, explanation: StoredExplanation | None) -> str | None:
    """Return the upgraded dependency that caused most of the slowdown between two releases.

    `step` compares the two releases. Return None unless exactly one dependency is responsible.
    """
    if not (explanation and explanation.dependency and explanation.causes[0].share >= _MIN_CAUSE_SHARE):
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
    # A release counts as the fix if its ratio to the old release is below this limit. The square root stops
    # noise from "fixing" a step just above MIN_RATIO. The power lets a little of a huge step remain.
    limit = max(min(MIN_RATIO, math.sqrt(ratio)), ratio**_MAX_REMAINING_SHARE)
    timed = [each for each in later if each in over_old]
    fixed = [each for each in timed if over_old[each].ratio < limit and over_new[each].below(1)]
    gone = (each for each in later[later.index(timed[-1]) :] if row[each.side].status == "skipped")
    fixed_in = versions[fixed[0].side] if fixed else None
    gone_in = next((versions[each.side] for each in gone), None)
    remaining = over_old[fixed[0] if fixed else timed[-1]].ratio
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
        remaining=float(f"{remaining:.3g}"),
        fixed_in=fixed_in,
        gone_in=gone_in if package == found.framework and not fixed_in else None,
        framework=found.framework,
        sides=[step.old.side, step.new.side],
        threads="all" if found.terms else "1",
    )


def _with_its_explanation(
    slowdown: Slowdown, found: StoredExplanation, versions: Mapping[str, str]
) -> Slowdown:
    """Return the slowdown with the findings of `perfcore explain`, given in `found`, added to it.

    This adds a cause, a label that groups it with similar slowdowns, and the best remedy. The
    remedy is recorded only for the versions on which it was measured. If the slowdown already has a
    cause, that is kept: it was written at the top of the case's source file, and says more than a
    profile can.
    """
    best = found.remedy
    switch = (
        best.change if best and not best.mode and best.ratio < slowdown.ratio**-_MIN_CAUSE_SHARE else None
    )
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
    """Return a key for grouping a release's slowdowns by cause, or "" if the cause is unclear.

    `switch` is a setting that undoes much of the slowdown, if one was found.
    """
    if slowdown.is_of_dependency:
        return slowdown.package
    if switch:
        return switch
    if found.causes and found.causes[0].share >= _MIN_CAUSE_SHARE:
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
    """Return the slowdown with the bug report, cause and remedy that the case's source file gives, if any.

    Each case of the `reported` workload reproduces a slowdown that a user reported, and its file's header
    describes that slowdown. A slowdown outside the range of versions in the header is returned unchanged.
    """
    case = cases()[slowdown.name]
    if not case.operation.file or slowdown.is_of_dependency:
        return slowdown
    header = header_of(PACKAGE / "workloads" / case.workload / case.operation.file)
    if Version(slowdown.new) <= Version(header["Fast"]) or Version(header["Slow"]) <= Version(slowdown.old):
        return slowdown
    return replace(slowdown, report=header["Report"], cause=header.get("Cause"), remedy=header.get("Remedy"))
