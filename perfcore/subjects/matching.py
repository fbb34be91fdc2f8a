"""Which cases two sides are compared on: ours, by mode, or those of the user's script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from perfcore.sides.side import Side
from perfcore.subjects.script import Script
from perfcore.subjects.selection import select_names
from perfcore.subjects.subject import case_entrant, selected
from perfcore.support.errors import PerfcoreError
from perfcore.timing.interleaving import SIDES, Entrant, Pair
from perfcore.workloads import cases
from perfcore.workloads.declaration import Case
from perfcore.workloads.needs import version_of


@dataclass(frozen=True)
class Match:
    """Matches of one name between different `seats` are measured together."""

    name: str
    entrants: tuple[Entrant, Entrant]
    skipped: str | None = None
    seats: Pair = (0, 1)

    @property
    def families(self) -> tuple[str, ...]:
        return tuple(entrant.family for entrant in self.entrants)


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
        old, new = map(case_entrant, sides, pair)
        matches.append(Match(name, (old, new), _skip_reason(reasons)))
    return matches


def _skip_reason(reasons: Sequence[str | None]) -> str | None:
    if reasons[0] == reasons[1]:
        return reasons[0]
    return "; ".join(f"{side}: {reason}" for side, reason in zip(SIDES, reasons, strict=True) if reason)


def script_matches(
    scripts: Sequence[Script], found: Sequence[Mapping[str, Entrant]], patterns: Sequence[str]
) -> list[Match]:
    """`found` are the cases of each side's script. Two single cases pair whatever their names."""
    if (scripts[0].form == "program") != (scripts[1].form == "program"):
        raise PerfcoreError(
            "One script is a whole program and the other is not, so their times would not mean the same. "
            "Write FILE:__main__ for both, or FILE:function for both."
        )
    if scripts[0].path == scripts[1].path and scripts[0].function == scripts[1].function:
        # The side that lacks a case says why: it may be skipped there, or its module may fail to import.
        names = selected(list(dict.fromkeys(name for each in found for name in each)), patterns, scripts[1])
        return [Match(name, (_asking_for(name, found[0]), _asking_for(name, found[1]))) for name in names]
    names = selected([name for each in found for name in each], patterns, scripts[1])
    old, new = ([name for name in each if name in names] or list(each) for each in found)
    if len(old) == len(new) == 1:
        return [Match(":".join(dict.fromkeys([*old, *new])), (found[0][old[0]], found[1][new[0]]))]
    # Each file's own name comes first in those of its cases.
    first, second = (
        {name.removeprefix(f"{script.name}."): entrant for name, entrant in each.items() if name in names}
        for script, each in zip(scripts, found, strict=True)
    )
    if not first.keys() & second.keys():
        raise PerfcoreError(
            f"The scripts have no case in common. One has {', '.join(old[:10])}, and the other "
            f"{', '.join(new[:10])}. Give them the same names, or choose one of each with -b."
        )
    return [
        Match(name, (first[name], second[name]))
        if name in first and name in second
        else Match(
            name, ((first | second)[name],) * 2, f"{SIDES[name in first]}: its script does not define it"
        )
        for name in first | second
    ]


def _asking_for(name: str, found: Mapping[str, Entrant]) -> Entrant:
    entrant = found.get(name) or next(iter(found.values()))
    return replace(entrant, build=entrant.build | {"name": name})
