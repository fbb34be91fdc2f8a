"""What the worker knows of each framework. A module here is named for the framework, and has its `HOOKS`.

None imports or patches its framework. The host's half is in `perfcore.releases.frameworks`.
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
    """A framework overrides those that it needs. An instance lasts for one profile."""

    # Its top-level packages, the first being the one that users import.
    packages: Sequence[str] = ()

    @staticmethod
    def seed(module: Any, seed: int) -> None:
        pass

    @staticmethod
    def sees_gpu(module: Any) -> bool:
        return True

    @staticmethod
    def laziness(value: Any) -> str | None:
        """What one of its objects is, if no wait makes sure that the work behind it is done."""

    @staticmethod
    def on_host(value: Any) -> Any:
        """One of its objects, in a form whose numbers can be read without the device."""
        return value

    @staticmethod
    def queue_waiter(module: Any) -> Callable[[], Any] | None:
        """A function that waits for all the work that it has queued, if it has started a device that queues.

        Asking must neither start a device nor wait for one.
        """

    @staticmethod
    def waiting_for_result(module: Any, step: Callable[[], Any], returned: Any) -> Callable[[], Any]:
        """The step, made to wait in each call if a result like `returned` can be waited for cheaply."""
        return step

    @staticmethod
    def operator_spans(module: Any, run: Callable[[], Any]) -> Iterable[ProfilerSpan] | None:
        """Calls `run` under its own profiler, and gives what that saw. None if this release has none."""

    def watcher(self, code: CodeType) -> Callable[[FrameType], None] | None:
        """What the tracer is to call with each frame of this code, if anything."""

    def label(self, function: Function, code: CodeType | None) -> Function:
        """The function, with its `mechanism` and its `role` if it has them.

        Roles: `tracing` builds or compiles a graph; `entry` calls one; `hashing` hashes a tensor; `handover`
        belongs to a mechanism, but what it calls does not; `untraced` belongs to one only outside tracing.
        """
        return function

    def add_notes(self, notes: FrameworkNotes, calls: Sequence[tuple[Function, float]]) -> None:
        """Adds what it has seen, given each function's calls in a step."""


@lru_cache(maxsize=None)
def hook_classes() -> list[type[FrameworkHooks]]:
    # Not pkgutil, which a whole program under the tracer would then find imported.
    names = sorted(file[:-3] for file in os.listdir(__path__[0]) if file.endswith(".py") and file[0] != "_")
    return [importlib.import_module(f"{__name__}.{name}").HOOKS for name in names]


def imported() -> list[tuple[type[FrameworkHooks], Any]]:
    """The frameworks that the measured code has imported, each with its module."""
    found = ((hooks, sys.modules.get(hooks.packages[0])) for hooks in hook_classes())
    return [(hooks, module) for hooks, module in found if module]
