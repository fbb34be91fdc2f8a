"""Running measurements on a Dask cluster, with at most one running on each machine at a time."""

import platform
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from filelock import FileLock

from perfcore.support.errors import PerfcoreError
from perfcore.support.files import home
from perfcore.support.progress import say

_CONNECT_SECONDS = 10

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def connected(address: str) -> Any:
    """Connect to a Dask scheduler. Close the client that is returned with a `with` block."""
    try:
        import distributed
    except ModuleNotFoundError:
        raise PerfcoreError("--scheduler needs Dask: pip install distributed") from None
    try:
        # For an unknown scheme the client would log a traceback, and go on trying until the time is up.
        distributed.comm.get_address_host(address)
        return distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        remedy = "Give the address that `dask scheduler` printed."
        raise PerfcoreError(f"No Dask scheduler answers at {address} ({error}). {remedy}") from None


def run_on(
    client: Any, function: Callable[..., _Result], jobs: Sequence[_Job], *shared: Any
) -> Iterator[tuple[_Job, _Result | str]]:
    """Run `function(job, *shared)` for each job on a Dask cluster, and yield (job, result).

    Jobs are yielded as they finish. If a job fails, its result is the error message.
    """
    import distributed

    waiting = list(jobs)
    running: dict[Any, tuple[str, _Job]] = {}
    while waiting or running:
        for host in sorted(hosts_of(client) - {host for host, _ in running.values()})[: len(waiting)]:
            job = waiting.pop(0)
            # The host is only a preference, so that a job outlives the machine that it was given to.
            place = {"workers": [host], "allow_other_workers": True}
            running[client.submit(_alone, function, job, *shared, pure=False, **place)] = host, job
        try:
            finished = distributed.wait(list(running), 2, "FIRST_COMPLETED").done
        except TimeoutError:
            continue
        for future in finished:
            fault = future.exception()
            yield running.pop(future)[1], _explained(fault) if fault else future.result()


def hosts_of(client: Any) -> set[str]:
    """Return the machines that have a Dask worker, after waiting until there is one."""
    from distributed.comm import get_address_host

    try:
        if not client.nthreads():
            say("The cluster has no worker: waiting for one. Start one with `dask worker ADDRESS`.")
        while not (workers := client.nthreads()):
            time.sleep(1)
    except (OSError, RuntimeError) as error:
        remedy = "What was finished is kept: run the command again."
        raise PerfcoreError(f"The Dask scheduler was lost ({error}). {remedy}") from None
    return set(map(get_address_host, workers))


def _explained(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}. Every worker needs this version of perfcore."


def _alone(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call the function on a Dask worker, once no other job is measuring on that machine."""
    home().mkdir(parents=True, exist_ok=True)
    # Named for the host, since the machines of a cluster often share their home folders.
    with FileLock(home() / f"measuring-{platform.node()}.lock"):
        return function(*arguments)
