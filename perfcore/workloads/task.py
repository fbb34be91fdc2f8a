"""The base class `Task`, which prepares a built-in benchmark's inputs and checks its answer.

One task serves the different implementations of a benchmark, such as those in torch and JAX.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Callable

import numpy as np

# A step is the function that is timed. It returns only once its result is in host memory.
Step = Callable[[], Any]
# The NumPy of the oldest supported environments has no generic array types.
Array = Any


class WrongAnswer(Exception):
    pass


class Task(ABC):
    """An operation at one size and seed. The constructor prepares the inputs, and is not timed."""

    # False if the step runs in a separate process, so that this process needs no framework.
    starts_framework = True
    # False if the first step is no slower than later ones, or is so long that it is its own warm-up.
    needs_warm_up = True

    def __init__(self, size: str, seed: int) -> None:
        self.size = size
        self.seed = seed

    @abstractmethod
    def start(self, builder: Callable[..., Any]) -> Step:
        """Set up one implementation of the benchmark, and return the function to time.

        `builder` creates that implementation from this task's inputs. The `first_call` metric is the
        time of this method plus that of the first call of the returned function.
        """

    @abstractmethod
    def check(self, answer: Any) -> float:
        """Return how far `answer`, the timed function's result, is from the reference implementation's.

        Raise WrongAnswer if the difference is too large.
        """

    def check_training(self) -> None:  # noqa: B027 - only operations with state have any
        """Check that a few training steps from the initial state give the right results.

        An implementation must then restore the state in which the case is timed.
        """

    def metrics(self) -> dict[str, Callable[[], float]]:
        """Return this task's extra metrics, such as peak memory, as a function to measure each, by name."""
        return {}


def require_close(
    what: str, found: Any, expected: Any, tolerance: float, floor: float = 0, plus: float = 0
) -> float:
    """Check that the array `found` is close to `expected`, and return the largest relative error.

    An element's relative error is |found - expected| / (max(|expected|, floor) + plus). Raise
    WrongAnswer if any error exceeds `tolerance`, or if the shapes differ.
    """
    found, expected = np.asarray(found, dtype=np.float64), np.asarray(expected, dtype=np.float64)
    if found.shape != expected.shape:
        raise WrongAnswer(f"wrong answer: {what} has the shape {found.shape}, not {expected.shape}")
    errors = np.abs(found - expected) / (np.maximum(np.abs(expected), max(floor, 1e-300)) + plus)
    # argmax treats NaN as the largest value, and NaN fails the comparison below.
    worst = int(np.argmax(errors))
    if not errors.flat[worst] <= tolerance:
        where = f"[{worst}]" if found.size > 1 else ""
        raise WrongAnswer(
            f"wrong answer: {what}{where} is {found.flat[worst]:.8g}, "
            f"and the oracle gives {expected.flat[worst]:.8g}"
        )
    return float(errors.flat[worst])
