"""Explains why one case got slower: finds the functions and lines responsible, then tries fixes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from perfcore.analyses.explain.calls import most_grown, new_calls
from perfcore.analyses.explain.causes import memory_growth
from perfcore.analyses.explain.changes import SourceComparison
from perfcore.analyses.explain.collecting import ProfiledCase
from perfcore.analyses.explain.flame import flame_graph
from perfcore.analyses.explain.lines import costly_lines, with_most_own_time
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
# Native code is profiled further if it has at least this share of the difference.
_MIN_NATIVE_SHARE = 0.2
# Shares are fractions of the difference, so that is measured again until its margin of error is at most this
# fraction of it.
_RELATIVE_MARGIN = 0.1


@dataclass(frozen=True)
class CaseExplainer:
    """An object that explains a case's time by profiling it, and then by trying remedies.

    It explains either one side's time or the difference between two sides.

    - `mixtures` builds environments that mix old and new packages. It is None for a single side.
    - `switches` selects which settings to try as remedies. If it is None, no remedies are tried.
    - `is_quick` is true if cases are cheap enough to measure again for a more precise ratio.
    """

    sides: Sequence[SideContents]
    mixtures: Mixtures | None
    policy: SamplingPolicy
    switches: Switches | None
    is_quick: bool = True
    _tried_programs: set[str] = field(default_factory=set)

    def difference(self, result: CaseResult, planned: PlannedComparison) -> Iterator[Explained]:
        """Explain why a case's time differs between the sides, yielding the explanation as it grows."""
        has_moved = result.verdict in ("slower", "faster")
        try:
            if planned.own_metric and has_moved:
                yield Explained(result, notes=[_NOT_PROFILED])
            elif result.ratio and result.old_seconds and result.new_seconds:
                if has_moved:
                    yield from self._explained(result, planned)
                else:
                    yield self._equal(result, planned)
        except CaseError as error:
            failed = CaseResult.of_problem(result.name, error.problem, "under the profiler")
            yield Explained(replace(failed, side=None))

    def time_of(self, case: CaseRef) -> Iterator[Explained]:
        """Yield, in stages, the explanation of where a case's time goes on a single side."""
        if reason := case.skipped or (_NOT_PROFILED if case.metric else None):
            yield Explained(CaseResult(name=case.name, verdict="skipped", reason=reason))
            return
        target = self.sides[0].prepared.target(case)
        try:
            with profiled_case([target], self.policy.timeout, leaks=True) as profiled:
                ranked = ranked_causes(profiled, [], None, self.policy.budget)
                seconds = profiled.call_seconds[target]
                first = profiled.builds[target].first_call
                result = CaseResult(name=case.name, verdict=None, new_value=seconds, new_first_call=first)
                found = _with_details(result, profiled, ranked, [seconds], SourceFiles())
        except CaseError as error:
            yield Explained(CaseResult.of_problem(case.name, error.problem, "new"))
            return
        overhead = sum(share for stack, share in ranked.contrast.slow.shares.items() if _is_overhead(stack))
        found.notes.extend(f"warning: {each}" for each in case.warnings)
        yield from self._with_trials(replace(found, overhead=overhead), profiled)

    def _equal(self, result: CaseResult, planned: PlannedComparison) -> Explained:
        """Explain a case for which no change in time was found, by checking it only for a memory leak."""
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
        old, new = self.sides
        faster, slower = (old, new) if contrast.new_is_slower else (new, old)
        comparison = SourceComparison(contrast, faster, slower, files)
        changes = comparison.changes(timed for times in ranked.path_times for timed in times)
        paths = (each.path for times in ranked.path_times for timed in times for each in timed.stack)
        owners = filter(None, map(slower.package_of, dict.fromkeys(paths)))
        links = comparison_links(dict.fromkeys(each.name for each in owners), old, new)
        if old.minor != new.minor:
            found.notes.append(
                "The sides also use different Python versions, which affects every share. "
                "Give both the same python= to rule that out."
            )
        found = replace(found, calls=most_grown(contrast), new_calls=new_calls(contrast, files))
        yield from self._with_trials(replace(found, changes=changes, links=links), profiled)

    def _precise(self, result: CaseResult, planned: PlannedComparison) -> CaseResult:
        """Return `result`, or measure again if its confidence interval is wide relative to the difference."""
        margin = max(_RELATIVE_MARGIN * abs(math.log(result.ratio or 1)), 0.01)
        if not self.is_quick or _interval_width(result) <= math.exp(4 * margin):
            return result
        brief = replace(
            self.policy, goal=Precision(margin=margin), budget=self.policy.budget / 3, assured_pairs=0
        )
        *_, results = measure([[planned]], brief)
        return results[planned] if results[planned].estimate else result

    def _with_trials(self, found: Explained, profiled: ProfiledCase) -> Iterator[Explained]:
        yield found
        # Trials of a long program are expensive, so only the first of its stretches gets them.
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
        trials.try_first_guesses(profiled.call_seconds[target], swaps, with_switches=self.switches != "found")
        yield trials.added_to(found)
        # Without an old side the switches cannot be ranked, and a long program has time for few of them.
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
    """Build a case's explanation from its `ranked` causes, and profile it further to add details.

    The details are the costliest lines, framework operators and native (compiled) functions.
    """
    contrast = ranked.contrast
    profiles = profiled.profiles()
    causes = [
        replace(cause, line=origin_of(times, contrast, files))
        for cause, times in zip(ranked.causes, ranked.path_times, strict=True)
    ]
    slower = profiled.targets[-1 if contrast.new_is_slower else 0]
    tree = tree_of(contrast.path_times)
    unexplained = 1 - sum(cause.share for cause in causes)
    found = Explained(result, causes, unexplained, tree.native / contrast.whole, graph=flame_graph(contrast))
    own = (
        times
        for cause, times in zip(causes, ranked.path_times, strict=True)
        if cause.kind in ("python", "native")
    )
    if heavy := with_most_own_time((timed for times in own for timed in times), contrast):
        found.lines.extend(costly_lines(heavy, profiled.line_times(slower, heavy), files))
    if tree.native >= _MIN_NATIVE_SHARE * contrast.whole:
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
    names = ["the old side", "the new side"] if len(profiles) > 1 else ["this side"]
    return dict(zip(names, profiles, strict=True))


def _may_leak(result: CaseResult) -> bool:
    return any(MAY_LEAK in each for each in result.warnings)


def _interval_width(result: CaseResult) -> float:
    return (result.high or 1e9) / (result.low or 1e-9)


def _is_overhead(stack: Stack) -> bool:
    """Return whether time on this call path is a framework's Python overhead.

    It is if the path ends in the framework's Python code, or in standard library code called by it.
    """
    owned = next((each for each in reversed(stack) if each.owner), None)
    if owned is None or stack[-1].native or stack[0] == OUTSIDE["imports"]:
        return False
    return owned.kind == "generated" or any(owned.owner in each.packages for each in FRAMEWORKS.values())
