"""Handles stretches: the sections of a program that the program times itself.

One run on each side measures all the stretches, as well as the whole program.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from perfcore.support.units import format_seconds
from perfcore.timing.plans import PlannedComparison, Target
from perfcore.timing.pool import CaseError
from perfcore.worker.programs.invocation import ALL_STRETCHES, NOT_REACHED
from perfcore.worker.protocol import BuildResult, Problem, Turn

# A single timing of fewer seconds than this reflects the state of the caches more than the code.
_SHORTEST = 50e-6


def pair_group_key(comparison: PlannedComparison) -> Hashable:
    """Return a key that is equal for comparisons which are measured together, in the same processes.

    The key is normally the comparison's name. If a program times sections of its own code, those
    sections and the whole program share one key, since a single run measures them all.
    """
    if all(target.case.runs_once for target in comparison.targets):
        return comparison.old.case.spec.path, comparison.threads
    return comparison.name


def serving_runs(targets: Sequence[Target]) -> dict[Target, Target]:
    """Map each target (one case on one side) to the target that is run in order to measure it.

    A case may be just one section of a program. All the sections, and the program itself, are then
    measured by a single run of the whole program. Any other target maps to itself.
    """
    runs = {each: _whole_run(each) for each in targets}
    timing = {runs[each] for each in targets if each.case.is_stretch}
    return {each: runs[each] if runs[each] in timing else each for each in targets}


def stretch_clocks(runs: Mapping[Target, Target], builds: Mapping[Target, BuildResult]) -> dict[Target, Turn]:
    """Return the time of each target that is a code section which a program times with its own timer.

    `runs` maps each target to the program run that measures it. Raise CaseError to skip the
    sections that the program never executed.
    """
    stretches = {
        each: builds[run].stretches.get(each.case.name) for each, run in runs.items() if each.case.is_stretch
    }
    _skip({each: NOT_REACHED for each, clocks in stretches.items() if not clocks})
    return {each: clocks for each, clocks in stretches.items() if clocks}


def skip_too_short(comparisons: Iterable[PlannedComparison], clocks: Mapping[Target, Turn]) -> None:
    """Raise CaseError to skip each self-timed section of a program that is too short to measure.

    A section is skipped only if it is too short on both sides.
    """
    reasons = {}
    for each in comparisons:
        if all(target in clocks and clocks[target].wall < _SHORTEST for target in each.targets):
            took = format_seconds(clocks[each.old].wall, 2)
            reasons[each.old] = (
                f"it takes only {took}, which is too short to time in a single run. Repeat it in a loop, or "
                "pass it to --stmt"
            )
    _skip(reasons)


def skip_for_memory(targets: Iterable[Target]) -> None:
    _skip({each: "peak memory is measured for the whole program" for each in targets if each.case.is_stretch})


def for_cases(error: CaseError, runs: Mapping[Target, Target]) -> CaseError:
    """Return a copy of a program's `error` that marks every case timed inside that program as failed.

    `runs` maps each case to the program run that measures it. Only the first case keeps the
    traceback.
    """
    served = [each for each, run in runs.items() if run == error.target]
    if not served or error.target in served:
        return error
    return CaseError(error.problem, served[0], dict.fromkeys(served[1:], replace(error.problem, details="")))


def _whole_run(target: Target) -> Target:
    spec = replace(target.case.spec, name=ALL_STRETCHES)
    return Target(target.launcher, replace(target.case, spec=spec, is_stretch=False, warnings=()))


def _skip(reasons: Mapping[Target, str]) -> None:
    problems = {target: Problem(reason, skipped=True) for target, reason in reasons.items()}
    for target, problem in problems.items():
        raise CaseError(problem, target, problems)
