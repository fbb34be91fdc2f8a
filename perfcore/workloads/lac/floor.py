"""A lower bound on the time of one training update, found by doing only its matrix products.

The products use NumPy's BLAS, and write into preallocated arrays.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from perfcore.workloads.lac.inputs import BATCH
from perfcore.workloads.task import Array, Step

# Each row has a layer's input and output widths, and then its number of products in an update: forward,
# backward to the input, and backward to the weights.
# The actor's two heads count as one layer, as do the critic's two input matrices.
_LAYERS = (
    (8, 64, 3, 0, 2),
    (64, 64, 3, 2, 2),
    (64, 6, 3, 2, 2),
    (11, 128, 3, 0, 1),
    (3, 128, 0, 1, 0),
    (128, 128, 3, 2, 1),
)


def factors(seed: int) -> list[tuple[Array, Array]]:
    stream = np.random.RandomState(seed)
    pairs = []
    for inputs, outputs, forward, to_input, to_weights in _LAYERS:
        x, W, d = (
            stream.uniform(-1, 1, shape).astype(np.float32)
            for shape in ((BATCH, inputs), (inputs, outputs), (BATCH, outputs))
        )
        pairs += [(x, W)] * forward + [(d, W.T)] * to_input + [(x.T, d)] * to_weights
    return pairs


def products(pairs: Sequence[tuple[Array, Array]]) -> Step:
    # Repeats of a product share one output array, so that the data stays in the CPU cache where possible.
    made = {id(pair): np.matmul(*pair) for pair in pairs}
    results = [made[id(pair)] for pair in pairs]

    def step() -> list[Array]:
        for (left, right), result in zip(pairs, results):
            np.matmul(left, right, out=result)
        return results

    return step
