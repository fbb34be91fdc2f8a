"""Carrying out one job of a survey, on this machine."""

from dataclasses import replace
from datetime import UTC, datetime

from perfcore.errors import PerfcoreError
from perfcore.experiments.comparing import compare_cases
from perfcore.experiments.report import Row
from perfcore.experiments.sampling import Rules
from perfcore.experiments.survey.plan import Job, catalogue_python
from perfcore.progress import say
from perfcore.redaction import publishable
from perfcore.releases.resolving import shared_python
from perfcore.releases.sides import Side
from perfcore.releases.terms import side_named
from perfcore.results.hardware import this_hardware
from perfcore.results.surveys import Batch, Ratio, Setup
from perfcore.workloads import cases


def outcome_of(job: Job, rules: Rules) -> Batch | str:
    """The ratios, or why there are none. One release that cannot be installed must not end the survey."""
    try:
        return _batch(job, rules)
    except PerfcoreError as error:
        return str(error)


def _batch(job: Job, rules: Rules) -> Batch:
    sides = [side_named(terms) for terms in job.sides]
    skips = [name for name, other in job.pairs if name == other and job.labels[0] == job.labels[1]]
    pairs = {f"{old}:{new}": (cases()[old], cases()[new]) for old, new in job.pairs if old not in skips}
    setups = [Setup(label, "", {}) for label in job.labels]
    ratios = []
    if pairs:
        say(f"{job}: {len(pairs)} to compare")
        found = compare_cases(_on_one_python(*sides), pairs, rules)
        setups = [
            Setup(label, side.python, side.packages)
            for label, side in zip(job.labels, (found.old, found.new), strict=True)
        ]
        ratios = [_ratio(row) for row in found.cases]
    for name in skips:
        case = cases()[name]
        reason = (
            case.why_skipped(sides[0].packages(), sides[0].device) or "skipped where the survey was planned"
        )
        ratios.append(Ratio(name, name, case.operation.version, "skipped", reason=publishable(reason)))
    return Batch(
        setups[0], setups[1], ratios, this_hardware(), datetime.now(UTC).isoformat(timespec="seconds")
    )


def _on_one_python(old: Side, new: Side) -> list[Side]:
    pythons = [catalogue_python(side) for side in (old, new)]
    if None in pythons or pythons[0] == pythons[1]:
        return [old, new]
    shared = shared_python([old, new])
    if shared is None:
        say(f"warning: no Python suits both {old.name} and {new.name}, so their ratios include its change")
    return [
        side if shared in (None, python) else replace(side, python=shared)
        for side, python in zip((old, new), pythons, strict=True)
    ]


def _ratio(row: Row) -> Ratio:
    old, _, new = row.name.partition(":")
    measured = (row.ratio, row.low, row.high, row.old_seconds, row.new_seconds)
    ratio, low, high, old_seconds, new_seconds, old_first, new_first = (
        float(f"{number:.6g}") if number else None
        for number in (*measured, row.old_first_call, row.new_first_call)
    )
    return Ratio(
        *(old, new, cases()[old].operation.version, row.verdict),
        *(ratio, low, high, old_seconds, new_seconds, old_first, new_first),
        pairs=row.pairs,
        reason=row.reason and publishable(row.reason.removeprefix(f"{row.side}: ")),
        side=row.side,
    )
