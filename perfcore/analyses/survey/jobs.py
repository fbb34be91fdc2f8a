"""Carrying out a survey's jobs on this machine, several neighbouring releases at a sitting."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from perfcore.analyses.compare import rows_of
from perfcore.analyses.survey.plan import Job
from perfcore.results.hardware import this_hardware
from perfcore.results.surveys import Batch, Ratio, Setup
from perfcore.sides.batches import Seat, Table
from perfcore.sides.resolving import on_one_python, resolve
from perfcore.sides.terms import side_named
from perfcore.subjects.matching import Match, case_matches
from perfcore.support.errors import PerfcoreError
from perfcore.support.masking import publishable
from perfcore.support.progress import say
from perfcore.timing.sampling import Rules
from perfcore.timing.summary import Row
from perfcore.workloads import cases

Outcome = tuple[Job, Batch | str]

_NUMBERS = ("ratio", "low", "high", "old_seconds", "new_seconds", "old_first_call", "new_first_call")


def outcomes_of(jobs: Sequence[Job], rules: Rules) -> Iterator[Outcome]:
    """Each job's ratios, or why there are none. A release that cannot be installed ends only its own."""
    waiting = deque(jobs)
    while waiting:
        with ExitStack() as stack:
            table = Table(stack)
            along: dict[Job, list[Match]] = {}
            modes: dict[Job, list[Match]] = {}
            while waiting and (waiting[0].labels[0] == waiting[0].labels[1] or table.has_room()):
                job = waiting.popleft()
                try:
                    (modes if job.labels[0] == job.labels[1] else along)[job] = _matches(job, table)
                except PerfcoreError as error:
                    yield job, str(error)
                if not along:
                    break
            if along:
                yield from _measured(along, table.seats, rules)
            for job, matches in modes.items():
                seats = [table.seats[k] for match in matches[:1] for k in match.seats]
                yield from _measured({job: [replace(m, seats=(0, 1)) for m in matches]}, seats, rules)


def _skips(job: Job) -> list[str]:
    return [name for name, other in job.pairs if name == other and job.labels[0] == job.labels[1]]


def _matches(job: Job, table: Table) -> list[Match]:
    pairs = {f"{old}:{new}": (cases()[old], cases()[new]) for old, new in job.pairs if old not in _skips(job)}
    if not pairs:
        return []
    sides = resolve(on_one_python(*map(side_named, job.sides)), for_cases=True)
    old, new = map(table.seat, sides)
    return [replace(match, seats=(old, new)) for match in case_matches(sides, pairs, asked_for=True)]


def _measured(jobs: dict[Job, list[Match]], seats: Sequence[Seat], rules: Rules) -> Iterator[Outcome]:
    for job in filter(jobs.get, jobs):
        say(f"{job}: {len(jobs[job])} to compare")
    rows = iter(rows_of([match for matches in jobs.values() for match in matches], seats, rules))
    for job, matches in jobs.items():
        setups = [Setup(label, "", {}) for label in job.labels]
        if matches:
            used = (seats[k].environment for k in matches[0].seats)
            setups = [
                Setup(label, each.python_version, each.packages)
                for label, each in zip(job.labels, used, strict=True)
            ]
        ratios = [_ratio(next(rows)) for _ in matches] + [_skip(name, job) for name in _skips(job)]
        now = datetime.now(UTC).isoformat(timespec="seconds")
        yield job, Batch(setups[0], setups[1], ratios, this_hardware(), now)


def _skip(name: str, job: Job) -> Ratio:
    case, side = cases()[name], side_named(job.sides[0])
    reason = case.why_skipped(side.packages(), side.device) or "skipped where the survey was planned"
    return Ratio(name, name, case.operation.version, "skipped", reason=publishable(reason))


def _ratio(row: Row) -> Ratio:
    old, _, new = row.name.partition(":")
    numbers: dict[str, Any] = {
        name: float(f"{number:.6g}") if (number := getattr(row, name)) else None for name in _NUMBERS
    }
    return Ratio(
        *(old, new, cases()[old].operation.version, str(row.verdict)),
        **numbers,
        pairs=row.pairs,
        reason=row.reason and publishable(row.reason.removeprefix(f"{row.side}: ")),
        side=row.side,
    )
