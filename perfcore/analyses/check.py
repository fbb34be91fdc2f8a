"""Answers only: build each case, which puts it before its oracle. A script's case only has to run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Literal

from perfcore.sides.batches import Seat, seated
from perfcore.sides.resolving import resolve
from perfcore.sides.side import Side
from perfcore.subjects.selection import select_cases
from perfcore.subjects.subject import offer_of
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import say
from perfcore.timing.interleaving import Entrant
from perfcore.timing.workers import Failed, Skipped, Worker


@dataclass(frozen=True)
class Checked:
    name: str
    release: str
    status: Literal["ok", "skipped", "failed"]
    reason: str | None = None


def check(sides: Sequence[Side], patterns: Sequence[str], timeout: float) -> Iterator[Checked]:
    for side in sides:
        release = side.name
        cases = [] if side.script else [c for c in select_cases(patterns) if side.mode in (None, c.mode.name)]
        names = [side.script.name] if side.script else [case.name for case in cases]
        try:
            (side,) = resolve([side], for_cases=not side.script)
            packages = side.packages()
            reasons = {case.name: case.why_skipped(packages, side.device) for case in cases}
            if not side.script and all(reasons.values()):
                # Nothing to install a framework for.
                yield from (Checked(name, release, "skipped", reason) for name, reason in reasons.items())
                continue
            with seated(side) as seat:
                offer = {name: reason or "" for name, reason in reasons.items()} | offer_of(
                    seat, patterns, timeout
                )
                yield from _built(seat, release, offer, timeout)
        except (PerfcoreError, Failed) as error:
            say(error.details.rstrip() if isinstance(error, Failed) else f"error: {error}")
            yield from (Checked(name, release, "failed", str(error)) for name in names)


def _built(seat: Seat, release: str, offer: Mapping[str, Entrant | str], timeout: float) -> Iterator[Checked]:
    with ExitStack() as stack:
        workers: dict[str, Worker] = {}
        for name, entrant in offer.items():
            if isinstance(entrant, str):
                yield Checked(name, release, "skipped", entrant)
                continue
            if entrant.family not in workers or not workers[entrant.family].alive:
                workers[entrant.family] = stack.enter_context(closing(seat.start()))
            worker = workers[entrant.family]
            try:
                with worker.fork(**entrant.preload):
                    if worker.ask("build", min(timeout, entrant.timeout or timeout), **entrant.build).get(
                        "finish"
                    ):
                        worker.ask("finish", timeout)
                checked = Checked(name, release, "ok")
            except Skipped as skipped:
                checked = Checked(name, release, "skipped", str(skipped))
            except Failed as failed:
                say(failed.details.rstrip())
                checked = Checked(name, release, "failed", str(failed))
            say(f"{release}: {name} {checked.status}")
            yield checked
