"""A survey's jobs on a Dask cluster, one at a time on each machine."""

import platform
import time
from collections.abc import Iterator, Sequence
from typing import Any

from filelock import FileLock

from perfcore.analyses.survey.jobs import Outcome, run_jobs
from perfcore.analyses.survey.plan import Job, SurveyOptions
from perfcore.results.surveys import Batch
from perfcore.sides.axes import Axis
from perfcore.sides.terms import side_named
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import home
from perfcore.support.progress import say
from perfcore.timing.policy import SamplingPolicy

_CONNECT_SECONDS = 10


def run_jobs_on(
    address: str, axis: Axis[str], jobs: Sequence[Job], policy: SamplingPolicy
) -> Iterator[Outcome]:
    try:
        import distributed
    except ModuleNotFoundError:
        raise PerfcoreError("--scheduler needs Dask: pip install distributed") from None
    try:
        # For an unknown scheme the client would log a traceback, and go on trying until the time is up.
        distributed.comm.get_address_host(address)
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        remedy = "Give the address that `dask scheduler` printed."
        raise PerfcoreError(f"No Dask scheduler answers at {address} ({error}). {remedy}") from None
    waiting = list(jobs)
    running: dict[Any, tuple[str, Job]] = {}
    with client:
        said = False
        while waiting or running:
            hosts = _hosts(client)
            if not hosts and not said:
                say("The cluster has no worker: waiting for one. Start one with `dask worker ADDRESS`.")
            said = not hosts
            for host in sorted(hosts - {host for host, _ in running.values()})[: len(waiting)]:
                job = waiting.pop(0)
                # The host is only a preference, so that a job outlives the machine that it was given to.
                place = {"workers": [host], "allow_other_workers": True}
                terms = {point: axis.sides[point].terms for point in (job.old, job.new)}
                running[client.submit(_alone, job, terms, policy, pure=False, **place)] = host, job
            try:
                finished = distributed.wait(list(running), 2, "FIRST_COMPLETED").done if running else ()
            except TimeoutError:
                continue
            if not running:
                time.sleep(1)
            for future in finished:
                fault = future.exception()
                yield running.pop(future)[1], _explained(fault) if fault else future.result()


def _hosts(client: Any) -> set[str]:
    from distributed.comm import get_address_host

    try:
        return {get_address_host(worker) for worker in client.nthreads()}
    except (OSError, RuntimeError) as error:
        remedy = "What was finished is kept: run the survey again."
        raise PerfcoreError(f"The Dask scheduler was lost ({error}). {remedy}") from None


def _explained(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}. Every worker needs this version of perfcore."


def _alone(job: Job, terms: dict[str, str], policy: SamplingPolicy) -> Batch | str:
    """Runs a job on a worker, which reads its sides anew. One that Dask has moved may have to wait there."""
    home().mkdir(parents=True, exist_ok=True)
    # Named for the host, since the machines of a cluster often share their home folders.
    with FileLock(home() / f"measuring-{platform.node()}.lock"):
        axis = Axis({point: side_named(text) for point, text in terms.items()})
        ((_, outcome),) = run_jobs(axis, [job], SurveyOptions(), policy)
        return outcome
