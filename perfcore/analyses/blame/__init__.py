"""`perfcore blame`: find which of the packages that differ between two sides caused a slowdown."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from perfcore.analyses.blame.case import CaseBlame
from perfcore.analyses.blame.comparisons import MixtureComparisons
from perfcore.analyses.blame.releases import SlowReleases
from perfcore.analyses.blame.report import Blame, Blamed
from perfcore.analyses.compare import measure_cases, with_accepted
from perfcore.analyses.compare.report import Comparison, SideDescription
from perfcore.analyses.everyday import completed, policy_for_project
from perfcore.analyses.question import Question
from perfcore.results.metrics import metric_named
from perfcore.sides.batches import SideBatch
from perfcore.sides.mixtures import Mixtures
from perfcore.sides.resolving import resolve
from perfcore.sides.upgrade import SideContents, Upgrade
from perfcore.stats.stopping import USUAL_PAIRS
from perfcore.support.errors import system_errors
from perfcore.support.progress import run_warnings
from perfcore.timing.policy import SamplingPolicy

USUAL_POLICY = SamplingPolicy(budget=20, assured_pairs=USUAL_PAIRS)


@system_errors()
def blame(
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
    versions: bool = True,
    plain: bool = False,
    all_cases: bool = False,
    undo: bool = True,
) -> Blame:
    """Find the packages that made `new` slower than `old`. The arguments are those of `perfcore blame`.

    Times are in seconds. Raises PerfcoreError if nothing could be started.
    """
    run_warnings.clear()
    sides = [each for each in (old, new) if each is not None]
    patterns = [bench] if isinstance(bench, str) else bench
    question, settings = completed(Question(sides, script, arguments, patterns, with_terms))
    chosen_threshold = USUAL_POLICY.threshold if threshold is None else threshold
    policy = USUAL_POLICY.asked(
        chosen_threshold, budget, timeout, metric_named(metric, first_call), jobs, plain
    )
    policy = policy_for_project(policy, settings, threshold is not None, all_cases)
    return deque(blame_sides(question, policy, strict, versions, undo), maxlen=1).pop()


def blame_sides(
    question: Question,
    policy: SamplingPolicy,
    strict: bool = False,
    versions: bool = True,
    undo: bool = True,
    afterwards: Callable[[Blame, Mixtures], None] = lambda *_: None,
) -> Iterator[Blame]:
    """Search for the packages that cause a slowdown, and yield the report so far after each finding.

    With `versions`, also find the first slow release of each guilty package. With `undo`, also find which of
    its changed functions are responsible. `afterwards` is called with the final report, before the temporary
    environments that mix old and new packages are deleted.
    """
    resolved = resolve(question.each_side())
    with policy.answering("blame", question) as policy, SideBatch(policy.timeout, policy.plain) as batch:
        planned = batch.compared(resolved[0], resolved[1], question.patterns)
        old, new = map(batch.prepared, resolved)
        described = SideDescription.of(old), SideDescription.of(new)
        for results in measure_cases(planned, policy, batch):
            comparison = Comparison(*described, results, question, policy, strict, sorted(batch.written()))
            report = Blame(comparison, list(map(Blamed, results)))
            yield report
        results = with_accepted(results, resolved[0], resolved[1])
        report = Blame(replace(comparison, cases=results), list(map(Blamed, results)))
        mixtures = batch.enter_context(Mixtures(Upgrade(SideContents.of(old), SideContents.of(new))))
        # Do not skip unreached cases: a mixture's packages are symlinks, and its suspects are known to load.
        policy = replace(policy, skips_unreached=False)
        earlier: dict[str, SlowReleases | None] = {}
        for place, (each, result) in enumerate(zip(planned, results, strict=True)):
            report = replace(report, finished=place)
            yield report
            compared = MixtureComparisons(mixtures, each, result, policy)
            for blamed in CaseBlame(compared, each, result, earlier, policy).stages(versions, undo):
                cases = [*report.cases[:place], blamed, *report.cases[place + 1 :]]
                report = replace(report, cases=cases)
                yield report
        report = replace(report, finished=len(planned))
        yield report
        afterwards(report, mixtures)
