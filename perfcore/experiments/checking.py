"""Answers only: build each case, which puts it before its oracle."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from perfcore.errors import PerfcoreError
from perfcore.experiments.workers import Failed, Skipped, Workers
from perfcore.progress import say
from perfcore.releases.resolving import resolve
from perfcore.releases.sides import Side
from perfcore.workloads.declaration import Case


@dataclass(frozen=True)
class Checked:
    name: str
    release: str
    status: Literal["ok", "skipped", "failed"]
    reason: str | None = None


def check(sides: Sequence[Side], cases: Sequence[Case], timeout: float) -> Iterator[Checked]:
    for side in sides:
        try:
            yield from _check_side(side, cases, timeout)
        except PerfcoreError as error:
            say(f"error: {error}")
            yield from (Checked(case.name, side.name, "failed", str(error)) for case in cases)


def _check_side(side: Side, cases: Sequence[Case], timeout: float) -> Iterator[Checked]:
    (side,) = resolve([side], for_cases=True)
    packages = side.packages()
    cases = [case for case in cases if side.mode in (None, case.mode.name)]
    reasons = {case.name: case.why_skipped(packages, side.device) for case in cases}
    if all(reasons.values()):
        # Nothing to install a framework for.
        yield from (Checked(name, side.name, "skipped", reason) for name, reason in reasons.items())
        return
    with (
        side.environment() as environment,
        side.package() as package,
        closing(Workers(environment.python, side.variables(environment), package)) as workers,
    ):
        for case in cases:
            if reasons[case.name]:
                yield Checked(case.name, side.name, "skipped", reasons[case.name])
                continue
            try:
                with workers.fork_for(case.name) as worker:
                    worker.ask(
                        "build", timeout, case=case.name, seed=side.seed, version=case.operation.version
                    )
                checked = Checked(case.name, side.name, "ok")
            except Skipped as skipped:
                checked = Checked(case.name, side.name, "skipped", str(skipped))
            except Failed as failed:
                say(failed.details.rstrip())
                checked = Checked(case.name, side.name, "failed", str(failed))
            say(f"{side.name}: {case.name} {checked.status}")
            yield checked
