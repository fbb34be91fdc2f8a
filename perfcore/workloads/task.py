"""What every operation provides: inputs for a mode, and a check of what comes back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Callable

import numpy as np

# A step returns only once its result is on the host.
Step = Callable[[], Any]
# NumPy's own generic types are younger than the oldest environments.
Array = Any


class WrongAnswer(Exception):
    pass


class Task(ABC):
    """An operation at one size and seed. Making one prepares the inputs, and is not timed."""

    # False where the step runs in a process of its own, so that this one needs no framework.
    starts_framework = True
    # False where the first step is like any other, or so long that it warms itself.
    needs_warm_up = True

    def __init__(self, size: str, seed: int) -> None:
        self.size = size
        self.seed = seed

    @abstractmethod
    def start(self, builder: Callable[..., Any]) -> Step:
        """Hand the inputs to a mode's builder. This and the first step make up the first call."""

    @abstractmethod
    def check(self, answer: Any) -> float:
        """The error of a step's answer against the oracle. Raises WrongAnswer past the tolerance."""

    def check_training(self) -> None:  # noqa: B027 - only operations with state have any
        """Check the first few steps from a fresh state, then go back to the state that is timed."""

    def metrics(self) -> dict[str, Callable[[], float]]:
        """The operation's own metrics, beside those that every case has."""
        return {}


def require_close(
    what: str, found: Any, expected: Any, tolerance: float, floor: float = 0, plus: float = 0
) -> float:
    """The largest error, relative to max(|expected|, floor) + plus."""
    found, expected = np.asarray(found, dtype=np.float64), np.asarray(expected, dtype=np.float64)
    if found.shape != expected.shape:
        raise WrongAnswer(f"wrong answer: {what} has the shape {found.shape}, not {expected.shape}")
    errors = np.abs(found - expected) / (np.maximum(np.abs(expected), max(floor, 1e-300)) + plus)
    # argmax takes a NaN for the largest, and no NaN is within a tolerance.
    worst = int(np.argmax(errors))
    if not errors.flat[worst] <= tolerance:
        where = f"[{worst}]" if found.size > 1 else ""
        raise WrongAnswer(
            f"wrong answer: {what}{where} is {found.flat[worst]:.8g}, "
            f"and the oracle gives {expected.flat[worst]:.8g}"
        )
    return float(errors.flat[worst])
