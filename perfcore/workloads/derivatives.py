"""Reverse-mode automatic differentiation in float64, for the oracles (the reference implementations).

An oracle may import only NumPy, and finite differences would take minutes.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np

from perfcore.workloads.task import Array

_serials = itertools.count()


class Differentiable:
    """A node of a computation graph: a value, and the operands from which it was computed.

    Each operand comes with a function that maps the gradient with respect to this node to the gradient with
    respect to the operand.
    """

    # This makes NumPy leave `array * node` to this class's __rmul__.
    __array_ufunc__ = None

    def __init__(self, value: Any, *operands: tuple[Any, Callable[[Array], Array]]) -> None:
        self.value = np.asarray(value, np.float64)
        self.operands = [(operand, pull) for operand, pull in operands if isinstance(operand, Differentiable)]
        self.serial = next(_serials)

    def __add__(self, other: Any) -> Differentiable:
        return Differentiable(self.value + value_of(other), (self, lambda g: g), (other, lambda g: g))

    def __mul__(self, other: Any) -> Differentiable:
        factor = value_of(other)
        return Differentiable(
            self.value * factor, (self, lambda g: g * factor), (other, lambda g: g * self.value)
        )

    def __sub__(self, other: Any) -> Differentiable:
        return Differentiable(self.value - value_of(other), (self, lambda g: g), (other, lambda g: -g))

    def __matmul__(self, other: Any) -> Differentiable:
        right = value_of(other)
        return Differentiable(
            self.value @ right, (self, lambda g: g @ right.T), (other, lambda g: self.value.T @ g)
        )

    __radd__ = __add__
    __rmul__ = __mul__

    def exp(self) -> Differentiable:
        value = np.exp(self.value)
        return Differentiable(value, (self, lambda g: g * value))

    def tanh(self) -> Differentiable:
        value = np.tanh(self.value)
        return Differentiable(value, (self, lambda g: g * (1 - value**2)))

    def reciprocal(self) -> Differentiable:
        return Differentiable(1 / self.value, (self, lambda g: -g / self.value**2))

    def where(self, keep: Array) -> Differentiable:
        """Return this value where `keep` is true, and zero elsewhere."""
        return Differentiable(np.where(keep, self.value, 0), (self, lambda g: np.where(keep, g, 0)))

    def relu(self) -> Differentiable:
        return self.where(self.value > 0)

    def sum(self, axis: int) -> Differentiable:
        return Differentiable(
            self.value.sum(axis, keepdims=True), (self, lambda g: g + np.zeros_like(self.value))
        )


def value_of(operand: Any) -> Array:
    return operand.value if isinstance(operand, Differentiable) else operand


def gradients(result: Differentiable, sources: Sequence[Differentiable]) -> list[Array]:
    """Return the gradient of the sum of `result` with respect to each source."""
    reached, waiting = {result}, [result]
    while waiting:
        fresh = {operand for operand, _ in waiting.pop().operands} - reached
        reached |= fresh
        waiting += fresh
    totals = {result: np.ones_like(result.value)}
    # A node is created after its operands. In reverse order of creation, each node's gradient is therefore
    # complete before it is passed on.
    for node in sorted(reached, key=lambda node: -node.serial):
        for operand, pull in node.operands:
            totals[operand] = totals.get(operand, 0) + _unbroadcast(pull(totals[node]), operand.value.shape)
    return [totals[source] for source in sources]


def _unbroadcast(gradient: Array, shape: tuple[int, ...]) -> Array:
    if gradient.shape == shape:
        return gradient
    padded = (1,) * (gradient.ndim - len(shape)) + shape
    return gradient.sum(tuple(axis for axis, length in enumerate(padded) if length == 1)).reshape(shape)
