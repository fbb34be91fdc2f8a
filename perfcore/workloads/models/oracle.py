"""The float64 reference implementation of the GPT and the ResNet, with hand-written derivatives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from perfcore.workloads import adam
from perfcore.workloads.derivatives import Differentiable, gradients
from perfcore.workloads.models.networks import EPSILON, HEADS, LAYERS, RATE, STAGES, NetworkInputs
from perfcore.workloads.task import Array

Weights = Iterator[Differentiable]


def answers(problem: NetworkInputs) -> dict[str, Array]:
    """Return the expected logits, loss and gradients, and the expected loss after one Adam update."""
    weights = [Differentiable(each) for each in problem.weights]
    first_loss = loss(problem, weights)
    derivatives = gradients(first_loss, weights)
    # In Adam's first update, the corrected moments are the gradient and its square.
    updated = [
        Differentiable(weight.value - RATE * gradient / (np.abs(gradient) + adam.EPSILON))
        for weight, gradient in zip(weights, derivatives)
    ]
    return {
        "logits": logits(problem, weights, training=False).value,
        "loss": first_loss.value,
        "next_loss": loss(problem, updated).value,
        **{f"gradient_{index}": each.astype(np.float32) for index, each in enumerate(derivatives)},
    }


def loss(problem: NetworkInputs, weights: Sequence[Differentiable]) -> Differentiable:
    """Return the mean cross-entropy."""
    scores = logits(problem, weights, training=True)
    chances = _softmax(scores.value)
    wanted = np.eye(chances.shape[-1])[problem.labels]
    count = problem.labels.size
    value = -np.sum(wanted * np.log(chances)) / count
    return Differentiable(value, (scores, lambda g: g * (chances - wanted) / count))


def logits(problem: NetworkInputs, weights: Sequence[Differentiable], training: bool) -> Differentiable:
    if problem.network == "gpt":
        return _gpt(problem.inputs, iter(weights))
    return _resnet(problem.inputs, iter(weights), training)


def _gpt(tokens: Array, weights: Weights) -> Differentiable:
    table = next(weights)
    x = _linear(Differentiable(np.eye(len(table.value))[tokens]), table) + next(weights)
    for _ in range(LAYERS):
        y = _layer_norm(x, weights)
        query, key, value = (_split_heads(_linear(y, next(weights))) for _ in range(3))
        x = x + _linear(_join_heads(_attention(query, key, value)), next(weights))
        y = _layer_norm(x, weights)
        y = _gelu(_linear(y, next(weights)) + next(weights))
        x = x + _linear(y, next(weights)) + next(weights)
    return _linear(_layer_norm(x, weights), next(weights))


def _resnet(images: Array, weights: Weights, training: bool) -> Differentiable:
    def layer(x: Differentiable, stride: int = 1) -> Differentiable:
        y = _convolution(x, next(weights), stride)
        # Inference uses the running statistics, which start at a mean of 0 and a variance of 1.
        y = _standardized(y, axes=(0, 1, 2)) if training else y * (1 + EPSILON) ** -0.5
        return y * next(weights) + next(weights)

    x = layer(Differentiable(images)).relu()
    for _, stride in STAGES:
        y = layer(layer(x, stride).relu())
        shortcut = layer(x, stride) if stride > 1 else x
        x = (y + shortcut).relu()
    batch, height, width, channels = x.value.shape
    pooled = _reshaped(x.sum(1).sum(2), (batch, channels)) * (1 / (height * width))
    return _linear(pooled, next(weights)) + next(weights)


def _reshaped(x: Differentiable, shape: Sequence[int]) -> Differentiable:
    return Differentiable(x.value.reshape(shape), (x, lambda g: g.reshape(x.value.shape)))


def _swapped(x: Differentiable) -> Differentiable:
    return Differentiable(x.value.swapaxes(1, 2), (x, lambda g: g.swapaxes(1, 2)))


def _linear(x: Differentiable, matrix: Differentiable) -> Differentiable:
    *positions, width = x.value.shape
    return _reshaped(_reshaped(x, (-1, width)) @ matrix, (*positions, -1))


def _split_heads(x: Differentiable) -> Differentiable:
    return _swapped(_reshaped(x, (*x.value.shape[:2], HEADS, -1)))


def _join_heads(x: Differentiable) -> Differentiable:
    joined = _swapped(x)
    return _reshaped(joined, (*joined.value.shape[:2], -1))


def _softmax(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def _attention(query: Differentiable, key: Differentiable, value: Differentiable) -> Differentiable:
    """Return causal attention, for arrays of the shape (batch, head, position, feature)."""
    length, features = query.value.shape[2:]
    scores = query.value @ key.value.swapaxes(2, 3) / features**0.5
    shares = _softmax(np.where(np.tri(length, dtype=bool), scores, -np.inf))

    def by_scores(g: Array) -> Array:
        by_shares = g @ value.value.swapaxes(2, 3)
        return shares * (by_shares - (by_shares * shares).sum(-1, keepdims=True)) / features**0.5

    return Differentiable(
        shares @ value.value,
        (query, lambda g: by_scores(g) @ key.value),
        (key, lambda g: by_scores(g).swapaxes(2, 3) @ query.value),
        (value, lambda g: shares.swapaxes(2, 3) @ g),
    )


def _gelu(x: Differentiable) -> Differentiable:
    """Return the tanh approximation of GELU, as in GPT-2."""
    inner: Differentiable = (x + x * x * x * 0.044715) * (2 / np.pi) ** 0.5
    return x * (inner.tanh() + 1) * 0.5


def _standardized(x: Differentiable, axes: tuple[int, ...]) -> Differentiable:
    deviation = np.sqrt(x.value.var(axes, keepdims=True) + EPSILON)
    y = (x.value - x.value.mean(axes, keepdims=True)) / deviation

    def by_x(g: Array) -> Array:
        return (g - g.mean(axes, keepdims=True) - y * (g * y).mean(axes, keepdims=True)) / deviation

    return Differentiable(y, (x, by_x))


def _layer_norm(x: Differentiable, weights: Weights) -> Differentiable:
    return _standardized(x, axes=(-1,)) * next(weights) + next(weights)


def _convolution(x: Differentiable, kernel: Differentiable, stride: int) -> Differentiable:
    """Return a convolution, as a sum over kernel positions of a shifted image window times a matrix."""
    size = len(kernel.value)
    pixels = x.value.shape[1]
    margin = size // 2
    padded = np.pad(x.value, [(0, 0), (margin, margin), (margin, margin), (0, 0)], "constant")
    windows = {
        (i, j): np.s_[:, i : i + pixels : stride, j : j + pixels : stride]
        for i in range(size)
        for j in range(size)
    }

    def by_x(g: Array) -> Array:
        total = np.zeros_like(padded)
        for at, window in windows.items():
            total[window] += g @ kernel.value[at].T
        return total[:, margin : margin + pixels, margin : margin + pixels]

    def by_kernel(g: Array) -> Array:
        parts = [np.tensordot(padded[window], g, ((0, 1, 2), (0, 1, 2))) for window in windows.values()]
        return np.reshape(parts, kernel.value.shape)

    value = sum(padded[window] @ kernel.value[at] for at, window in windows.items())
    return Differentiable(value, (x, by_x), (kernel, by_kernel))
