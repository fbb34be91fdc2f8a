"""Carrying out a survey's jobs on this machine."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from perfcore.analyses.survey.plan import Job, SurveyOptions, variants
from perfcore.results.hardware import this_hardware
from perfcore.results.surveys import Batch, Ratio, Setup
from perfcore.sides.axes import Axis
from perfcore.sides.batches import SideBatch, measure_in_batches
from perfcore.support.errors import PerfcoreError
from perfcore.timing.plans import PlannedComparison
from perfcore.timing.policy import SamplingPolicy

# A job's ratios, or why there are none.
Outcome = tuple[Job, Batch | str]


def run_jobs(
    axis: Axis[str], jobs: Sequence[Job], options: SurveyOptions, policy: SamplingPolicy
) -> Iterator[Outcome]:
    """Yields each job as it ends. A side that cannot be installed ends only its own."""
    outcomes: dict[Job, Batch | str] = {}
    plans: dict[Job, list[PlannedComparison]] = {}

    def plan(job: Job, batch: SideBatch) -> list[PlannedComparison]:
        try:
            plans[job], outcomes[job] = _planned(job, axis, batch, options)
        except PerfcoreError as error:
            plans[job], outcomes[job] = [], str(error)
        return plans[job]

    for job, results in measure_in_batches(jobs, plan, policy, alone=lambda job: job.old == job.new):
        if isinstance(outcome := outcomes.pop(job), Batch):
            bases = [each.old.case.name if job.old == job.new else each.name for each in plans.pop(job)]
            ratios = [
                Ratio(**vars(result), old_case=base) for result, base in zip(results, bases, strict=True)
            ]
            now = datetime.now(UTC).isoformat(timespec="seconds")
            outcome = Batch(outcome.old, outcome.new, ratios + outcome.ratios, this_hardware(), now)
        yield job, outcome


def _planned(
    job: Job, axis: Axis[str], batch: SideBatch, options: SurveyOptions
) -> tuple[list[PlannedComparison], Batch]:
    """The job's comparisons, and what is known without measuring: how its sides are set up, and its skips."""
    old, new = sides = axis.resolve(job.old, job.new)
    skips = []
    if job.pairs is None and job.old != job.new:
        planned = batch.compared(old, new, options.patterns)
    else:
        olds, news = ({case.name: case for case in cases} for cases in batch.cases(old, new))
        for problem in (case.problem for case in news.values() if case.problem and case.failed):
            raise PerfcoreError(problem.reason)
        names = job.pairs or variants(
            list(news), new.spec.subject.select(list(news), options.patterns), options.relative_to
        )
        skipped = [name for base, name in names if (job.old, base) == (job.new, name)]
        for name in skipped:
            reason = news[name].skipped or "skipped where the survey was planned"
            skips.append(Ratio(name=name, old_case=name, verdict="skipped", reason=reason))
        planned = batch.planned(
            old, new, {name: (olds[base], news[name]) for base, name in names if name not in skipped}
        )
    setups = [Setup(job.old, "", {}), Setup(job.new, "", {})]
    for k, environment in enumerate(batch.prepared(side).environment for side in sides if planned):
        setups[k] = Setup(setups[k].name, environment.python_version, environment.packages)
    return planned, Batch(setups[0], setups[1], skips, {}, "")
