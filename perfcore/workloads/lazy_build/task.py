"""The task that the `lazy_build` benchmark times: creating a layer and calling it once.

Each implementation (mode) of the benchmark supplies a function that returns a `routine.Call`.
"""

from __future__ import annotations

import statistics
from time import perf_counter
from typing import Any, Callable

from perfcore.workloads.lazy_build import oracle
from perfcore.workloads.lazy_build.routine import LENGTH, Call, DesignJob, design
from perfcore.workloads.task import Step, Task, require_close

_COPIES = {"small": 2**12, "full": 2**20}


class BuildTask(Task):
    def start(self, builder: Callable[[], Call]) -> Step:
        self.call = builder()

        def step() -> tuple[Any, int]:
            job = DesignJob(_COPIES[self.size])
            return self.call(job), len(job.seconds)

        return step

    def check(self, answer: Any) -> float:
        x, runs = answer
        require_close("the number of builds", runs, oracle.RUNS_PER_OBJECT, tolerance=0)
        return require_close("x", x, oracle.expected_x(LENGTH), tolerance=0)

    def metrics(self) -> dict[str, Callable[[], float]]:
        return {"routine_slowdown": self._routine_slowdown}

    def _routine_slowdown(self) -> float:
        """Return how many times slower the set-up routine is inside this layer than when called directly.

        The result is the median of alternating runs. The framework's tracing time is not included.
        """
        ratios: list[float] = []
        end = perf_counter() + 0.5
        while len(ratios) < 3 or perf_counter() < end:
            here, plain = DesignJob(_COPIES[self.size]), DesignJob(_COPIES[self.size])
            self.call(here)
            design(plain)
            ratios.append(here.seconds[0] / plain.seconds[0])
        return statistics.median(ratios)
