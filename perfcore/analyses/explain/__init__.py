"""`perfcore explain`: where the difference, or one side's time, goes, and what wins it back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from perfcore.analyses.compare import described, meeting
from perfcore.analyses.explain.causes import Contrast, causes_of, memory_growth
from perfcore.analyses.explain.collecting import Collected, collect
from perfcore.analyses.explain.findings import Calls, Explained, Explanation
from perfcore.analyses.explain.profiles import Function, Profile, Stack
from perfcore.analyses.explain.swaps import swaps_between
from perfcore.analyses.explain.tree import Line, aligned, renamed, tree_of
from perfcore.analyses.explain.trials import Base
from perfcore.analyses.explain.trying import Tried, try_out
from perfcore.sides.batches import Seat, seated
from perfcore.sides.resolving import resolve
from perfcore.sides.terms import side_named
from perfcore.stats.verdicts import FEWEST_PAIRS
from perfcore.subjects.matching import Match
from perfcore.subjects.selection import select_cases
from perfcore.subjects.subject import offer_of
from perfcore.support.errors import PerfcoreError
from perfcore.support.progress import say
from perfcore.timing.interleaving import Entrant
from perfcore.timing.sampling import Rules, rules_from
from perfcore.timing.summary import Row, problem_row
from perfcore.timing.workers import Failed, Skipped

_USUAL = Rules(budget=20, assured_pairs=6, within=2)
_FRAMEWORKS = ("tensorflow", "keras", "tf_keras", "torch", "jax")
_MOST_CALLS = 5


def explain(
    texts: Sequence[str],
    script: str | Path | None,
    *,
    arguments: Sequence[str],
    patterns: Sequence[str],
    with_terms: str,
    threshold: float,
    budget: float | None,
    timeout: float,
    trials: bool,
) -> Explanation:
    """`texts` are the terms of the old side and the new, or of one."""
    rules = rules_from(_USUAL, threshold, budget, timeout, first_call=False, assured=FEWEST_PAIRS)
    sides = [side_named(text, with_terms, script, arguments) for text in texts]
    if len(sides) == 2:
        with meeting(sides, patterns, timeout) as met:
            comparison = met.compare(texts, rules)
            matches = {match.name: match for match in met.matches}
            found = [
                _difference(row, matches.get(row.name), met.seats, rules, trials) for row in comparison.cases
            ]
        return Explanation(comparison.new, found, comparison)
    if not sides[0].script:
        select_cases(patterns)
    with seated(resolve(sides, for_cases=not sides[0].script)[0]) as seat:
        try:
            offer = offer_of(seat, patterns, timeout)
        except Failed as problem:
            name = seat.side.script.name if seat.side.script else ""
            return Explanation(described(texts[0], seat), [Explained(problem_row(name, problem, "new"))])
        if not offer:
            raise PerfcoreError("No headline case has that mode there. Choose cases with -b.")
        found = [_time_of(name, entrant, seat, rules, trials) for name, entrant in offer.items()]
        return Explanation(described(texts[0], seat), found)


def _difference(
    row: Row, match: Match | None, seats: Sequence[Seat], rules: Rules, trials: bool
) -> Explained:
    if not (match and row.ratio and row.old_seconds and row.new_seconds):
        return Explained(row)
    if row.verdict not in ("slower", "faster"):
        more = " A larger --budget may establish one." if row.verdict == "inconclusive" else ""
        return Explained(row, notes=[f"No difference is established, so there is none to explain.{more}"])
    say(f"{row.name}: profiling both sides")
    order = [0, 1] if row.ratio > 1 else [1, 0]
    try:
        fast, slow = collect([(seats[k], match.entrants[k]) for k in order], rules.timeout)
    except (Failed, Skipped) as problem:
        return Explained(replace(problem_row(row.name, problem, "under the profiler"), side=None))
    old, new = (fast, slow) if row.ratio > 1 else (slow, fast)
    lines = aligned(*map(_scaled, (fast.profile, slow.profile), sorted([row.old_seconds, row.new_seconds])))
    moved = renamed(fast.profile.calls, slow.profile.calls)
    counts = [
        {moved.get(each, each): count for each, count in side.profile.calls.items()} for side in (old, new)
    ]
    calls = {
        each: (counts[0].get(each, 0), counts[1].get(each, 0))
        for each in (*slow.profile.calls, *counts[order[0]])
    }
    tried = Tried()
    if trials:
        swaps = swaps_between(seats[0], seats[1], old.profile.modules | new.profile.modules)
        tried = try_out(_base(seats[1], match.entrants[1], rules), new, swaps, row.ratio)
    pythons = [seat.environment.python_version.rpartition(".")[0] for seat in seats]
    if pythons[0] != pythons[1]:
        tried.notes.append("The Python differs too, and has a part in every share. python= holds it equal.")
    profiles = {"the old side": old.profile, "the new side": new.profile}
    contrast = Contrast(lines, slow.profile, fast.profile, calls, row.ratio > 1)
    return replace(_explained(row, contrast, slow, tried, profiles), calls=_changed(calls, order))


def _time_of(name: str, entrant: Entrant | str, seat: Seat, rules: Rules, trials: bool) -> Explained:
    if isinstance(entrant, str):
        return Explained(Row(name, "skipped", reason=entrant))
    say(f"{name}: profiling")
    try:
        (found,) = collect([(seat, entrant)], rules.timeout)
    except (Failed, Skipped) as problem:
        return Explained(problem_row(name, problem, "new"))
    profile = found.profile
    lines = [Line(stack, 0, seconds) for stack, seconds in _scaled(profile, found.seconds).items()]
    contrast = Contrast(lines, profile, None, {each: (0, count) for each, count in profile.calls.items()})
    tried = try_out(_base(seat, entrant, rules), found, None, None) if trials else Tried()
    row = Row(name, None, new_seconds=found.seconds, new_first_call=found.first_call)
    overhead = sum(share for stack, share in profile.shares.items() if _is_overhead(stack))
    return replace(_explained(row, contrast, found, tried, {"this side": profile}), overhead=overhead)


def _base(seat: Seat, entrant: Entrant, rules: Rules) -> Base:
    return Base(seat, entrant, replace(rules, budget=rules.budget / 4))


def _scaled(profile: Profile, seconds: float) -> dict[Stack, float]:
    """Profiles give shares, and the paired comparison the times, so the machine's speed cancels."""
    return {stack: share * seconds for stack, share in profile.shares.items()}


