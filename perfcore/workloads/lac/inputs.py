"""The seeded random number generators and the initial weights.

All random numbers come from NumPy, so that every framework gets the same ones.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from perfcore.workloads.task import Array

BATCH = 256
# The learning rates of the critic, of the actor and the multiplier y, and of the multiplier x.
RATES = (3e-4, 1e-4, 1e-4)


class Weights(NamedTuple):
    """The weights of the actor-critic agent, as lists of arrays.

    `actor` holds the matrix and bias of four dense layers: W1, b1, ..., W4, b4. `critic` holds Vs,
    Va, c1 for its first layer (a state matrix, an action matrix and a bias) and V2, c2 for its
    second. `multipliers` holds x and y, the logarithms of the Lagrange multipliers λ and α.
    """

    actor: list[Array]
    critic: list[Array]
    multipliers: list[Array]


class Streams(NamedTuple):
    resets: np.random.RandomState
    actions: np.random.RandomState
    updates: np.random.RandomState


def streams(seed: int) -> Streams:
    return Streams(*(np.random.RandomState([seed, k]) for k in (1, 2, 3)))


def first_weights(seed: int) -> Weights:
    stream = np.random.RandomState([seed, 0])

    def matrix(rows: int, columns: int) -> Array:
        bound = math.sqrt(6 / (rows + columns))
        return stream.uniform(-bound, bound, (rows, columns)).astype(np.float32)

    def layer(rows: int, columns: int) -> list[Array]:
        return [matrix(rows, columns), np.zeros(columns, np.float32)]

    actor = [*layer(8, 64), *layer(64, 64), *layer(64, 3), *layer(64, 3)]
    critic = [matrix(8, 128), *layer(3, 128), *layer(128, 128)]
    return Weights(actor, critic, [np.array(math.log(0.99), np.float32) for _ in range(2)])
