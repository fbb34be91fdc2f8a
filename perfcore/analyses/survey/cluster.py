"""Running a survey's jobs on a Dask cluster."""

from collections.abc import Iterator, Sequence
from functools import partial

from perfcore.analyses.cluster import connected, run_on
from perfcore.analyses.survey.jobs import Outcome, run_jobs
from perfcore.analyses.survey.plan import Job, SurveyOptions
from perfcore.axes.axis import Axis
from perfcore.results.surveys import Batch
from perfcore.sides.terms import side_named
from perfcore.timing.policy import SamplingPolicy


def run_jobs_on(
    address: str, axis: Axis[str], jobs: Sequence[Job], policy: SamplingPolicy
) -> Iterator[Outcome]:
    terms = {point: side.terms for point, side in axis.sides.items()}
    with connected(address) as client:
        yield from run_on(client, partial(_run_job, terms=terms, policy=policy), jobs)


def _run_job(job: Job, terms: dict[str, str], policy: SamplingPolicy) -> Batch | str:
    """Run one job on a Dask worker, and return its results or an error message.

    `terms` holds the command-line text of each side, from which the worker rebuilds the sides.
    """
    axis = Axis({point: side_named(terms[point]) for point in (job.old, job.new)})
    ((_, outcome),) = run_jobs(axis, [job], SurveyOptions(), policy)
    return outcome
