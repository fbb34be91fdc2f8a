"""Adam in JAX, as a function of its state."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.tree_util import tree_map

from perfcore.workloads.adam import BETA1, BETA2, EPSILON


class Trained(NamedTuple):
    """Any tree of weights, and their two moments."""

    weights: Any
    M: Any
    N: Any


def untrained(weights: Any) -> Trained:
    """Each array is one of its own, so that a step may donate them."""
    return Trained(*(tree_map(make, weights) for make in (jnp.array, jnp.zeros_like, jnp.zeros_like)))


def stepped(old: Trained, gradients: Any, step_size: Any) -> Trained:
    """`step_size` holds the correction already."""
    M = tree_map(lambda m, g: BETA1 * m + (1 - BETA1) * g, old.M, gradients)
    N = tree_map(lambda n, g: BETA2 * n + (1 - BETA2) * g * g, old.N, gradients)
    weights = tree_map(lambda w, m, n: w - step_size * m / (jnp.sqrt(n) + EPSILON), old.weights, M, N)
    return Trained(weights, M, N)
