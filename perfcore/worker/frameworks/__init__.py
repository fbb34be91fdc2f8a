"""Framework-specific hooks for the worker. Each module is named after its framework and defines `HOOKS`.

No module here imports or patches its framework. The host-side counterpart is `perfcore.releases.frameworks`.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, Callable

from ..protocol import FrameworkNotes, Function
from ..traces import ProfilerSpan


class FrameworkHooks:
    """The base class for a framework's hooks. A subclass overrides only the methods that it needs.

    The static methods are used for timing. An instance collects observations for one profile.
    """

    # The framework's top-level packages. The first is the package that users import.
    packages: Sequence[str] = ()

    @staticmethod
    def seed(module: Any, seed: int) -> None:
        pass

    @staticmethod
    def sees_gpu(module: Any) -> bool:
        return True

    @staticmethod
    def laziness(value: Any) -> str | None:
        """Describe `value` if it stands for a computation that has not run, and otherwise return None.

        An example is a node of a TensorFlow graph. Timing a call that returns such a value misses the work.
        """

    @staticmethod
    def on_host(value: Any) -> Any:
        """Convert a framework's value, such as a GPU tensor, to an object that is readable on the CPU."""
        return value

    @staticmethod
    def queue_waiter(module: Any) -> Callable[[], Any] | None:
        """Return a function that waits for all the work that the framework has queued.

        Return None if no asynchronous device has been started. This method must neither start a device nor
        wait for one.
        """

    @staticmethod
    def waiting_for_result(module: Any, step: Callable[[], Any], returned: Any) -> Callable[[], Any]:
        """Wrap `step` so that each call blocks until the framework has computed the call's result.

        `returned` is a value that `step` returned earlier. Return `step` unchanged if such values need no
        waiting, or if the framework has no cheap way to wait for a single value.
        """
        return step

    @staticmethod
    def operator_spans(module: Any, run: Callable[[], Any]) -> Iterable[ProfilerSpan] | None:
        """Call `run` under the framework's profiler, and return the recorded spans.

        Return None if this release has no usable profiler.
        """

    def watcher(self, code: CodeType) -> Callable[[FrameType], None] | None:
        """Return a callback that inspects calls of the function `code`, or None if it is of no interest.

        The tracing profiler passes the callback the frame of each call.
        """

    def label(self, function: Function, code: CodeType | None) -> Function:
        """Return the profiled `function` with its `mechanism` and `role` filled in, where they apply.

        A mechanism is a feature of the framework, such as AutoGraph, whose time is reported under one
        heading. The roles are:

        - `tracing`: the function builds or compiles a graph.
        - `entry`: the function calls a graph.
        - `hashing`: the function hashes a tensor.
        - `handover`: the function's own time counts towards its mechanism, but its callees' does not.
        - `untraced`: its time counts towards its mechanism only while no graph is being built.
        """
        return function

    def add_notes(self, notes: FrameworkNotes, calls: Sequence[tuple[Function, float]]) -> None:
        """Add to `notes` what these hooks observed during the profile, such as repeated compilation.

        `calls` pairs each profiled function with how often it runs per call of the case.
        """


@lru_cache(maxsize=None)
def hook_classes() -> list[type[FrameworkHooks]]:
    # Avoid pkgutil: a traced program would find it already imported, and not pay for the import.
    names = sorted(file[:-3] for file in os.listdir(__path__[0]) if file.endswith(".py") and file[0] != "_")
    return [importlib.import_module(f"{__name__}.{name}").HOOKS for name in names]


def imported() -> list[tuple[type[FrameworkHooks], Any]]:
    """Return (hooks, module) for each framework that the measured code has imported."""
    found = ((hooks, sys.modules.get(hooks.packages[0])) for hooks in hook_classes())
    return [(hooks, module) for hooks, module in found if module]
