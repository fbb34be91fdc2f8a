"""The classes that represent a case inside a worker, and the code that makes a case's first call."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from time import perf_counter
from types import CoroutineType
from typing import Any, Callable

from . import coroutines, frameworks, system, values
from .pending import PendingWork, waiting_for_result
from .protocol import BuildResult, OwnMetric, RawProfile, Samples

# Python 3.12 starts with a few hundred objects frozen.
_MAX_FROZEN_BY_PYTHON = 1000


class SkipCase(Exception):
    """Raised when a case does not apply to this side. The message gives the reason."""


class Unusable(Exception):
    """Raised when a script cannot be timed as written. The message tells the user what to do."""


@dataclass
class BuiltCase:
    """A case that has been set up and is ready to be measured.

    - `step` is the function to time. `many_steps(n)`, if set, calls it `n` times with less overhead.
    - `between` is an untimed setup that runs before every call. It takes about `setup_seconds`.
    - `inputs()` returns the data that `between` prepares. If calls leave that data unchanged, perfcore may
      skip the setup. If `inputs` is None, the setup is never skipped.
    - `first` is the outcome of the first call.
    - `pending` tracks asynchronous work, such as GPU kernels, that may still run after a call returns. A
      timing must include the wait for that work.
    - `reading` is the latest result of a benchmark that measures itself, such as an asv `track_` benchmark.
    - `advice` is text to append to the error message if a call after the first one fails.
    - `figure(folder, name)` runs the `track_` benchmark `name` of the suite in `folder` on this case, and
      returns its value.

    Some cases, such as a whole program, run only once. Such a case stores its results in `parts` (a breakdown
    of its time), `peak_memory`, `module_files`, `profile` (if traced) and `samples` (if sampled).
    """

    step: Callable[[], Any]
    between: Callable[[], Any] | None = None
    teardown: Callable[[], Any] | None = None
    first: BuildResult = field(default_factory=lambda: BuildResult(0))
    parts: dict[str, float] = field(default_factory=dict)
    peak_memory: int = 0
    module_files: dict[str, str] = field(default_factory=dict)
    profile: RawProfile | None = None
    samples: Samples | None = None
    pending: PendingWork = field(default_factory=PendingWork)
    inputs: Callable[[], list[Any]] | None = None
    setup_seconds: float = 0
    many_steps: Callable[[int], Any] | None = None
    reading: float = 0
    advice: str = ""
    # The CPU time that other threads and child processes had used before the first call.
    helpers_before: float = 0
    figure: Callable[[str, str], float] | None = None


# A callback that answers the host's requests about a case that has made its first call. It returns when the
# host has finished with the case.
Measure = Callable[[BuiltCase], None]


@dataclass
class FoundCase:
    """A case found in a script: a function that sets it up, and an optional timeout and metric."""

    make: Callable[[], BuiltCase]
    timeout: float | None = None
    metric: OwnMetric | None = None

    @classmethod
    def failing(cls, error: BaseException) -> FoundCase:
        """Return a case that raises `error` when it is set up."""

        def make() -> BuiltCase:
            raise error

        return cls(make)


def make_first_call(case: BuiltCase) -> Any:
    """Time the case's first call, store the outcome in `case.first`, and return the call's result.

    If the result shows that the work is asynchronous (a coroutine or a JAX array), `case.step` is wrapped so
    that later calls wait for their results.
    """
    case.pending.find_queues()
    case.pending.settle()
    case.helpers_before = system.helpers_seconds()
    try:
        with _existing_objects_frozen():
            start = perf_counter()
            returned = case.step()
            seconds = perf_counter() - start
        if isinstance(returned, CoroutineType):
            returned, awaited = _wrap_and_await(case, returned)
            seconds += awaited
    except NotImplementedError as error:
        if type(error).__name__ == "SkipNotImplemented":
            raise SkipCase(str(error)) from None
        raise
    seconds += case.pending.wait() + _wait_for_new_queues(case.pending, returned)
    result = case.first = BuildResult(seconds, has_setup=case.between is not None)
    case.step = waiting_for_result(case.step, returned)
    on_gpu = os.environ.get("PERFCORE_DEVICE") == "gpu"
    if on_gpu and not all(hooks.sees_gpu(module) for hooks, module in frameworks.imported()):
        raise Unusable("a GPU was asked for, and the script's framework sees none")
    # Inspecting the result can run the user's code. It only feeds warnings, so errors are ignored.
    with suppress(Exception):
        result.lazy = values.laziness(returned)
        result.value = values.summary(returned)
    case.pending.settle()
    return returned


@contextmanager
def _existing_objects_frozen() -> Iterator[None]:
    """Hide existing objects from the garbage collector for the duration of the block.

    Otherwise the objects left by the imports and the setup could trigger a full collection inside the timed
    block. Collecting a framework's objects takes about 0.1 s, whereas `gc.freeze()` costs nothing.
    """
    if gc.get_freeze_count() > _MAX_FROZEN_BY_PYTHON:
        # Unfreezing would undo the script's own `gc.freeze()`.
        gc.collect()
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def _wrap_and_await(case: BuiltCase, coroutine: Any) -> tuple[Any, float]:
    """Wrap `case.step` so that it awaits its coroutines, and await the first `coroutine`.

    Return that coroutine's result and the seconds it took.
    """
    if coroutines.event_loop().is_running():
        coroutine.close()
        raise Unusable(
            "its coroutine cannot be timed inside a running event loop. Make the test a plain `def`"
        )
    case.many_steps = coroutines.awaiting_many(case.step)
    case.step = coroutines.awaiting(case.step)
    start = perf_counter()
    returned = coroutines.finished(coroutine)
    return returned, perf_counter() - start


def _wait_for_new_queues(pending: PendingWork, returned: Any) -> float:
    """Wait for the asynchronous work, such as GPU kernels, that the case's first call started.

    Return the seconds waited, or 0 if no framework has a queue of such work.
    """
    # Wait for the result first. Finding JAX's queue compiles a program, and any work that finished during
    # that compilation would not be counted.
    wait_for_result = waiting_for_result(lambda: returned, returned)
    start = perf_counter()
    wait_for_result()
    seconds = perf_counter() - start
    pending.find_queues()
    if not pending:
        return 0.0
    return seconds + pending.wait()
