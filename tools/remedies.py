"""Tries each slowdown's remedy on the later releases that still have the slowdown, and stores the results."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from perfcore.analyses.explain.remedies import with_settings
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.results.archive import Machine
from perfcore.results.explanations import StoredCheck, write_explanation
from perfcore.results.map_slowdowns import versions_in
from perfcore.results.maps import side_order
from perfcore.sides.batches import Planned, SideBatch, measure_in_batches
from perfcore.sides.resolving import resolve
from perfcore.sides.side import ResolvedSide
from perfcore.sides.terms import side_named
from perfcore.support.progress import say
from perfcore.timing.policy import SamplingPolicy
from perfcore.workloads import cases

# As in the reference surveys, a measurement is limited by its number of pairs rather than by time.
_POLICY = SamplingPolicy(budget=1, assured_pairs=8, timeout=3600)


class DueCheck(NamedTuple):
    """A pending check of whether the remedy `change` also helps `case` on the later release `side`.

    `explained` is the side on which the remedy was found. With `case`, it identifies the explanation.
    """

    explained: str
    case: str
    change: str
    side: str


def due_checks(machine: Machine) -> Iterator[DueCheck]:
    """Yield the checks that have no stored result. Downgrading a dependency is a remedy that needs none."""
    explained = {(each.new, each.name): each for each in machine.explanations}
    for link, slowdown in machine.slowdowns:
        found = explained.get((link.new.side, slowdown.name))
        if not (found and found.remedy) or slowdown.is_of_dependency:
            continue
        release_map = next(each for each in machine.maps if link.new.side in each.sides)
        done = {each.side for each in found.checks if each.change == found.remedy.change}
        for side, version in versions_in(release_map, slowdown.package).items():
            cell = release_map.rows[slowdown.name].get(side)
            is_affected = cell and cell.level and slowdown.affects(Version(version))
            if is_affected and side not in (link.new.side, *done):
                yield DueCheck(link.new.side, slowdown.name, found.remedy.change, side)


def check_remedies(machine: Machine, folder: Path, pattern: str) -> None:
    """Run and store the pending checks whose `SIDE CASE CHANGE` matches the pattern."""
    explained = {(each.new, each.name): each for each in machine.explanations}
    due = [
        each for each in due_checks(machine) if re.search(pattern, f"{each.side} {each.case} {each.change}")
    ]
    due.sort(key=lambda each: side_order(each.side))
    for check, results in measure_in_batches(due, _planned, _POLICY):
        (result,) = results.values()
        figures = (each and float(f"{each:.4g}") for each in (result.ratio, result.low, result.high))
        stored = StoredCheck(check.side, check.change, str(result.verdict), *figures)
        key = check.explained, check.case
        checks = sorted([*explained[key].checks, stored], key=lambda each: side_order(each.side))
        explained[key] = replace(explained[key], checks=checks)
        write_explanation(folder, explained[key])
        say(f"{check.side} {check.case} with {check.change}: {stored.verdict}, {stored.ratio}")


def _planned(check: DueCheck, batch: SideBatch) -> Planned:
    """Return the planned comparison of the case without the remedy and with it."""
    (plain,) = resolve([side_named(check.side)])
    name = check.case
    if check.change.startswith("mode="):
        changed = plain
        name = name.replace(f"/{cases()[name].mode.name}/", f"/{check.change.removeprefix('mode=')}/")
    else:
        changed = with_switch(plain, check)
    both = batch.cases_by_name(plain)[check.case], batch.cases_by_name(changed)[name]
    return batch.planned(plain, changed, {check.case: both})


def with_switch(plain: ResolvedSide, check: DueCheck) -> ResolvedSide:
    """Return the side with the remedy applied.

    A known framework switch is a line of code to run first. Any other remedy is written as terms of a side.
    """
    for framework in FRAMEWORKS.values():
        for switch in framework.switches:
            if switch.code.endswith(f"\n{check.change}"):
                return with_settings(plain, prelude=switch.code)
    return resolve([side_named(check.change, common=check.side)])[0]
