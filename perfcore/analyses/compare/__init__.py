"""`perfcore compare`: is the new side slower than the old?"""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from perfcore.analyses.compare.new_cases import with_new_cases
from perfcore.analyses.compare.report import MOST_ROWS, Comparison, SideDescription
from perfcore.analyses.compare.tracebacks import with_own_files
from perfcore.analyses.everyday import completed, policy_for_project
from perfcore.analyses.question import Question
from perfcore.environments.branches import accepted_patterns
from perfcore.environments.snapshots import snapshot_of
from perfcore.results.cases import CaseResult
from perfcore.results.metrics import metric_named
from perfcore.sides.batches import SideBatch
from perfcore.sides.prepared import PreparedSide
from perfcore.sides.resolving import resolve
from perfcore.sides.side import ResolvedSide
from perfcore.stats.stopping import Goal
from perfcore.subjects.scripts import Script
from perfcore.support.errors import system_errors
from perfcore.support.patterns import is_found_in
from perfcore.support.progress import run_warnings, say
from perfcore.timing.plans import PlannedComparison
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.screening import measure_reached


@system_errors()
def compare(
    old: str | None = None,
    new: str | None = None,
    script: str | Path | None = None,
    *,
    arguments: Sequence[str] = (),
    bench: str | Sequence[str] = (),
    with_terms: str = "",
    threshold: float | None = None,
    budget: float | None = None,
    timeout: float = 600,
    first_call: bool = False,
    strict: bool = False,
    metric: str = "time",
    jobs: int | None = None,
    plain: bool = False,
    all_cases: bool = False,
) -> Comparison:
    """Measure whether `new` is slower than `old`. The arguments are those of `perfcore compare`.

    Times are in seconds. PerfcoreError is raised if nothing could be started, but not for a case that fails.
    """
    run_warnings.clear()
    patterns = [bench] if isinstance(bench, str) else bench
    sides = [each for each in (old, new) if each is not None]
    question, settings = completed(Question(sides, script, arguments, patterns, with_terms))
    limits = SamplingPolicy.threshold if threshold is None else threshold, budget, timeout
    policy = SamplingPolicy().asked(
        *limits, metric_named(metric, first_call), jobs, plain, keeps_to_budget=True
    )
    policy = policy_for_project(policy, settings, threshold is not None, all_cases)
    return deque(compare_sides(question, policy, strict), maxlen=1).pop()


def compare_sides(
    question: Question, policy: SamplingPolicy, strict: bool = False, shard: tuple[int, int] = (1, 1)
) -> Iterator[Comparison]:
    """Compare the two sides, and yield an updated report after each measurement.

    `shard=(K, N)` selects every Nth case, starting with the Kth.
    """
    specs = question.each_side()
    project = specs[1].project
    snapshot = snapshot_of(project.folder) if project and not project.commit else None
    old, new = resolve(specs)
    number, shards = shard
    policy = replace(policy, goal=Goal(shards))
    asked = policy.answering("compare", question, shard)
    with asked as policy, SideBatch(policy.timeout, policy.plain) as batch:
        planned = batch.compared(old, new, question.patterns)[number - 1 :: shards]
        sides = SideDescription.of(batch.prepared(old)), SideDescription.of(batch.prepared(new))
        report = Comparison(
            *sides, [], question, policy, strict, edited_suite=_edited_suite(batch.prepared(old))
        )
        for cases in measure_cases(planned, policy, batch):
            yield replace(report, cases=cases, written=sorted(batch.written()), warnings=run_warnings.copy())
        cases = with_new_cases(cases, (old, new), batch, policy, list(question.patterns))
        cases = with_accepted([with_own_files(case, old, new) for case in cases], old, new)
        if snapshot and not any(case.verdict == "failed" for case in cases):
            snapshot.remember()
        yield replace(report, cases=cases, written=sorted(batch.written()), warnings=run_warnings.copy())


def _edited_suite(old: PreparedSide) -> list[str]:
    """Return the benchmark files that have been edited since the old side's commit.

    Both sides run the working tree's copy of these files, so the comparison does not measure the edits.
    """
    script = old.side.spec.subject
    if not (isinstance(script, Script) and old.side.spec.project):
        return []
    if old.side.spec.project.folder.is_relative_to(script.path):
        return []
    files = script.files() if script.path.is_dir() else [script.path]
    return sorted(os.path.relpath(each) for each in files if str(each) in old.launcher.edited)


def with_accepted(cases: list[CaseResult], old: ResolvedSide, new: ResolvedSide) -> list[CaseResult]:
    """Return the cases with `accepted` set on each slowdown that a commit message declares acceptable.

    A commit declares that with a `Perfcore-Accept` trailer whose pattern matches the case's name. All the
    commits between the two sides are read.
    """
    before = old.spec.project
    after = new.spec.project
    if not (
        before
        and before.commit
        and after
        and before.folder == after.folder
        and any(case.is_regression for case in cases)
    ):
        return cases
    patterns = accepted_patterns(after.folder, before.commit, after.commit or "HEAD")
    return [
        replace(case, accepted=case.is_regression and any(is_found_in(each, case.name) for each in patterns))
        for case in cases
    ]


def measure_cases(
    planned: Sequence[PlannedComparison], policy: SamplingPolicy, batch: SideBatch
) -> Iterator[list[CaseResult]]:
    """Measure the cases, and yield all results so far as the measurement goes on.

    If a case finishes while others are still running, print its verdict at once.
    """
    announced = set()
    for results in measure_reached([planned], policy, batch.pool):
        cases = list(results.values())
        for case in cases:
            is_news = case.low and (case.verdict != "same" or len(cases) <= MOST_ROWS)
            if case.final and is_news and case.name not in announced and not all(c.final for c in cases):
                announced.add(case.name)
                say(case.summary())
        yield cases
