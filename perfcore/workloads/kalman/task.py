"""Sets up and checks the benchmarks of the `kalman` workload.

Each implementation supplies a function that takes `Inputs` and returns the function to time.
The timed function returns the log likelihood. In the `gradient` benchmark, it also returns the
derivatives of the log likelihood with respect to the three parameters.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable

import numpy as np

from perfcore.workloads.kalman import oracle
from perfcore.workloads.task import Array, Step, Task, require_close

_LENGTHS = {"small": 200, "full": 50_000}
# The rounding error of a float32 sum grows with the number of terms.
_TOLERANCES = {"small": 1e-5, "full": 1e-3}
_DERIVATIVE_TOLERANCES = {"small": 1e-4, "full": 1e-2}
_PARAMETERS = np.array([0.1, 1.0, 1.0])


@dataclass(frozen=True)
class Inputs:
    """The observations y and the parameters (noise variance, prior variance, length scale), in float32."""

    y: Array
    parameters: Array
    with_gradient: bool


def observations(size: str, seed: int) -> Array:
    return np.random.RandomState(123 + seed).randn(_LENGTHS[size])


class FilterTask(Task):
    with_gradient = False

    def __init__(self, size: str, seed: int) -> None:
        super().__init__(size, seed)
        self.y = observations(size, seed)
        self.likelihood = oracle.log_likelihood(self.y, _PARAMETERS)
        self.inputs = Inputs(self.y.astype(np.float32), _PARAMETERS.astype(np.float32), self.with_gradient)

    def start(self, builder: Callable[[Inputs], Step]) -> Step:
        return builder(self.inputs)

    def check(self, answer: Any) -> float:
        return require_close("the log likelihood", answer, self.likelihood, _TOLERANCES[self.size])


class GradientTask(FilterTask):
    with_gradient = True

    def __init__(self, size: str, seed: int) -> None:
        super().__init__(size, seed)
        self.derivatives = oracle.derivatives(self.y, _PARAMETERS)

    def check(self, answer: Any) -> float:
        tolerance = _DERIVATIVE_TOLERANCES[self.size]
        return max(
            super().check(answer[0]), require_close("the gradient", answer[1:], self.derivatives, tolerance)
        )