def _explained(
    row: Row, contrast: Contrast, slow: Collected, tried: Tried, profiles: Mapping[str, Profile]
) -> Explained:
    causes, tree = causes_of(contrast), tree_of(contrast.lines)
    unexplained = 1 - sum(cause.share for cause in causes)
    native = next((at for at, cause in enumerate(causes) if cause.kind == "native"), None)
    if native is not None and slow.frames:
        causes[native] = replace(causes[native], detail=f"{causes[native].detail}. {slow.frames}")
    ranked = sorted([*tried.causes, *causes, *memory_growth(profiles)], key=lambda cause: -cause.share)
    native_share = tree.native / contrast.whole
    return Explained(
        row, ranked, unexplained, native_share, remedies=tried.remedies, notes=tried.notes, tree=tree
    )


def _changed(calls: Mapping[Function, tuple[float, float]], order: Sequence[int]) -> list[Calls]:
    """The functions that the slower side calls most often beyond the faster, by a tenth at least."""
    more = {each: counts[order[1]] - counts[order[0]] for each, counts in calls.items()}
    changed = [each for each in more if more[each] > 0.1 * max(calls[each])]
    changed.sort(key=lambda each: -more[each])
    return [Calls(each.title, each.place, *calls[each]) for each in changed[:_MOST_CALLS]]


def _is_overhead(stack: Stack) -> bool:
    """The framework's Python, with the standard library's on its behalf. Its native dispatch is not seen."""
    if not stack or stack[-1].native:
        return False
    owned = next((each for each in reversed(stack) if each.owner), None)
    return owned is not None and (
        owned.kind == "generated" or owned.owner.removesuffix("_core") in _FRAMEWORKS
    )
