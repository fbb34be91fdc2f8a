"""Waits for asynchronous work that a call has queued on a GPU or in JAX and that outlasts the call."""

from __future__ import annotations

import math
from time import perf_counter
from typing import Any, Callable

from . import frameworks

_IDLE_WAITS = 20


class PendingWork:
    """The queues of asynchronous work, such as GPU kernels, that frameworks have started in this process.

    An instance is falsy if there are no such queues.
    """

    def __init__(self) -> None:
        self._waits: dict[type[frameworks.FrameworkHooks], Callable[[], Any]] = {}
        self._idle_wait_seconds = math.inf

    def __bool__(self) -> bool:
        return bool(self._waits)

    def find_queues(self) -> None:
        """Register any new queues of asynchronous work, such as a GPU's, without waiting for that work."""
        for hooks, module in frameworks.imported():
            wait = None if hooks in self._waits else hooks.queue_waiter(module)
            if wait:
                self._waits[hooks] = wait
                self._idle_wait_seconds = math.inf

    def settle(self) -> None:
        """Wait for all queued work to finish, then measure how long a wait takes when nothing is queued."""
        if not self._waits:
            return
        for _ in range(_IDLE_WAITS):
            self.wait()

    def wait(self) -> float:
        """Wait for all queued work, and return how many seconds that took.

        A wait has a fixed overhead even if the queues are empty, and the result excludes that overhead. If it
        were added to both sides' times, it would shrink the measured ratio between short calls.
        """
        if not self._waits:
            return 0.0
        start = perf_counter()
        for wait in self._waits.values():
            wait()
        seconds = perf_counter() - start
        idle = self._idle_wait_seconds
        self._idle_wait_seconds = min(self._idle_wait_seconds, seconds)
        return seconds if math.isinf(idle) else seconds - self._idle_wait_seconds


def waiting_for_result(step: Callable[[], Any], returned: Any) -> Callable[[], Any]:
    """Wrap `step` so that each call waits for its result, if results like `returned` are asynchronous.

    Otherwise return `step` unchanged.
    """
    for hooks, module in frameworks.imported():
        step = hooks.waiting_for_result(module, step, returned)
    return step
