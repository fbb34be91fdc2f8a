"""The `l2hmc` benchmark, which times one training step of an L2HMC sampler.

Each implementation provides a function that takes `Draws` and returns an `L2hmcSampler`.

Every timed call gets the same inputs and a learning rate of 0, so every operation runs but the
parameters do not change. A separate check uses the real rate to verify that the sampler learns.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, Callable

import numpy as np

from perfcore.workloads.l2hmc import CHAINS, oracle
from perfcore.workloads.l2hmc.inputs import RATE, Draws
from perfcore.workloads.task import Array, Step, Task, require_close

_TOLERANCE = 1e-4
# Rounding can flip the sign of a ReLU's input, which changes a derivative by up to this much.
_DERIVATIVE_TOLERANCE = 2e-2


class L2hmcSampler(ABC):
    @abstractmethod
    def step(self, x: Array, normals: Array, uniforms: Array, rate: float) -> Sequence[Array]:
        """Take one Adam step. Return the loss, the acceptance probabilities and the next positions."""

    @abstractmethod
    def restore(self) -> None:
        """Reset the parameters and Adam's state to their initial values."""

    @abstractmethod
    def first_moments(self) -> Sequence[Array]:
        """Return Adam's first moments, in the order of the parameters."""


def draws_for(size: str, seed: int) -> Draws:
    return Draws(seed, leapfrogs=1 if size == "small" else 10, chains=CHAINS[size])


def flattened(arrays: Sequence[Array]) -> Array:
    return np.concatenate([np.ravel(array) for array in arrays])


def _require(what: str, found: Any, expected: Any, tolerance: float = _TOLERANCE) -> float:
    return require_close(what, found, expected, tolerance, plus=1)


class TrainStepTask(Task):
    def __init__(self, size: str, seed: int) -> None:
        super().__init__(size, seed)
        self.draws = draws_for(size, seed)
        self.noises = [self.draws.noise() for _ in range(3)]
        self.expected = oracle.train(self.draws, self.noises)

    def start(self, builder: Callable[[Draws], L2hmcSampler]) -> Step:
        self.sampler = builder(self.draws)
        return partial(self.sampler.step, self.draws.x, *self.noises[0], 0.0)

    def check(self, answer: Any) -> float:
        names = "the loss", "the acceptance", "the next chains"
        return max(_require(name, answer[k], self.expected[0][k]) for k, name in enumerate(names))

    def check_training(self) -> None:
        self.sampler.restore()
        x = self.sampler.step(self.draws.x, *self.noises[0], RATE)[2]
        derivatives = 10 * flattened(self.sampler.first_moments())
        _require(
            "the derivatives", derivatives, flattened(self.expected[0].derivatives), _DERIVATIVE_TOLERANCE
        )
        for noise in self.noises[1:]:
            loss, _, x = self.sampler.step(x, *noise, RATE)
        _require("the loss of step 3", loss, self.expected[2].loss)
        self.sampler.restore()
