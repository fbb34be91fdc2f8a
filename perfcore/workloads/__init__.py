"""The cases: tasks with fixed inputs and a known right answer, each run in several modes.

`preload` and `build` are called by the benchmarks and the worker of every later commit, so their
signatures never change, nor do `step` and `measure` on what `build` returns.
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
    """Every case by name. Each package in this folder is a workload, and declares its operations."""
    found = {}
    for module in pkgutil.iter_modules(__path__):
        if module.ispkg:
            for operation in importlib.import_module(f"{__name__}.{module.name}").OPERATIONS:
                found.update({case.name: case for case in operation.cases(module.name)})
    return found


def preload(name: str) -> None:
    """Import what a case needs and run nothing, so that the process can still fork."""
    try:
        case = _runnable(name, None)
    except NotImplementedError:
        return
    process.limit_threads_and_devices()
    from perfcore.workloads.building import task_class

    if task_class(case).starts_framework and case.mode.framework:
        importlib.import_module(case.mode.framework)


def build(name: str, seed: int = 0, version: str | None = None) -> Built:
    """The case, seeded, checked and warm. Raises NotImplementedError, with the reason, only to skip it."""
    case = _runnable(name, version)
    process.limit_threads_and_devices()
    process.pin()
    # NumPy reads its thread count when it is imported.
    from perfcore.workloads.building import Built

    try:
        return Built(case, seed)
    except NotImplementedError as error:
        raise RuntimeError(f"NotImplementedError: {error}") from error


def _runnable(name: str, version: str | None) -> Case:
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
