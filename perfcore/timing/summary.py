"""The outcome of a comparison."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from perfcore.stats import verdicts
from perfcore.stats.verdicts import Verdict
from perfcore.timing.interleaving import SIDES
from perfcore.timing.sampling import Tally
from perfcore.timing.workers import Failed, Skipped, TimedOut


@dataclass(frozen=True)
class Row:
    """`ratio` is new time over old, and `low` and `high` are its interval.

    For an inconclusive row, `detectable` is the smallest slowdown that the run could have shown.
    One side alone has no verdict.
    A whole program has `parts`, its imports and the rest, each with a verdict and numbers under these names.
    """

    name: str
    verdict: Verdict | None
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    old_seconds: float | None = None
    new_seconds: float | None = None
    old_first_call: float | None = None
    new_first_call: float | None = None
    pairs: int = 0
    detectable: float | None = None
    reason: str | None = None
    side: str | None = None
    traceback: str | None = None
    warnings: list[str] = field(default_factory=list)
    timed_out: bool = False
    parts: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Described:
    """A side as it ran. `settings` are its terms other than the environment."""

    name: str
    python: str
    packages: dict[str, str]
    settings: dict[str, str]


@dataclass(frozen=True)
class Comparison:
    old: Described
    new: Described
    cases: list[Row]
    threshold: float
    first_call: bool
    strict: bool

    @property
    def exit_status(self) -> int:
        found = {row.verdict for row in self.cases}
        unmeasured = not any(row.pairs for row in self.cases)
        if "failed" in found or unmeasured or (self.strict and "inconclusive" in found):
            return 2
        return int("slower" in found)

    def differences(self) -> list[tuple[str, str | None, str | None]]:
        """What differs, and its value on each side: the Python, then settings, then packages."""
        old, new = ({"Python": side.python} | side.settings for side in (self.old, self.new))
        names = [*(old | new), *sorted(self.old.packages | self.new.packages)]
        old, new = self.old.packages | old, self.new.packages | new
        return [(name, old.get(name), new.get(name)) for name in names if old.get(name) != new.get(name)]

    def as_json(self) -> dict[str, Any]:
        return {"schema": 1, **asdict(self), "confidence": 1 - verdicts.RISK}


def row_of(tally: Tally, threshold: float, compare_values: bool) -> Row:
    name, problem = tally.match.name, tally.problem
    if problem:
        return problem_row(name, problem, SIDES[tally.match.seats.index(problem.seat)])
    if not tally.samples:
        return Row(name, "inconclusive", reason="the budget ran out before its turn")
    old_first, new_first = (
        statistics.median(sample.builds[k]["first_call"] for sample in tally.samples) for k in (0, 1)
    )
    return Row(
        name,
        **_judged([sample.seconds for sample in tally.samples], tally.cases, tally.settled, threshold),
        old_first_call=old_first,
        new_first_call=new_first,
        pairs=len(tally.samples),
        warnings=_warnings([sample.builds for sample in tally.samples], compare_values),
        parts=_parts(tally, threshold),
    )


def _judged(pairs: Sequence[Sequence[float]], cases: int, settled: bool, threshold: float) -> dict[str, Any]:
    """A row's verdict and numbers, from each pair's old time and new."""
    found = verdicts.estimate([new / old for old, new in pairs], cases, last=not settled)
    verdict = verdicts.verdict(found, threshold) if len(pairs) >= verdicts.FEWEST_PAIRS else "inconclusive"
    # Geometric means, whose ratio is the ratio given.
    old, new = (statistics.geometric_mean(pair[k] for pair in pairs) for k in (0, 1))
    detectable = verdicts.smallest_visible(found, threshold) if verdict == "inconclusive" else None
    times = {"old_seconds": old, "new_seconds": new}
    return {"verdict": verdict, **asdict(found), **times, "detectable": detectable}


def _parts(tally: Tally, threshold: float) -> list[dict[str, Any]]:
    """They share a risk of their own, since no exit status hangs on them."""
    builds = [sample.builds for sample in tally.samples]
    if not all(build.get("imports") for pair in builds for build in pair):
        return []
    times = {
        "imports": [[build["imports"] for build in pair] for pair in builds],
        "the rest": [[build["first_call"] - build["imports"] for build in pair] for pair in builds],
    }
    return [
        {"name": name, **_judged(pairs, 2 * tally.cases, tally.settled, threshold)}
        for name, pairs in times.items()
    ]


def problem_row(name: str, problem: Failed | Skipped, side: str) -> Row:
    reason = f"{side}: {problem}"
    if isinstance(problem, Skipped):
        return Row(name, "skipped", reason=reason, side=side)
    details = problem.details.strip()
    timed_out = isinstance(problem, TimedOut)
    return Row(name, "failed", reason=reason, side=side, traceback=details or None, timed_out=timed_out)


def _warnings(builds: Sequence[Sequence[dict[str, Any]]], compare_values: bool) -> list[str]:
    warnings = []
    lazy = {side: build["lazy"] for side, build in zip(SIDES, builds[0], strict=True) if build.get("lazy")}
    if lazy:
        where = "both sides" if len(lazy) == 2 else f"the {next(iter(lazy))} side"
        warnings.append(
            f"on {where} it returns a lazy result ({next(iter(lazy.values()))}), so the work may not be in "
            "the time. Wait for the result inside the step."
        )
    values = [[build.get("value") for build in pair] for pair in builds]
    if compare_values and (difference := first_difference(*values[0])):
        unsteady = any(first_difference(values[0][0], later[0]) for later in values[1:])
        hint = (
            "It also differs from run to run: seed it." if unsteady else "The sides may not do the same work."
        )
        warnings.append(f"it returns different values on the two sides ({difference}). {hint}")
    return warnings


def first_difference(old: Any, new: Any) -> str | None:
    """Between two of the worker's summaries, beyond float32's rounding. None stands for anything."""
    if old is None or new is None:
        return None
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        return next(filter(None, (first_difference(old[key], new[key]) for key in old)), None)
    if isinstance(old, list) and isinstance(new, list):
        if old[0] != new[0]:
            return f"{old[0]} items against {new[0]}"
        return next(filter(None, map(first_difference, old[1:], new[1:])), None)
    if isinstance(old, float) and isinstance(new, float):
        return None if math.isclose(old, new, rel_tol=1e-4, abs_tol=1e-6) else f"{old:.7g} against {new:.7g}"
    return None if old == new else f"{str(old)[:40]} against {str(new)[:40]}"
