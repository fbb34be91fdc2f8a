"""The reference model and its gradient descent in float64, with the gradients written out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from perfcore.workloads.task import Array


def activations(weights: Sequence[Array], x: Array) -> tuple[Array, Array, Array]:
    """Return the activations of the two hidden layers, and the output."""
    W1, b1, W2, b2, W3, b3 = (np.asarray(each, np.float64) for each in weights)
    h1 = np.maximum(x @ W1 + b1, 0)
    h2 = np.maximum(h1 @ W2 + b2, 0)
    return h1, h2, h2 @ W3 + b3


def loss(weights: Sequence[Array], x: Array, y: Array) -> float:
    return float(np.mean((activations(weights, x)[2] - y) ** 2))


def descended(weights: Sequence[Array], x: Array, y: Array, rate: float) -> list[Array]:
    """Return the weights after one step of gradient descent."""
    h1, h2, output = activations(weights, x)
    d3 = 2 * (output - y) / y.size
    d2 = (d3 @ weights[4].T) * (h2 > 0)
    d1 = (d2 @ weights[2].T) * (h1 > 0)
    gradients = [part for inputs, d in ((x, d1), (h1, d2), (h2, d3)) for part in (inputs.T @ d, d.sum(0))]
    return [weight - rate * gradient for weight, gradient in zip(weights, gradients)]
