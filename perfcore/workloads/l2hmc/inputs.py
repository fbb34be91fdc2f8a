"""The inputs of the L2HMC benchmark: the distribution to sample, and all random numbers.

NumPy generates the random numbers, in float32. The frameworks being timed generate none.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from perfcore.workloads.task import Array

RATE = 3e-4
# The inverse covariance of the target Gaussian. Computing it in float32 would change the derivatives by 0.6%.
PRECISION = np.array([[5.005, 4.995], [4.995, 5.005]])


class Network(NamedTuple):
    W_a: Any
    W_b: Any
    W_t: Any
    W_h: Any
    W_S: Any
    W_T: Any
    W_Q: Any
    b_a: Any
    b_b: Any
    b_t: Any
    b_h: Any
    b_S: Any
    b_T: Any
    b_Q: Any
    c_S: Any
    c_Q: Any


def split(parameters: Any) -> tuple[Network, Network, Any]:
    """Split the 33 trained arrays into the position network X, the momentum network V and the step size ε."""
    return Network(*parameters[:16]), Network(*parameters[16:32]), parameters[32]


class Draws:
    """The random inputs of the L2HMC benchmark, all from one seeded generator.

    They are the masks, the initial weights and positions, and the noise for each training step.
    """

    def __init__(self, seed: int, leapfrogs: int, chains: int) -> None:
        self.stream = np.random.RandomState(seed)
        self.masks = np.eye(2, dtype=np.float32)[[self.stream.permutation(2)[0] for _ in range(leapfrogs)]]
        angles = 2 * np.pi * np.arange(leapfrogs) / leapfrogs
        self.times = np.stack([np.cos(angles), np.sin(angles)], 1).astype(np.float32)
        self.parameters = [*self._network(2 / 3), *self._network(1 / 3), np.array(0.1, np.float32)]
        self.x = self.stream.standard_normal((chains, 2)).astype(np.float32)

    def noise(self) -> tuple[Array, Array]:
        """Return the normal and the uniform random numbers for one training step.

        A step moves two sets of points: the Markov chains' positions x, and fresh random points z.
        The five normal arrays are z, the forward and backward momenta of x, and those of z. The three
        uniform arrays choose the direction of x, the direction of z, and whether x's move is accepted.
        """
        normals = self.stream.standard_normal((5, *self.x.shape))
        uniforms = self.stream.random_sample((3, len(self.x)))
        return normals.astype(np.float32), uniforms.astype(np.float32)

    def _network(self, gain_b: float) -> list[Array]:
        layers = [(2, 10, 1 / 3), (2, 10, gain_b), (2, 10, 1 / 3), (10, 10, 1.0), *[(10, 2, 0.001)] * 3]
        weights = [
            self._truncated((rows, columns)) * math.sqrt(2.6 * gain / rows) for rows, columns, gain in layers
        ]
        biases = [np.zeros(width) for width in [*(layer[1] for layer in layers), 2, 2]]
        return [array.astype(np.float32) for array in (*weights, *biases)]

    def _truncated(self, shape: tuple[int, int]) -> Array:
        values = self.stream.standard_normal(shape)
        while True:
            outside = np.abs(values) > 2
            if not outside.any():
                return values
            values[outside] = self.stream.standard_normal(int(outside.sum()))
