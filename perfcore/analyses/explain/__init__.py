"""`perfcore explain`: where the difference, or one side's time, goes, and what wins it back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from perfcore.analyses.compare import measure_sides
from perfcore.analyses.compare.report import SideDescription
from perfcore.analyses.explain.causes import Contrast, causes_of, memory_growth
from perfcore.analyses.explain.collecting import Collected, collect
from perfcore.analyses.explain.profiles import Profile, Stack
from perfcore.analyses.explain.report import Calls, Explained, Explanation
from perfcore.analyses.explain.swaps import swaps_between
from perfcore.analyses.explain.tree import PathTime, aligned, renamed, tree_of
from perfcore.analyses.explain.trials import with_trials
from perfcore.analyses.question import Question
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.results.cases import CaseResult
from perfcore.sides.batches import SideBatch
from perfcore.sides.prepared import PreparedSide
from perfcore.sides.resolving import resolve
from perfcore.support.errors import PerfcoreError
from perfcore.timing.plans import CaseRef, PlannedComparison
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import CaseError
from perfcore.worker.protocol import Function

USUAL_POLICY = SamplingPolicy(budget=20, assured_pairs=6, within=2)
_MOST_CALLS = 5


def explain(question: Question, policy: SamplingPolicy, trials: bool) -> Iterator[Explanation]:
    """Yields the explanation so far: during the comparison, after each profile, and after each case's trials."""
    sides, comparison, trying = resolve(question.each_side()), None, policy if trials else None
    with SideBatch(policy.timeout) as batch:
        if len(sides) == 2:
            planned = batch.compared(sides[0], sides[1], question.patterns)
            for comparison in measure_sides(batch, sides, planned, question, policy):
                yield Explanation(
                    question, comparison.new, list(map(Explained, comparison.cases)), comparison
                )
            assert comparison
            old, new, results = batch.prepared(sides[0]), batch.prepared(sides[1]), comparison.cases
            work = [
                _difference(*each, old, new, policy.timeout, trying)
                for each in zip(results, planned, strict=True)
            ]
        else:
            if not (cases := batch.chosen(sides[0], question.patterns)):
                raise PerfcoreError("No headline case has that mode there. Choose cases with -b.")
            new, results = batch.prepared(sides[0]), []
            work = [_time_of(case, new, policy.timeout, trying) for case in cases]
        found = list(map(Explained, results))
        for place, stages in enumerate(work):
            for explained in stages:
                found[place : place + 1] = [explained]
                yield Explanation(question, SideDescription.of(new), list(found), comparison, place)
            yield Explanation(question, SideDescription.of(new), list(found), comparison, place + 1)


def _difference(
    result: CaseResult,
    planned: PlannedComparison,
    old: PreparedSide,
    new: PreparedSide,
    timeout: float,
    trying: SamplingPolicy | None,
) -> Iterator[Explained]:
    """A case's causes from both sides' profiles, and then the same with its trials."""
    if not (result.ratio and result.old_seconds and result.new_seconds):
        return
    if result.verdict not in ("slower", "faster"):
        more = " A larger --budget may establish one." * (result.verdict == "inconclusive")
        yield Explained(result, notes=[f"No difference is established, so there is none to explain.{more}"])
        return
    # From the old side and the new to the faster and the slower, or back.
    way = 1 if result.ratio > 1 else -1
    try:
        fast, slow = collect(planned.targets[::way], timeout)
    except CaseError as error:
        yield Explained(
            replace(CaseResult.of_problem(result.name, error.problem, "under the profiler"), side=None)
        )
        return
    before, after = [fast, slow][::way]
    lines = aligned(
        *map(_scaled, (fast.profile, slow.profile), sorted([result.old_seconds, result.new_seconds]))
    )
    moved = renamed(fast.profile.calls, slow.profile.calls)
    counts = [{moved.get(f, f): count for f, count in each.profile.calls.items()} for each in (before, after)]
    calls = {f: (counts[0].get(f, 0), counts[1].get(f, 0)) for f in (*slow.profile.calls, *counts[::way][0])}
    contrast = Contrast(lines, slow.profile, fast.profile, calls, way == 1)
    found = _explained(
        result, contrast, slow, {"the old side": before.profile, "the new side": after.profile}
    )
    found = replace(found, calls=_changed(calls, way))
    if len({side.environment.python_version.rpartition(".")[0] for side in (old, new)}) > 1:
        found.notes.append("The Python differs too, and has a part in every share. python= holds it equal.")
    yield found
    if trying:
        swaps = swaps_between(old, new, before.profile.modules | after.profile.modules)
        yield with_trials(found, new.side, planned.new.case, after, swaps, trying)


def _time_of(
    case: CaseRef, side: PreparedSide, timeout: float, trying: SamplingPolicy | None
) -> Iterator[Explained]:
    """Where one side's time goes, and then the same with its trials."""
    try:
        (collected,) = collect([side.target(case)], timeout)
    except CaseError as error:
        skipped = CaseResult(name=case.name, verdict="skipped", reason=case.skipped)
        yield Explained(skipped if case.skipped else CaseResult.of_problem(case.name, error.problem, "new"))
        return
    profile = collected.profile
    lines = [PathTime(stack, 0, seconds) for stack, seconds in _scaled(profile, collected.seconds).items()]
    contrast = Contrast(lines, profile, None, {each: (0, count) for each, count in profile.calls.items()})
    result = CaseResult(
        name=case.name, verdict=None, new_seconds=collected.seconds, new_first_call=collected.first_call
    )
    overhead = sum(share for stack, share in profile.shares.items() if _is_overhead(stack))
    yield (
        found := replace(_explained(result, contrast, collected, {"this side": profile}), overhead=overhead)
    )
    if trying:
        yield with_trials(found, side.side, case, collected, None, trying)


def _scaled(profile: Profile, seconds: float) -> dict[Stack, float]:
    """Seconds by call path. Profiles give shares and the comparison the times, so the machine's speed cancels."""
    return {stack: share * seconds for stack, share in profile.shares.items()}


def _explained(
    result: CaseResult, contrast: Contrast, slow: Collected, profiles: Mapping[str, Profile]
) -> Explained:
    causes, tree = causes_of(contrast), tree_of(contrast.lines)
    unexplained = 1 - sum(cause.share for cause in causes)
    native = next((at for at, cause in enumerate(causes) if cause.kind == "native"), None)
    if native is not None and slow.frames:
        causes[native] = replace(causes[native], detail=f"{causes[native].detail}. {slow.frames}")
    return Explained(
        result, [*causes, *memory_growth(profiles)], unexplained, tree.native / contrast.whole, tree=tree
    )


def _changed(calls: Mapping[Function, Sequence[float]], way: int) -> list[Calls]:
    """The functions that the slower side calls most often beyond the faster, by a tenth at least."""
    more = {each: way * (new - old) for each, (old, new) in calls.items()}
    changed = sorted(
        (each for each in more if more[each] > 0.1 * max(calls[each])), key=lambda each: -more[each]
    )
    return [Calls(each.title, each.place, *calls[each]) for each in changed[:_MOST_CALLS]]


def _is_overhead(stack: Stack) -> bool:
    """Whether it is the framework's Python, or the standard library's on its behalf."""
    owned = next((each for each in reversed(stack) if each.owner), None)
    if owned is None or stack[-1].native:
        return False
    return owned.kind == "generated" or any(owned.owner in each.packages for each in FRAMEWORKS.values())
