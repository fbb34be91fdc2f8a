"""`perfcore compare`: paired verdicts for two sides."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from perfcore.sides.batches import Seat, seated
from perfcore.sides.resolving import resolve
from perfcore.sides.side import Side
from perfcore.sides.terms import side_named
from perfcore.subjects import matching as matches
from perfcore.subjects.matching import Match
from perfcore.subjects.subject import discover
from perfcore.support.errors import PerfcoreError, system_errors
from perfcore.support.masking import without_secrets
from perfcore.timing import sampling
from perfcore.timing.interleaving import SIDES
from perfcore.timing.summary import Comparison, Described, Row, problem_row, row_of
from perfcore.timing.workers import Failed
from perfcore.workloads.declaration import Case


@system_errors()
def compare(
    old: str,
    new: str,
    script: str | Path | None = None,
    *,
    arguments: Sequence[str] = (),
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
    rules = sampling.rules_from(sampling.Rules(), threshold, budget, timeout, first_call)
    sides = [side_named(text, with_terms, script, arguments) for text in (old, new)]
    with meeting(sides, [bench] if isinstance(bench, str) else bench, timeout) as met:
        return replace(met.compare((old, new), rules), strict=strict)


def compare_cases(
    sides: Sequence[Side], pairs: Mapping[str, tuple[Case, Case]], rules: sampling.Rules
) -> Comparison:
    """Any of our cases against any other. `pairs` go by the name that their row is to have."""
    sides = resolve(sides, for_cases=True)
    with seated(sides[0]) as old, seated(sides[1]) as new:
        met = Meeting([old, new], matches.case_matches(sides, pairs, asked_for=True))
        return met.compare([side.label for side in sides], rules)


@dataclass(frozen=True)
class Meeting:
    """Two sides in place, and their cases. `failed` is the row of a script that could not be imported."""

    seats: Sequence[Seat]
    matches: Sequence[Match]
    failed: list[Row] = field(default_factory=list)

    def compare(self, names: Sequence[str], rules: sampling.Rules) -> Comparison:
        old, new = map(described, names, self.seats)
        rows = self.failed or rows_of(self.matches, self.seats, rules)
        return Comparison(old, new, rows, rules.threshold, rules.first_call, strict=False)


@contextmanager
def meeting(sides: Sequence[Side], patterns: Sequence[str], timeout: float) -> Iterator[Meeting]:
    scripts = [side.script for side in sides if side.script]
    if len(scripts) == 1:
        raise PerfcoreError(
            "Only one side has a script. Give the other its script= too, or add SCRIPT for it."
        )
    # Beside a commit of a checkout, the working tree is that checkout's.
    checkout = sides[0].checkout or sides[1].checkout
    sides = [side if side.project else replace(side, checkout=checkout) for side in sides]
    pairs = {} if scripts else matches.case_pairs(sides[0], sides[1], patterns)
    sides = resolve(sides, for_cases=not scripts)
    chosen = matches.case_matches(sides, pairs, bool(patterns))
    if not scripts and all(match.skipped for match in chosen):
        reasons = sorted({str(match.skipped) for match in chosen}) or ["neither side has their framework"]
        raise PerfcoreError(
            f"Every case is skipped ({'; '.join(reasons)}). `perfcore list -r SIDE` shows what runs."
        )
    with ExitStack() as stack:
        seats = [stack.enter_context(seated(side)) for side in sides]
        try:
            met = Meeting(
                seats, chosen or matches.script_matches(scripts, discover(seats, timeout), patterns)
            )
        except Failed as problem:
            met = Meeting(seats, [], [problem_row(scripts[problem.seat].name, problem, SIDES[problem.seat])])
        yield met


def rows_of(chosen: Sequence[Match], seats: Sequence[Seat], rules: sampling.Rules) -> list[Row]:
    """One for each match, in their order."""
    tallies = iter(sampling.sample([match for match in chosen if not match.skipped], seats, rules))
    return [
        Row(match.name, "skipped", reason=match.skipped)
        if match.skipped
        else row_of(next(tallies), rules.threshold, len({seats[k].side.seed for k in match.seats}) == 1)
        for match in chosen
    ]


def described(text: str, seat: Seat) -> Described:
    side, environment = seat.side, seat.environment
    settings = {
        "mode": side.mode,
        "device": side.device,
        "threads": str(side.threads),
        "seed": str(side.seed),
        "project": side.project and side.project.name,
        "commit": side.commit[:8]
        if side.commit
        else "working tree"
        if side.checkout or side.project
        else None,
        "newest": side.newest and side.requirements[0],
    }
    settings_given = {name: value for name, value in settings.items() if value} | side.shown_variables()
    name = without_secrets(text) or "current"
    return Described(name, environment.python_version, environment.packages, settings_given)
