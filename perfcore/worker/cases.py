"""A case in a worker: as a form finds it, and as it is built, up to its first call."""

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
_FROZEN_BY_PYTHON = 1000


class SkipCase(Exception):
    """The case does not apply here. The text is the reason."""


class Unusable(Exception):
    """The script cannot be timed as it is. The text says what to do."""


@dataclass
class BuiltCase:
    """A case that is ready to be measured. `between` runs before every call, untimed.

    Whoever times calls of `step` adds the wait for the `pending` work that they leave.
    Code that runs only once leaves the `parts` of its time, its peak memory, the files of its modules, and
    its `profile` if it was traced, or its `samples`.

    `inputs` gives the data that `between` prepares, unless it must run anyway; it takes `setup_seconds`.
    `many_steps` makes a number of calls more cheaply than one by one. A step that measures something itself
    leaves its `reading`. `advice` is for a failure after the first call. `figure` gives the value of a
    `track_` benchmark, from its suite's folder and its name.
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
    # What other threads and children had taken of the processor before its first call.
    helpers_before: float = 0
    figure: Callable[[str, str], float] | None = None


# Answers the host's requests about a case that has made its first call, and returns once they have ended.
Measure = Callable[[BuiltCase], None]


@dataclass
class FoundCase:
    """A case of a script: how to set it up, and its own timeout and metric if it has them."""

    make: Callable[[], BuiltCase]
    timeout: float | None = None
    metric: OwnMetric | None = None


def make_first_call(case: BuiltCase) -> Any:
    """Times the first call, learns from it what later calls must wait for, and gives what it returned."""
    case.pending.find_queues()
    case.pending.settle()
    case.helpers_before = system.helpers_seconds()
    try:
        with _earlier_objects_set_aside():
            start = perf_counter()
            returned = case.step()
            seconds = perf_counter() - start
        if isinstance(returned, CoroutineType):
            returned, awaited = _await_from_now_on(case, returned)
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
    # Looking at a value runs the user's code, and a warning is not worth a failure.
    with suppress(Exception):
        result.lazy = values.laziness(returned)
        result.value = values.summary(returned)
    case.pending.settle()
    return returned


@contextmanager
def _earlier_objects_set_aside() -> Iterator[None]:
    """Keep the block from paying for a garbage collection that the imports or the setup have made due.

    Freezing costs nothing, where collecting a framework's objects takes a tenth of a second.
    """
    if gc.get_freeze_count() > _FROZEN_BY_PYTHON:
        # Unfreezing would undo the script's own `gc.freeze()`.
        gc.collect()
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def _await_from_now_on(case: BuiltCase, coroutine: Any) -> tuple[Any, float]:
    """Makes the step await its coroutines. Gives the result of the first, and its seconds."""
    if coroutines.event_loop().is_running():
        coroutine.close()
        raise Unusable(
            "its coroutine cannot be timed inside a running event loop. Make the test a plain `def`"
        )
    case.many_steps, case.step = coroutines.awaiting_many(case.step), coroutines.awaiting(case.step)
    start = perf_counter()
    returned = coroutines.finished(coroutine)
    return returned, perf_counter() - start


def _wait_for_new_queues(pending: PendingWork, returned: Any) -> float:
    """The seconds of work left on devices that the first call itself has started."""
    # The result comes first: finding JAX's queue compiles a program, and work done meanwhile is not counted.
    wait_for_result = waiting_for_result(lambda: returned, returned)
    start = perf_counter()
    wait_for_result()
    seconds = perf_counter() - start
    pending.find_queues()
    return seconds + pending.wait() if pending else 0.0
