"""`perfcore compare`: is the new side slower than the old?"""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from perfcore.analyses.compare.report import Comparison, SideDescription
from perfcore.analyses.question import Question
from perfcore.results.cases import CaseResult
from perfcore.results.metrics import metric_named
from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.support.errors import system_errors
from perfcore.support.progress import run_warnings, say
from perfcore.timing.plans import PlannedComparison
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.sampling import measure


@system_errors()
def compare(
    old: str,
    new: str,
    script: str | Path | None = None,
    *,
    arguments: Sequence[str] = (),
    bench: str | Sequence[str] = (),
    with_terms: str = "",
    threshold: float = 0.02,
    budget: float | None = None,
    timeout: float = 600,
    first_call: bool = False,
    strict: bool = False,
    metric: str = "time",
    jobs: int | None = None,
    plain: bool = False,
) -> Comparison:
    """Is `new` slower than `old`? The arguments are those of `perfcore compare`; times are in seconds.

    Raises PerfcoreError if nothing could be started. A case that fails is a result like any other.
    """
    run_warnings.clear()
    patterns = [bench] if isinstance(bench, str) else bench
    policy = SamplingPolicy().asked(
        threshold, budget, timeout, metric_named(metric, first_call), jobs, plain, keeps_to_budget=True
    )
    reports = compare_sides(Question([old, new], script, arguments, patterns, with_terms), policy, strict)
    return deque(reports, maxlen=1).pop()


def compare_sides(question: Question, policy: SamplingPolicy, strict: bool = False) -> Iterator[Comparison]:
    """Yields the comparison so far, after each pair."""
    old, new = resolve(question.each_side())
    with policy.answering("compare", question) as policy, SideBatch(policy.timeout, policy.plain) as batch:
        planned = batch.compared(old, new, question.patterns)
        sides = SideDescription.of(batch.prepared(old)), SideDescription.of(batch.prepared(new))
        for cases in measure_cases(planned, policy, batch):
            yield Comparison(*sides, cases, question, policy, strict, sorted(batch.written()))


def measure_cases(
    planned: Sequence[PlannedComparison], policy: SamplingPolicy, batch: SideBatch
) -> Iterator[list[CaseResult]]:
    """Runs the engine, and announces each verdict that comes while others are still open."""
    announced = set()
    for results in measure([planned], policy, batch.pool):
        cases = list(results.values())
        for case in cases:
            if case.final and case.pairs and case.name not in announced and not all(c.final for c in cases):
                announced.add(case.name)
                say(case.summary())
        yield cases
