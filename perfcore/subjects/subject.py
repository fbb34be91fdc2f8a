"""What can be measured on a side: the cases of its script, or ours."""

import importlib.util
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict

from perfcore.sides.batches import Seat, seated
from perfcore.sides.resolving import resolve
from perfcore.sides.side import Side
from perfcore.subjects.script import Script
from perfcore.subjects.selection import names_matching, select_cases
from perfcore.support.errors import PerfcoreError
from perfcore.timing.interleaving import Entrant
from perfcore.timing.workers import Failed
from perfcore.worker.protocol import Message
from perfcore.workloads.declaration import Case
from perfcore.workloads.needs import version_of

# By name: how to build a case, or why the side skips it.
Offer = dict[str, Entrant | str]

_IMPORT_SECONDS = 600


def case_entrant(side: Side, case: Case) -> Entrant:
    build = {"case": case.name, "version": case.operation.version, "seed": side.seed}
    return Entrant({"case": case.name}, build, side.threads, side.device == "gpu", case.mode.framework or "")


def offer_of(seat: Seat, patterns: Sequence[str], timeout: float) -> Offer:
    """Those that the patterns select. Raises Failed if the script cannot be imported."""
    side = seat.side
    if side.script:
        (found,) = discover([seat], timeout)
        return {name: found[name] for name in selected(list(found), patterns, side.script)}
    packages = seat.environment.packages
    cases = [case for case in select_cases(patterns) if side.mode in (None, case.mode.name)]
    return {
        case.name: case.why_skipped(packages, side.device) or case_entrant(side, case)
        for case in cases
        if patterns or not case.mode.framework or version_of(case.mode.framework, packages)
    }


def script_names(side: Side, patterns: Sequence[str]) -> list[str]:
    """A side is installed only if the names cannot be known without importing the script."""
    script = side.script
    if script is None:
        raise PerfcoreError("No script was given. Name one, or put script=FILE in the side.")
    if script.form in ("program", "setup"):
        return selected([script.name], patterns, script)
    with seated(resolve([side], for_cases=False)[0]) as seat:
        try:
            return list(offer_of(seat, patterns, _IMPORT_SECONDS))
        except Failed as problem:
            raise PerfcoreError(
                f"{script.path.name} cannot be listed: {problem}. Mend it, or name a side that has what it "
                "imports, with -r."
            ) from None


def selected(names: Sequence[str], patterns: Sequence[str], script: Script) -> list[str]:
    if unmatched := [pattern for pattern in patterns if not names_matching(pattern, names)]:
        raise PerfcoreError(
            f"No case matches {unmatched[0]!r}. {script.path.name} has: {', '.join(names[:20])}."
        )
    chosen = {name for pattern in patterns or [""] for name in names_matching(pattern, names)}
    return [name for name in names if name in chosen]


def discover(seats: Sequence[Seat], timeout: float) -> list[Mapping[str, Entrant]]:
    """The cases of each side's script. Raises Failed, with its `seat` set."""
    scripts = [seat.side.script for seat in seats if seat.side.script]
    found = [{"cases": {script.name: None}, "can_fork": False} for script in scripts]
    with ExitStack() as stack:
        workers = {
            k: stack.enter_context(closing(seats[k].start()))
            for k, script in enumerate(scripts)
            if script.form != "program"
        }
        for k, worker in workers.items():
            stack.enter_context(worker.fork())
            worker.post({"do": "discover", "script": _message(scripts[k])})
        for k, worker in workers.items():
            try:
                found[k] = worker.reply(timeout)
            except Failed as problem:
                problem.seat = k
                raise
    return list(map(_entrants, (seat.side for seat in seats), scripts, found))


def _entrants(side: Side, script: Script, found: Message) -> dict[str, Entrant]:
    told = {"script": _message(script)}
    return {
        name: Entrant(
            told if found["can_fork"] else {},
            told | {"name": name, "seed": side.seed},
            side.threads,
            side.device == "gpu",
            timeout=timeout,
            whole=script.form == "program",
        )
        for name, timeout in found["cases"].items()
    }


def _message(script: Script) -> Message:
    runner = importlib.util.find_spec("asv_runner")
    assert runner
    assert runner.submodule_search_locations
    place = {"path": str(script.path), "name": script.name, "runner": runner.submodule_search_locations[0]}
    return asdict(script) | place
