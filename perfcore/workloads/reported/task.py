"""The task of every reported case: a file's `setup()` makes the step, and `expected()` gives its answer."""

from __future__ import annotations

import sys
from typing import Any, Callable

from perfcore.workloads.task import Step, Task, require_close


class ReportedTask(Task):
    def start(self, builder: Callable[[], Step]) -> Step:
        self.module = sys.modules[builder.__module__]
        return builder()

    def check(self, answer: Any) -> float:
        return require_close("the answer", answer, self.module.expected(), 1e-4, floor=1)
