"""The shapes of the two networks, and the seeded weights and batch that every framework is given.

The weights are one list, in the order in which the layers are applied. A matrix has the shape
(inputs, outputs), a convolution's kernel (height, width, inputs, outputs), and images have channels last.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from perfcore.workloads.models import BATCH
from perfcore.workloads.task import Array

VOCABULARY = 512
CONTEXT = 128
WIDTH = 256
HEADS = 4
LAYERS = 2

PIXELS = 32
STEM = 32
# Each residual block's channels and stride.
STAGES = ((32, 1), (64, 2), (128, 2))
CLASSES = 10

# The epsilon of both kinds of normalization.
EPSILON = 1e-5
# The learning rate of the one update that is checked. The timed steps have a rate of 0.
RATE = 1e-4


@dataclass(frozen=True)
class NetworkInputs:
    """A network's weights and one batch.

    `operations` is the number of floating-point operations in the matrix products of a forward pass.
    """

    network: str
    weights: list[Array]
    inputs: Array
    labels: Array
    operations: int


class _Weights:
    """A network's random weights, generated layer by layer.

    `operations` counts the floating-point operations in the matrix multiplications and convolutions
    that use these weights in one forward pass.
    """

    def __init__(self, stream: np.random.RandomState) -> None:
        self.arrays: list[Array] = []
        self.operations = 0
        self._stream = stream

    def vector(self, length: int, mean: float = 0) -> None:
        self._draw((length,), 0.1, mean)

    def table(self, rows: int) -> None:
        self._draw((rows, WIDTH), 0.5)

    def normalization(self, channels: int) -> None:
        self.vector(channels, mean=1)
        self.vector(channels)

    def product(self, *shape: int, positions: int) -> None:
        """Add a random weight matrix or convolution kernel, and count its floating-point operations.

        `positions` is how many times it is applied in one batch, such as once per token or pixel.
        """
        self._draw(shape, float(np.prod(shape[:-1])) ** -0.5)
        self.operations += 2 * positions * self.arrays[-1].size

    def _draw(self, shape: tuple[int, ...], deviation: float, mean: float = 0) -> None:
        self.arrays.append(self._stream.normal(mean, deviation, shape).astype(np.float32))


def problem_for(network: str, seed: int) -> NetworkInputs:
    return {"gpt": _gpt, "resnet": _resnet}[network](np.random.RandomState(seed))


def _gpt(stream: np.random.RandomState) -> NetworkInputs:
    tokens = BATCH["gpt"] * CONTEXT
    weights = _Weights(stream)
    weights.table(VOCABULARY)
    weights.table(CONTEXT)
    for _ in range(LAYERS):
        weights.normalization(WIDTH)
        # The projections of attention: query, key, value and output.
        for _ in range(4):
            weights.product(WIDTH, WIDTH, positions=tokens)
        weights.normalization(WIDTH)
        weights.product(WIDTH, 4 * WIDTH, positions=tokens)
        weights.vector(4 * WIDTH)
        weights.product(4 * WIDTH, WIDTH, positions=tokens)
        weights.vector(WIDTH)
    weights.normalization(WIDTH)
    weights.product(WIDTH, VOCABULARY, positions=tokens)
    # Attention has two more products: one for the scores, and one for the weighted sum of the values.
    attention = LAYERS * 2 * (2 * tokens * CONTEXT * WIDTH)
    text = stream.randint(VOCABULARY, size=(BATCH["gpt"], CONTEXT + 1)).astype(np.int32)
    inputs = text[:, :-1].copy()
    next_tokens = text[:, 1:].copy()
    return NetworkInputs("gpt", weights.arrays, inputs, next_tokens, weights.operations + attention)


def _resnet(stream: np.random.RandomState) -> NetworkInputs:
    batch = BATCH["resnet"]
    weights = _Weights(stream)
    positions = batch * PIXELS**2

    def convolution(size: int, inputs: int, outputs: int) -> None:
        weights.product(size, size, inputs, outputs, positions=positions)
        weights.normalization(outputs)

    convolution(3, 3, STEM)
    previous = STEM
    for channels, stride in STAGES:
        positions //= stride**2
        convolution(3, previous, channels)
        convolution(3, channels, channels)
        if stride > 1:
            convolution(1, previous, channels)
        previous = channels
    weights.product(previous, CLASSES, positions=batch)
    weights.vector(CLASSES)
    images = stream.randn(batch, PIXELS, PIXELS, 3).astype(np.float32)
    labels = stream.randint(CLASSES, size=batch).astype(np.int32)
    return NetworkInputs("resnet", weights.arrays, images, labels, weights.operations)
