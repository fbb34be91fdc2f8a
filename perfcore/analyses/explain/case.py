"""The explanation of one case: its causes and their lines first, and then its remedies."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from perfcore.analyses.explain.calls import most_grown, new_calls
from perfcore.analyses.explain.causes import memory_growth
from perfcore.analyses.explain.changes import SourceComparison
from perfcore.analyses.explain.collecting import ProfiledCase
from perfcore.analyses.explain.flame import flame_graph
from perfcore.analyses.explain.lines import costly_lines, self_heavy
from perfcore.analyses.explain.links import comparison_links
from perfcore.analyses.explain.operators import native_time
from perfcore.analyses.explain.origins import origin_of
from perfcore.analyses.explain.profiles import OUTSIDE, Profile, Stack
from perfcore.analyses.explain.repeating import RankedCauses, profiled_case, ranked_causes
from perfcore.analyses.explain.report import Explained
from perfcore.analyses.explain.screening import TrialBase
from perfcore.analyses.explain.sources import SourceFiles
from perfcore.analyses.explain.swaps import swaps_in
from perfcore.analyses.explain.threads import with_threads
from perfcore.analyses.explain.tree import tree_of
from perfcore.analyses.explain.trials import Switches, Trials
from perfcore.releases.frameworks import FRAMEWORKS
from perfcore.results.cases import CaseResult
from perfcore.sides.mixtures import Mixtures
from perfcore.sides.upgrade import SideContents
from perfcore.stats.stopping import Precision
from perfcore.timing.plans import CaseRef, PlannedComparison
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.pool import CaseError
from perfcore.timing.sampling import measure
from perfcore.timing.warnings import MAY_LEAK

_NOT_PROFILED = "Of asv's benchmarks, only those named time_* can be profiled."
# From this share of the difference, native time is looked into.
_WORTH_NATIVE = 0.2
# A share is of the difference, which is measured again until its interval reaches only this part of it.
_DIFFERENCE_WITHIN = 0.1


@dataclass(frozen=True)
class CaseExplainer:
    """Profiles and trials on one side or two, which then have `mixtures`. Without `switches`, no trials.

    A comparison that `is_quick` may be made again, for a narrower interval.
    """

    sides: Sequence[SideContents]
    mixtures: Mixtures | None
    policy: SamplingPolicy
    switches: Switches | None
    is_quick: bool = True
    _tried_programs: set[str] = field(default_factory=set)

    def difference(self, result: CaseResult, planned: PlannedComparison) -> Iterator[Explained]:
        """Why the case takes another time on the new side than on the old."""
        has_moved = result.verdict in ("slower", "faster")
        try:
            if planned.own_metric and has_moved:
                yield Explained(result, notes=[_NOT_PROFILED])
            elif result.ratio and result.old_seconds and result.new_seconds:
                yield from self._explained(result, planned) if has_moved else [self._equal(result, planned)]
        except CaseError as error:
            failed = CaseResult.of_problem(result.name, error.problem, "under the profiler")
            yield Explained(replace(failed, side=None))

    def time_of(self, case: CaseRef) -> Iterator[Explained]:
        """Where the case's time goes on the one side."""
        if reason := case.skipped or (_NOT_PROFILED if case.metric else None):
            yield Explained(CaseResult(name=case.name, verdict="skipped", reason=reason))
            return
        target = self.sides[0].prepared.target(case)
        try:
            with profiled_case([target], self.policy.timeout, leaks=True) as profiled:
                ranked = ranked_causes(profiled, [], None, self.policy.budget)
                seconds, first = profiled.steps[target], profiled.builds[target].first_call
                result = CaseResult(name=case.name, verdict=None, new_value=seconds, new_first_call=first)
                found = _with_details(result, profiled, ranked, [seconds], SourceFiles())
        except CaseError as error:
            yield Explained(CaseResult.of_problem(case.name, error.problem, "new"))
            return
        overhead = sum(share for stack, share in ranked.contrast.slow.shares.items() if _is_overhead(stack))
        found.notes.extend(f"warning: {each}" for each in case.warnings)
        yield from self._with_trials(replace(found, overhead=overhead), profiled)

    def _equal(self, result: CaseResult, planned: PlannedComparison) -> Explained:
        """Equal times have no causes, but memory that grows does."""
        more = " A larger --budget may establish one." if result.verdict == "inconclusive" else ""
        found = Explained(
            result, notes=[f"No difference in time is shown, so there is none to explain.{more}"]
        )
        if _may_leak(result):
            with profiled_case(planned.targets, self.policy.timeout, True, result) as profiled:
                profiled.repeat()
            found.causes.extend(memory_growth(_by_side(profiled.profiles())))
        return found

    def _explained(self, result: CaseResult, planned: PlannedComparison) -> Iterator[Explained]:
        precise = self._precise(result, planned)
        files = SourceFiles()
        seconds = [precise.old_seconds or 0, precise.new_seconds or 0]
        with profiled_case(planned.targets, self.policy.timeout, _may_leak(result), result) as profiled:
            ranked = ranked_causes(profiled, seconds, precise.estimate, self.policy.budget)
            found = _with_details(result, profiled, ranked, seconds, files)
        contrast = ranked.contrast
        (old, new) = self.sides
        comparison = SourceComparison(
            contrast, *((old, new) if contrast.new_is_slower else (new, old)), files
        )
        changes = comparison.changes(line for lines in ranked.lines for line in lines)
        paths = (each.path for lines in ranked.lines for line in lines for each in line.stack)
        owners = filter(None, map((new if contrast.new_is_slower else old).package_of, dict.fromkeys(paths)))
        links = comparison_links(dict.fromkeys(each.name for each in owners), old, new)
        if old.minor != new.minor:
            found.notes.append("The Python differs too, which is in every share. python= holds it equal.")
        found = replace(found, calls=most_grown(contrast), new_calls=new_calls(contrast, files))
        yield from self._with_trials(replace(found, changes=changes, links=links), profiled)

    def _precise(self, result: CaseResult, planned: PlannedComparison) -> CaseResult:
        """Return the comparison with further pairs, if its interval is wide beside the difference itself."""
        margin = max(_DIFFERENCE_WITHIN * abs(math.log(result.ratio or 1)), 0.01)
        if not self.is_quick or _width(result) <= math.exp(4 * margin):
            return result
        brief = replace(
            self.policy, goal=Precision(margin=margin), budget=self.policy.budget / 3, assured_pairs=0
        )
        *_, results = measure([[planned]], brief)
        return results[planned] if results[planned].estimate else result

    def _with_trials(self, found: Explained, profiled: ProfiledCase) -> Iterator[Explained]:
        yield found
        # A long program's trials take many runs, so its stretches get none of their own once it has had them.
        program = profiled.targets[-1].case.spec.path
        if not self.switches or program in self._tried_programs:
            return
        if profiled.is_long:
            self._tried_programs.add(program)
        target = profiled.targets[-1]
        profiles = profiled.profiles()
        base = TrialBase(self.sides[-1].prepared.side, target.case, self.policy, profiled.builds[target])
        trials = Trials(base, profiles[-1], found.result.ratio)
        swaps = swaps_in(self.mixtures, profiles[0].modules | profiles[-1].modules) if self.mixtures else None
        trials.try_first_guesses(profiled.steps[target], swaps, with_switches=self.switches != "found")
        yield trials.added_to(found)
        # With no old side to rank them by, a long program could try only a few of its hundreds of switches.
        is_hopeless = self.switches == "safe" and profiled.is_long and not self.mixtures
        if self.switches != "known" and not is_hopeless:
            trials.search_switches(
                self.sides, [each.case for each in profiled.targets], self.switches == "all"
            )
            yield trials.added_to(found)
        trials.try_modes()
        yield trials.added_to(found)


