"""`perfcore compare`: is the new side slower than the old?"""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from perfcore.analyses.compare.report import Comparison, SideDescription
from perfcore.analyses.question import Question
from perfcore.sides.batches import SideBatch
from perfcore.sides.resolving import resolve
from perfcore.sides.side import ResolvedSide
from perfcore.support.errors import system_errors
from perfcore.support.progress import say
from perfcore.timing.metrics import metric_named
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
) -> Comparison:
    """Is `new` slower than `old`? The arguments are those of `perfcore compare`; times are in seconds.

    Raises PerfcoreError if nothing could be started. A case that fails is a result like any other.
    """
    question = Question(
        [old, new], script, arguments, [bench] if isinstance(bench, str) else bench, with_terms
    )
    policy = SamplingPolicy().asked(threshold, budget, timeout, metric_named("time", first_call))
    return deque(compare_sides(question, policy, strict), maxlen=1).pop()


def compare_sides(question: Question, policy: SamplingPolicy, strict: bool = False) -> Iterator[Comparison]:
    """Yields the comparison so far, after each pair."""
    sides = resolve(question.each_side())
    with SideBatch(policy.timeout) as batch:
        planned = batch.compared(sides[0], sides[1], question.patterns)
        yield from measure_sides(batch, sides, planned, question, policy, strict)


def measure_sides(
    batch: SideBatch,
    sides: Sequence[ResolvedSide],
    planned: Sequence[PlannedComparison],
    question: Question,
    policy: SamplingPolicy,
    strict: bool = False,
) -> Iterator[Comparison]:
    """Runs the engine, and announces each verdict that comes before the last."""
    old, new = (SideDescription.of(batch.prepared(side)) for side in sides)
    announced = set()
    for results in measure([planned], policy):
        cases = list(results.values())
        for case in () if all(case.final for case in cases) else cases:
            if case.final and case.pairs and case.name not in announced:
                announced.add(case.name)
                say(case.summary())
        yield Comparison(old, new, cases, strict, question, policy)
