"""A survey's jobs on a Dask cluster, one at a time on each machine."""

import platform
import time
from collections.abc import Iterator, Sequence
from typing import Any

from filelock import FileLock

from perfcore.analyses.survey.jobs import outcomes_of
from perfcore.analyses.survey.plan import Job
from perfcore.results.surveys import Batch
from perfcore.support.errors import PerfcoreError
from perfcore.support.files import home
from perfcore.support.progress import say
from perfcore.timing.sampling import Rules

_CONNECT_SECONDS = 10


def outcomes_on(address: str, jobs: Sequence[Job], rules: Rules) -> Iterator[tuple[Job, Batch | str]]:
    try:
        import distributed
    except ModuleNotFoundError:
        raise PerfcoreError("--scheduler needs Dask: pip install distributed") from None
    try:
        _require_known_scheme(address)
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise PerfcoreError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Give the address that `dask scheduler` printed."
        ) from None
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
                running[client.submit(_alone, job, rules, pure=False, **place)] = host, job
            try:
                finished = distributed.wait(list(running), 2, "FIRST_COMPLETED").done if running else ()
            except TimeoutError:
                continue
            if not running:
                time.sleep(1)
            for future in finished:
                fault = future.exception()
                yield running.pop(future)[1], _explained(fault) if fault else future.result()


def _require_known_scheme(address: str) -> None:
    """Dask would log a traceback for it, and go on trying until the time is up."""
    from distributed.comm import get_address_host

    get_address_host(address)


def _hosts(client: Any) -> set[str]:
    from distributed.comm import get_address_host

    try:
        return {get_address_host(worker) for worker in client.nthreads()}
    except (OSError, RuntimeError) as error:
        raise PerfcoreError(
            f"The Dask scheduler was lost ({error}). What was finished is kept: run the survey again."
        ) from None


def _explained(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}. Every worker needs this version of perfcore."


def _alone(job: Job, rules: Rules) -> Batch | str:
    """Runs on a worker. A job that Dask has moved may meet another there, and waits for it."""
    home().mkdir(parents=True, exist_ok=True)
    # Named for the host, since the machines of a cluster often share their home folders.
    with FileLock(home() / f"measuring-{platform.node()}.lock"):
        ((_, outcome),) = outcomes_of([job], rules)
        return outcome
