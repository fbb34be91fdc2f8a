"""`perfcore explain`: profile a case to find where its time goes, and try ways to speed it up.

Given two sides, it explains the difference between their times.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from perfcore.analyses.compare import measure_cases
from perfcore.analyses.compare.report import Comparison, SideDescription
from perfcore.analyses.explain.case import CaseExplainer
from perfcore.analyses.explain.report import Explained, Explanation
from perfcore.analyses.explain.trials import Switches
from perfcore.analyses.question import Question
from perfcore.sides.batches import SideBatch
from perfcore.sides.mixtures import Mixtures
from perfcore.sides.resolving import resolve
from perfcore.sides.side import ResolvedSide
from perfcore.sides.upgrade import SideContents, Upgrade
from perfcore.stats.stopping import USUAL_PAIRS
from perfcore.support.errors import PerfcoreError
from perfcore.timing.policy import SamplingPolicy

USUAL_POLICY = SamplingPolicy(budget=20, assured_pairs=USUAL_PAIRS)


def explain(
    question: Question,
    policy: SamplingPolicy,
    switches: Switches | None,
    resolved: Sequence[ResolvedSide] = (),
) -> Iterator[Explanation]:
    """Yield the updated report as the sides are compared, profiled, and timed with candidate fixes.

    No fixes are tried if `switches` is None. Pass `resolved` if the package versions of the
    question's sides have already been chosen.
    """
    with policy.answering("explain", question) as policy, SideBatch(policy.timeout, policy.plain) as batch:
        resolved = resolved or resolve(question.each_side())
        planned = batch.compared(resolved[0], resolved[1], question.patterns) if len(resolved) == 2 else []
        sides = [SideContents.of(batch.prepared(each)) for each in resolved]
        mixtures = batch.enter_context(Mixtures(Upgrade(*sides))) if planned else None
        explainer = CaseExplainer(sides, mixtures, policy, switches)
        described = [SideDescription.of(side.prepared) for side in sides]
        report = Explanation(question, described[-1], [], None, sides)
        if planned:
            start = time.monotonic()
            for results in measure_cases(planned, policy, batch):
                comparison = Comparison(
                    described[0], report.new, results, question, policy, written=sorted(batch.written())
                )
                report = replace(report, cases=list(map(Explained, results)), comparison=comparison)
                yield report
            is_quick = time.monotonic() - start < len(planned) * policy.budget / 2
            explainer = replace(explainer, is_quick=is_quick)
            work = list(map(explainer.difference, results, planned))
        else:
            work = list(map(explainer.time_of, batch.chosen(resolved[0], question.patterns)))
        if not work:
            raise PerfcoreError("None of the default cases has that mode on this side. Choose cases with -b.")
        for place, stages in enumerate(work):
            report = replace(report, finished=place)
            yield report
            for explained in stages:
                cases = [*report.cases[:place], explained, *report.cases[place + 1 :]]
                report = replace(report, cases=cases)
                yield report
        yield replace(report, finished=len(work))