def _with_details(
    result: CaseResult,
    profiled: ProfiledCase,
    ranked: RankedCauses,
    seconds: Sequence[float],
    files: SourceFiles,
) -> Explained:
    """The causes, with what further runs show of them: lines, operators and native frames."""
    contrast = ranked.contrast
    profiles = profiled.profiles()
    causes = [
        replace(cause, line=origin_of(lines, contrast, files))
        for cause, lines in zip(ranked.causes, ranked.lines, strict=True)
    ]
    slower = profiled.targets[-1 if contrast.new_is_slower else 0]
    tree = tree_of(contrast.lines)
    unexplained = 1 - sum(cause.share for cause in causes)
    found = Explained(result, causes, unexplained, tree.native / contrast.whole, graph=flame_graph(contrast))
    own = (
        lines for cause, lines in zip(causes, ranked.lines, strict=True) if cause.kind in ("python", "native")
    )
    if heavy := self_heavy((line for lines in own for line in lines), contrast):
        found.lines.extend(costly_lines(heavy, profiled.line_times(slower, heavy), files))
    if tree.native >= _WORTH_NATIVE * contrast.whole:
        operators, frames = profiled.native_work(slower)
        native = next((at for at, cause in enumerate(causes) if cause.kind == "native"), None)
        if native is not None and frames:
            causes[native] = replace(causes[native], detail=f"{causes[native].detail} {frames}")
        if operators:
            natives = [each.native_share * time for each, time in zip(profiles, seconds, strict=True)]
            found = replace(found, native=native_time(operators, natives))
    if profiled.thread_uses:
        order = 1 if contrast.new_is_slower else -1
        causes = with_threads(causes, profiled.thread_uses[::order], seconds[::order])
    return replace(found, causes=[*causes, *memory_growth(_by_side(profiles))])


def _by_side(profiles: Sequence[Profile]) -> Mapping[str, Profile]:
    return dict(
        zip(["the old side", "the new side"] if profiles[1:] else ["this side"], profiles, strict=True)
    )


def _may_leak(result: CaseResult) -> bool:
    return any(MAY_LEAK in each for each in result.warnings)


def _width(result: CaseResult) -> float:
    return (result.high or 1e9) / (result.low or 1e-9)


def _is_overhead(stack: Stack) -> bool:
    """Whether it is the framework's Python, or the standard library's on its behalf."""
    owned = next((each for each in reversed(stack) if each.owner), None)
    if owned is None or stack[-1].native or stack[0] == OUTSIDE["imports"]:
        return False
    return owned.kind == "generated" or any(owned.owner in each.packages for each in FRAMEWORKS.values())
