"""Which cases two sides are compared on: ours, by mode, or those of the user's script."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from perfcore.errors import PerfcoreError
from perfcore.experiments.pairing import SIDES, Entrant, Pair
from perfcore.experiments.selection import names_matching, select_names
from perfcore.releases.sides import Side
from perfcore.worker.channel import Message
from perfcore.workloads import cases
from perfcore.workloads.declaration import Case
from perfcore.workloads.needs import version_of


@dataclass(frozen=True)
class Match:
    """`families` says which matches may share a side's interpreter: those of one framework.

    Matches of one name between different `seats` are measured together.
    """

    name: str
    entrants: tuple[Entrant, Entrant]
    families: tuple[str, str] = ("", "")
    skipped: str | None = None
    seats: Pair = (0, 1)


def case_pairs(old: Side, new: Side, patterns: Sequence[str]) -> dict[str, tuple[Case, Case]]:
    """By name. A side without a mode takes each case's own."""
    pairs = {}
    for case in cases().values():
        first, second = (cases().get(_name(case, side.mode or case.mode.name)) for side in (old, new))
        if first and second:
            modes = dict.fromkeys([first.mode.name, second.mode.name])
            pairs[_name(case, ":".join(modes))] = first, second
    if not pairs:
        raise PerfcoreError(
            f"The modes {old.mode} and {new.mode} have no operation in common. See `perfcore list`."
        )
    if not patterns:
        # With a mode on one side alone, the other side's cases are the ones that are being chosen.
        free = [k for k, side in enumerate((old, new)) if not side.mode] or [0, 1]
        headline = {name: pair for name, pair in pairs.items() if any(pair[k].headline for k in free)}
        return headline or {name: pair for name, pair in pairs.items() if pair[0].size == "small"}
    aliases = {name: [name, *(case.name for case in pair)] for name, pair in pairs.items()}
    chosen = set(
        select_names(patterns, list(dict.fromkeys(each for names in aliases.values() for each in names)))
    )
    return {name: pair for name, pair in pairs.items() if chosen.intersection(aliases[name])}


def _name(case: Case, mode: str) -> str:
    return f"{case.workload}.{case.operation.name}/{mode}/{case.size}"


def case_matches(
    sides: Sequence[Side], pairs: Mapping[str, tuple[Case, Case]], asked_for: bool
) -> list[Match]:
    packages = [side.packages() for side in sides]
    matches = []
    for name, pair in pairs.items():
        frameworks = [case.mode.framework for case in pair]
        # Nobody comparing two TensorFlows wants a row for each torch case.
        if not asked_for and any(
            each and not any(version_of(each, p) for p in packages) for each in frameworks
        ):
            continue
        reasons = [
            case.why_skipped(p, side.device) for case, p, side in zip(pair, packages, sides, strict=True)
        ]
        old, new = (
            _entrant(side, {"case": case.name}, {"case": case.name, "version": case.operation.version})
            for case, side in zip(pair, sides, strict=True)
        )
        matches.append(
            Match(name, (old, new), (frameworks[0] or "", frameworks[1] or ""), _skip_reason(reasons))
        )
    return matches


def _skip_reason(reasons: Sequence[str | None]) -> str | None:
    if reasons[0] == reasons[1]:
        return reasons[0]
    return "; ".join(f"{side}: {reason}" for side, reason in zip(SIDES, reasons, strict=True) if reason)


def script_at(word: str | Path) -> Path:
    path = Path(word).expanduser().absolute()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise PerfcoreError(
            f"The script {word} cannot be read: {error.strerror}. Give a Python file."
        ) from None
    # Importing a plain program to look inside it would run all of it.
    if not re.search(
        rb"(def|import) .*\b(setup\b|time_|Time)|^setup\s*=|^class \w+\(|import \*", source, re.MULTILINE
    ):
        raise PerfcoreError(
            f"{word} has nothing to time. Give it a setup() that returns the function to time, "
            "or asv benchmarks named time_*."
        )
    return path


def script_matches(
    sides: Sequence[Side], script: Path, found: Sequence[Message], patterns: Sequence[str]
) -> list[Match]:
    """`found` is what each side's worker discovered in the script."""
    names = list(dict.fromkeys(name for each in found for name in each["cases"]))
    if unmatched := [pattern for pattern in patterns if not names_matching(pattern, names)]:
        raise PerfcoreError(f"No case matches {unmatched[0]!r}. {script.name} has: {', '.join(names[:20])}.")
    matches = []
    for name in select_names(patterns or [""], names):
        old, new = (
            _entrant(
                side,
                {"script": str(script)} if each["can_fork"] else {},
                {"script": str(script), "name": name},
            )
            for side, each in zip(sides, found, strict=True)
        )
        matches.append(Match(name, (old, new)))
    return matches


def _entrant(side: Side, preload: Message, build: Message) -> Entrant:
    return Entrant(preload, build | {"seed": side.seed}, side.threads, side.device == "gpu")
