"""`perfcore compare`: paired verdicts for two sides."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from perfcore.errors import PerfcoreError
from perfcore.experiments import matches, sampling
from perfcore.experiments.pairing import SIDES
from perfcore.experiments.report import Comparison, Described, Row, problem_row, row_of
from perfcore.experiments.seats import Seat, seated
from perfcore.experiments.workers import Failed
from perfcore.redaction import without_credentials
from perfcore.releases.resolving import resolve
from perfcore.releases.sides import Side
from perfcore.releases.terms import side_named
from perfcore.worker.channel import Message
from perfcore.workloads.declaration import Case


def compare(
    old: str,
    new: str,
    script: str | Path | None = None,
    *,
    bench: str | Sequence[str] = (),
    with_terms: str = "",
    threshold: float = 0.02,
    budget: float | None = None,
    timeout: float = 600,
    first_call: bool = False,
    strict: bool = False,
) -> Comparison:
    """Is `new` slower than `old`? The arguments are those of `perfcore compare`; times are in seconds.

    Raises PerfcoreError if nothing could be started. A case that fails is a row like any other.
    """
    for name, value in {"threshold": threshold, "budget": budget, "timeout": timeout}.items():
        if value is not None and not (0 < value < math.inf or (name, value) == ("threshold", 0)):
            raise PerfcoreError(f"The {name} is {value}. Give a number above 0.")
    rules = sampling.Rules(threshold, timeout=timeout, first_call=first_call)
    if budget is not None:
        rules = replace(rules, budget=budget, assured_pairs=0)
    patterns = [bench] if isinstance(bench, str) else list(bench)
    sides = _sides(old, new, with_terms, script is not None)
    path = None if script is None else matches.script_at(script)
    pairs = {} if path else matches.case_pairs(sides[0], sides[1], patterns)
    sides = resolve(sides, for_cases=not path)
    chosen = [] if path else matches.case_matches(sides, pairs, bool(patterns))
    if not path and all(match.skipped for match in chosen):
        reasons = sorted({str(match.skipped) for match in chosen}) or ["neither side has their framework"]
        raise PerfcoreError(
            f"Every case is skipped ({'; '.join(reasons)}). `perfcore list -r SIDE` shows what runs."
        )

    def choose(seats: Sequence[Seat]) -> list[matches.Match]:
        if path is None:
            return chosen
        return matches.script_matches(sides, path, _discover(seats, path, rules.timeout), patterns)

    found = _measure((old, new), sides, choose, rules, Path(str(script)).stem)
    return replace(found, strict=strict)


def compare_cases(
    sides: Sequence[Side], pairs: Mapping[str, tuple[Case, Case]], rules: sampling.Rules
) -> Comparison:
    """Any of our cases against any other. `pairs` go by the name that their row is to have."""
    sides = resolve(sides, for_cases=True)
    chosen = matches.case_matches(sides, pairs, asked_for=True)
    return _measure([side.label for side in sides], sides, lambda _: chosen, rules)


def _measure(
    names: Sequence[str],
    sides: Sequence[Side],
    choose: Callable[[Sequence[Seat]], list[matches.Match]],
    rules: sampling.Rules,
    script_name: str = "",
) -> Comparison:
    with ExitStack() as stack:
        seats = [stack.enter_context(seated(side)) for side in sides]
        try:
            rows = rows_of(choose(seats), seats, rules)
        except Failed as problem:
            rows = [problem_row(script_name, problem, SIDES[problem.seat])]
    old, new = map(_described, names, seats)
    return Comparison(old, new, rows, rules.threshold, rules.first_call, strict=False)


def _sides(old: str, new: str, shared: str, with_script: bool) -> list[Side]:
    sides = [side_named(text, shared) for text in (old, new)]
    if with_script and any(side.mode or side.commit for side in sides):
        raise PerfcoreError(
            "mode= and commit= choose among perfcore's own cases, and mean nothing to a script. "
            "To switch something in a script, set a variable that it reads, as in VARIANT=2."
        )
    # Beside a commit of a checkout, the working tree is that checkout's.
    checkout = sides[0].checkout or sides[1].checkout
    return [replace(side, checkout=checkout) for side in sides]


def _discover(seats: Sequence[Seat], script: Path, timeout: float) -> list[Message]:
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(seat.start())) for seat in seats]
        for worker in workers:
            stack.enter_context(worker.fork())
            worker.post({"do": "discover", "script": str(script)})
        found = []
        for k, worker in enumerate(workers):
            try:
                found.append(worker.reply(timeout))
            except Failed as problem:
                problem.seat = k
                raise
        return found


def rows_of(chosen: Sequence[matches.Match], seats: Sequence[Seat], rules: sampling.Rules) -> list[Row]:
    """One for each match, in their order."""
    tallies = iter(sampling.sample([match for match in chosen if not match.skipped], seats, rules))
    return [
        Row(match.name, "skipped", reason=match.skipped)
        if match.skipped
        else row_of(next(tallies), rules.threshold, len({seats[k].side.seed for k in match.seats}) == 1)
        for match in chosen
    ]


def _described(text: str, seat: Seat) -> Described:
    side, environment = seat.side, seat.environment
    settings = {
        "mode": side.mode,
        "device": side.device,
        "threads": str(side.threads),
        "seed": str(side.seed),
        "commit": side.commit[:8] if side.commit else "working tree" if side.checkout else None,
    }
    shown = side.shown_variables()
    for name, value in side.assigned:
        text = text.replace(f"={value}", "=****") if shown[name] == "****" else text
    settings_given = {name: value for name, value in settings.items() if value} | shown
    return Described(
        without_credentials(text) or "current",
        environment.python_version,
        environment.packages,
        settings_given,
    )
