"""Work that a step has handed to a GPU or to JAX, and that goes on after the step has returned."""

from __future__ import annotations

import math
from time import perf_counter
from typing import Any, Callable

from . import frameworks

_IDLE_WAITS = 20


class PendingWork:
    """The queues of the frameworks that this process has started. It is false while there are none."""

    def __init__(self) -> None:
        self._waits: dict[type[frameworks.FrameworkHooks], Callable[[], Any]] = {}
        self._idle = math.inf

    def __bool__(self) -> bool:
        return bool(self._waits)

    def find_queues(self) -> None:
        """Adds the queues that have been started since the last look, without waiting for them."""
        for hooks, module in frameworks.imported():
            wait = None if hooks in self._waits else hooks.queue_waiter(module)
            if wait:
                self._waits[hooks], self._idle = wait, math.inf

    def settle(self) -> None:
        """Waits for all the work, and learns what a wait costs when there is none."""
        for _ in range(_IDLE_WAITS if self else 0):
            self.wait()

    def wait(self) -> float:
        """Waits for all the work, and gives the seconds that it still took.

        The cost of an idle wait is left out, since it would dilute the ratio of a short step timed singly.
        """
        if not self._waits:
            return 0.0
        start = perf_counter()
        for wait in self._waits.values():
            wait()
        seconds = perf_counter() - start
        idle = self._idle
        self._idle = min(self._idle, seconds)
        return seconds if math.isinf(idle) else seconds - self._idle


def waiting_for_result(step: Callable[[], Any], returned: Any) -> Callable[[], Any]:
    """The step, made to wait for its result if one like `returned` needs that. Otherwise the step itself."""
    for hooks, module in frameworks.imported():
        step = hooks.waiting_for_result(module, step, returned)
    return step
