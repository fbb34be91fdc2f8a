"""Running the comparisons of `perfcore survey` on this machine, in batches called jobs."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from perfcore.analyses.survey.plan import Job, SurveyOptions, variants
from perfcore.axes.axis import Axis
from perfcore.environments.store import Environment
from perfcore.results.hardware import gpu_name, this_hardware
from perfcore.results.surveys import Batch, Ratio, Setup
from perfcore.sides.batches import Planned, SideBatch, measure_in_batches
from perfcore.sides.side import ResolvedSide
from perfcore.support.errors import PerfcoreError
from perfcore.timing.policy import SamplingPolicy
from perfcore.timing.sampling import Results

# A job, with its ratios or an error message.
Outcome = tuple[Job, Batch | str]


def run_jobs(
    axis: Axis[str], jobs: Sequence[Job], options: SurveyOptions, policy: SamplingPolicy
) -> Iterator[Outcome]:
    """Run the jobs, and yield each outcome. A side that cannot be installed fails only its own jobs."""
    errors: dict[Job, str] = {}
    installed: dict[Job, list[Environment]] = {}

    def plan(job: Job, batch: SideBatch) -> Planned:
        if job.pairs == ():
            return []
        try:
            old, new = axis.resolve(job.old, job.new)
            installed[job] = [batch.prepared(side).environment for side in (old, new)]
            return _comparisons(job, old, new, batch, options)
        except PerfcoreError as error:
            errors[job] = str(error)
            return []

    for job, results in measure_in_batches(
        jobs,
        plan,
        policy,
        alone=lambda job: job.old == job.new,
        share_sides=lambda first, second: first.new == second.new,
    ):
        hardware = this_hardware()
        if any(axis.sides[point].settings.device == "gpu" for point in (job.old, job.new)):
            hardware["gpu"] = gpu_name() or "unknown"
        yield job, errors.get(job) or _stored_form(job, results, installed.get(job, []), hardware)


def _comparisons(
    job: Job, old: ResolvedSide, new: ResolvedSide, batch: SideBatch, options: SurveyOptions
) -> Planned:
    if job.pairs is None and job.old != job.new:
        return batch.compared(old, new, options.patterns)
    olds, news = ({case.name: case for case in cases} for cases in batch.cases(old, new))
    if failure := next(iter(news.values())).failure:
        raise PerfcoreError(failure.reason)
    # The parts of a notebook or a program are compared with each other, and not with the whole run.
    parts = [name for name in news if not news[name].runs_once] or [n for n in news if news[n].is_stretch]
    names = job.pairs or variants(parts or list(news), options)
    return batch.planned(old, new, {name: (olds[base], news[name]) for base, name in names})


def _stored_form(
    job: Job, results: Results, installed: Sequence[Environment], hardware: dict[str, str]
) -> Batch:
    ratios = [
        Ratio(**vars(result), old_case=planned.old.case.name if job.old == job.new else planned.name)
        for planned, result in results.items()
    ]
    ratios += [Ratio(name=name, old_case=name, verdict="skipped", reason=why) for name, why in job.skips]
    # Nothing is installed for a job that only records skips.
    old, new = [(each.python_version, each.packages) for each in installed] or [("", {})] * 2
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Batch(Setup(job.old, *old), Setup(job.new, *new), ratios, hardware, now)
