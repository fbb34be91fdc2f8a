"""The interface shared by all implementations of the actor-critic agent.

An agent's inputs and outputs are NumPy arrays.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Tuple

import numpy as np

from perfcore.workloads.lac.inputs import BATCH
from perfcore.workloads.task import Array

Rates = Tuple[float, float, float]

# The columns of the replay buffer: state s, action a, cost c, done flag d, and next state s′.
S, A, C, D, AFTER = slice(0, 8), slice(8, 11), 11, 12, slice(13, 21)
WIDTH = 21


class Agent(ABC):
    """An actor-critic agent, constructed from the initial `Weights`."""

    @abstractmethod
    def act(self, s: Array, e: Array) -> Array:
        """Return the action for one observation s, given the standard normal noise e."""

    def batches(self, rows: Array, stream: np.random.RandomState, updates: int) -> Iterator[Any]:
        """Yield one random batch from the replay buffer `rows` for each of `updates` training updates.

        A batch is a list of float32 arrays: states, actions, costs, done flags, next states and three
        arrays of noise.
        """
        for _ in range(updates):
            batch = rows[stream.randint(0, len(rows), BATCH)]
            columns = [batch[:, part] for part in (S, A, C, D, AFTER)]
            yield [part.astype(np.float32) for part in (*columns, *stream.standard_normal((3, BATCH, 3)))]

    @abstractmethod
    def update(self, batch: Any, rates: Rates) -> Array:
        """Train on a batch, and return four losses followed by the Lagrange multipliers λ and α.

        The multipliers are λ = min(exp(x), 1) and α = exp(y), where x and y are trained parameters.
        The losses are those of the critic, the actor, x and y. All six values are computed before the
        last Adam step.
        """

    @abstractmethod
    def restore(self) -> None:
        """Reset the weights and Adam's state to their initial values."""

    @abstractmethod
    def networks(self) -> list[list[Array]]:
        """Return the weights of the actor, the critic, the target actor and the target critic."""
