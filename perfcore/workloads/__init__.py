"""The benchmark cases: tasks with fixed inputs and a known answer, each run in several modes.

A workload is a package in this folder, and declares one or more operations. A mode is one way to run an
operation, such as `tf_xla`. A case is an operation in one mode at one size, and its step is the function that
is timed. An oracle is a reference implementation, against which the step's answer is checked.

The benchmarks and the worker of every later commit call `preload` and `build`, so these two signatures must
never change. The same holds for `step` and `measure` on the object that `build` returns.
"""

from __future__ import annotations

import importlib
import pkgutil
from functools import lru_cache
from typing import TYPE_CHECKING

from perfcore.workloads import process
from perfcore.workloads.declaration import Case
from perfcore.workloads.needs import installed_packages

if TYPE_CHECKING:
    from perfcore.workloads.building import Built


@lru_cache(maxsize=None)
def cases() -> dict[str, Case]:
    """Return every case by name, from the `OPERATIONS` that each package in this folder declares."""
    found = {}
    for module in pkgutil.iter_modules(__path__):
        if module.ispkg:
            for operation in importlib.import_module(f"{__name__}.{module.name}").OPERATIONS:
                found.update({case.name: case for case in operation.cases(module.name)})
    return found


def preload(name: str) -> None:
    """Import what a case needs without running anything, so that the process can still fork safely."""
    try:
        case = _runnable(name, None)
    except NotImplementedError:
        return
    process.limit_threads_and_devices()
    from perfcore.workloads.building import task_class

    if task_class(case).starts_framework and case.mode.framework:
        importlib.import_module(case.mode.framework)


def build(name: str, seed: int = 0, version: str | None = None) -> Built:
    """Set up the built-in case `name`, check that it computes the right answer, and warm it up.

    `seed` seeds its random inputs. NotImplementedError is raised only if the case should be
    skipped, and its message gives the reason.
    """
    case = _runnable(name, version)
    process.limit_threads_and_devices()
    process.pin()
    # This import comes after the limits are set, because NumPy reads its thread count on import.
    from perfcore.workloads.building import Built

    try:
        return Built(case, seed)
    except NotImplementedError as error:
        raise RuntimeError(f"NotImplementedError: {error}") from error


def _runnable(name: str, version: str | None) -> Case:
    """Return the named case, or raise NotImplementedError with the reason why it cannot run here."""
    case = cases().get(name)
    if case is None:
        raise NotImplementedError("this commit has no such case")
    if version not in (None, case.operation.version):
        raise NotImplementedError(
            f"this commit has version {case.operation.version} of the task, not {version}"
        )
    reason = case.why_skipped(installed_packages(), process.device())
    if reason:
        raise NotImplementedError(reason)
    return case
