"""What a mode provides. NumPy goes in and comes out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Tuple

import numpy as np

from perfcore.workloads.lac.inputs import BATCH
from perfcore.workloads.task import Array

Rates = Tuple[float, float, float]

# The columns of the buffer.
S, A, C, D, AFTER = slice(0, 8), slice(8, 11), 11, 12, slice(13, 21)
WIDTH = 21


class Agent(ABC):
    """Made from `inputs.Weights`."""

    @abstractmethod
    def act(self, s: Array, e: Array) -> Array:
        """The action for one observation and its noise."""

    def batches(self, rows: Array, stream: np.random.RandomState, updates: int) -> Iterator[Any]:
        """What `update` is to be called with, in float32: s, a, c, d, s′ and the three noises."""
        for _ in range(updates):
            batch = rows[stream.randint(0, len(rows), BATCH)]
            columns = [batch[:, part] for part in (S, A, C, D, AFTER)]
            yield [part.astype(np.float32) for part in (*columns, *stream.standard_normal((3, BATCH, 3)))]

    @abstractmethod
    def update(self, batch: Any, rates: Rates) -> Array:
        """The critic's, the actor's, x's and y's loss, then λ and α, all from before the last step."""

    @abstractmethod
    def restore(self) -> None:
        """Back to the first weights, and Adam to its start."""

    @abstractmethod
    def networks(self) -> list[list[Array]]:
        """The weights of the actor, the critic, and their two targets."""
