"""Handling of benchmarks in the current suite that fail on the project's old commit.

If the old commit's own suite has the same benchmark, the old side runs that copy instead. Without this
fallback, a file that imports one new function would fail on the old side, which would hide the slowdowns of
all its benchmarks. A benchmark with no such copy runs once on the new side, and is reported as new.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

from perfcore.environments.projects import plain_copy
from perfcore.results.cases import CaseResult
from perfcore.sides.batches import SideBatch
from perfcore.sides.side import ResolvedSide
from perfcore.stats.stopping import Goal
from perfcore.subjects.scripts import Script
from perfcore.subjects.versions import version_of_case
from perfcore.support.errors import suppress_unless_outage
from perfcore.timing.plans import CaseRef, PlannedComparison
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.screening import measure_reached


def with_new_cases(
    cases: list[CaseResult],
    sides: tuple[ResolvedSide, ResolvedSide],
    batch: SideBatch,
    policy: SamplingPolicy,
    patterns: list[str],
) -> list[CaseResult]:
    """Return the results, after retrying the cases that failed only on the old side.

    In the retry, the old side runs the benchmark as it was written at the old commit. If that is
    not possible, the case is timed on the new side alone and reported as a new benchmark.
    """
    old, new = sides
    lacking = [case for case in cases if case.side == "old" and not case.timed_out]
    is_of_two_versions = old.spec.project and new.spec.project and old.spec.project != new.spec.project
    if not (lacking and is_of_two_versions and old.spec.subject == new.spec.subject):
        return cases
    offered = {case.name: case for case in batch.chosen(new, patterns)}
    # A file or a module that cannot be imported stands for all its cases.
    is_whole_script = bool(batch.cases(old)[0][0].failure)
    stands_for = {
        case.name: [name for name in offered if is_whole_script or _is_within(name, case.name)]
        for case in lacking
    }
    measured = {case.name for case in cases if case.name not in stands_for}
    causes = {name: case for case in lacking for name in stands_for[case.name] if name not in measured}
    wanted = {name: offered[name] for name in causes}

    compared = _from_own_suite(wanted, old, new, batch, replace(policy, goal=Goal(_shares(cases, wanted))))
    others = {name: case for name, case in wanted.items() if name not in compared}
    for name, alone in _run_alone(others, new, batch, policy).items():
        compared[name] = _as_new(alone, causes[name])
    kept = [case for case in cases if case.name not in wanted and not _is_a_file_of(case.name, wanted)]
    kept = [case for case in kept if not stands_for.get(case.name)]
    return [*kept, *(compared[name] for name in wanted)]


def _is_within(name: str, module: str) -> bool:
    return name == module or name.startswith((f"{module}.", f"{module}::", f"{module}/"))


def _is_a_file_of(name: str, cases: Iterable[str]) -> bool:
    return any(each != name and _is_within(each, name) for each in cases)


def _shares(cases: list[CaseResult], wanted: dict[str, CaseRef]) -> int:
    """Return the divisor for the false-positive rate when only the `wanted` cases are measured.

    The multiple-comparison correction splits that rate among the cases measured together. If only
    2 of 10 `cases` are measured, each would get 1/2 of the rate instead of 1/10. Dividing by 5
    restores the 1/10, so the result is 5.
    """
    return math.ceil(max(len(cases), len(wanted)) / max(1, len(wanted)))


def _from_own_suite(
    wanted: dict[str, CaseRef], old: ResolvedSide, new: ResolvedSide, batch: SideBatch, policy: SamplingPolicy
) -> dict[str, CaseResult]:
    """Compare the `wanted` cases, with the old side running the old commit's own copy of each benchmark.

    A benchmark is left out if the old commit lacks it, or if its code has changed since.
    """
    project = old.spec.project
    script = old.spec.subject
    if not (
        project
        and project.commit
        and isinstance(script, Script)
        and script.path.is_relative_to(project.folder)
    ):
        return {}
    earlier = replace(script, path=plain_copy(project.files) / script.path.relative_to(project.folder))
    if not earlier.path.exists():
        return {}
    side = replace(old, spec=replace(old.spec, subject=earlier))
    with suppress_unless_outage():
        own = batch.cases_by_name(side)
        pairs = {
            name: (own[name], case)
            for name, case in wanted.items()
            if name in own and version_of_case(earlier, own[name]) == version_of_case(script, case)
        }
        *_, results = measure_reached([batch.planned(side, new, pairs)], policy, batch.pool)
        return {result.name: result for result in results.values() if result.side != "old"}
    return {}


def _run_alone(
    cases: dict[str, CaseRef], new: ResolvedSide, batch: SideBatch, policy: SamplingPolicy
) -> dict[str, CaseResult]:
    targets = {name: batch.prepared(new).target(case) for name, case in cases.items()}
    planned = [PlannedComparison(name, target, target) for name, target in targets.items()]
    one_look = replace(policy, budget=0, assured_pairs=1, store=None, skips_unreached=False)
    *_, results = measure_reached([planned], one_look, batch.pool)
    return {result.name: result for result in results.values()}


def _as_new(alone: CaseResult, on_old: CaseResult) -> CaseResult:
    if alone.side:
        return replace(alone, side="new", reason=f"new: {alone.cause}")
    if alone.new_value is None:
        return alone
    reason = f"on the old side, {on_old.cause}"
    result = CaseResult(
        name=alone.name, verdict="skipped", only_new=True, new_value=alone.new_value, reason=reason
    )
    return result.in_metric(alone.measured)
