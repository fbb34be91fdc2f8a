"""The Adam optimizer in JAX, as a pure function of its state."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.tree_util import tree_map

from perfcore.workloads.adam import BETA1, BETA2, EPSILON


class Trained(NamedTuple):
    """A pytree of weights, with Adam's first moments M and second moments N."""

    weights: Any
    M: Any
    N: Any


def untrained(weights: Any) -> Trained:
    """Return Adam's initial state. Each array has its own buffer, so that a jitted step can donate it."""
    return Trained(*(tree_map(make, weights) for make in (jnp.array, jnp.zeros_like, jnp.zeros_like)))


def stepped(old: Trained, gradients: Any, step_size: Any) -> Trained:
    """Return the state after one Adam update. `step_size` must already include the bias correction."""
    M = tree_map(lambda m, g: BETA1 * m + (1 - BETA1) * g, old.M, gradients)
    N = tree_map(lambda n, g: BETA2 * n + (1 - BETA2) * g * g, old.N, gradients)
    weights = tree_map(lambda w, m, n: w - step_size * m / (jnp.sqrt(n) + EPSILON), old.weights, M, N)
    return Trained(weights, M, N)
