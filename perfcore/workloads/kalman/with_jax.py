"""The Kalman filter in JAX."""

from __future__ import annotations

import math
from typing import Any, Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import expm

from perfcore.workloads.jax_versions import Tensor
from perfcore.workloads.kalman import series
from perfcore.workloads.kalman.task import Inputs
from perfcore.workloads.task import Step

Likelihood = Callable[[Tensor, Tensor], Tensor]


def model(parameters: Tensor, exponential: Callable[[Tensor], Tensor] = expm) -> Any:
    r, s, length = parameters
    rate, kappa = math.sqrt(5) / length, 5 * s / (3 * length**2)
    F = jnp.array([[0, 1, 0], [0, 0, 1], [-(rate**3), -3 * rate**2, -3 * rate]])
    prior = jnp.array([[s, 0, -kappa], [0, kappa, 0], [-kappa, 0, 25 * s / length**4]])
    return r, exponential(F), prior, jnp.eye(1, 3)


def absorb(system: Any, state: Any, observed: Tensor) -> Any:
    (r, A, prior, H), (m, P, L) = system, state
    m = A @ m
    P = A @ (P - prior) @ A.T + prior
    S = r + H @ P @ H.T
    v = observed - H @ m
    L = L - (v * v / S + jnp.log(2 * math.pi * S)) / 2
    K = P @ H.T / S
    return m + K @ v, P - K @ S @ K.T, L


def _first_state(system: Any) -> Any:
    return jnp.zeros((3, 1)), system[2], jnp.zeros((1, 1))


def python_loop(y: Tensor, parameters: Tensor) -> Tensor:
    system = model(parameters)
    state = _first_state(system)
    for observed in y:
        state = absorb(system, state, observed)
    return state[2][0, 0]


def compiled_loop(y: Tensor, parameters: Tensor) -> Tensor:
    system = model(parameters)
    state, _ = jax.lax.scan(lambda state, each: (absorb(system, state, each), None), _first_state(system), y)
    return state[2][0, 0]


def _product(left: Tensor, right: Tensor) -> Tensor:
    """Return a matrix product written as a sum of scaled rows.

    XLA fuses this form with the surrounding operations, whereas `@` would be a separate kernel call.
    """
    return sum(left[:, k : k + 1] * right[k : k + 1] for k in range(3))


def fused_loop(y: Tensor, parameters: Tensor) -> Tensor:
    """Return the log likelihood from a loop whose body XLA can fuse.

    Products with the observation matrix H are replaced by indexing, and all the logarithms are taken together
    after the loop.
    """
    r, A, prior, _ = model(parameters, lambda F: series.exponential(F, jnp.eye(3)))
    A_T, Q = A.T, prior - A @ prior @ A.T

    def body(state: Any, observed: Tensor) -> Any:
        m, P = _product(A, state[0]), _product(_product(A, state[1]), A_T) + Q
        S, v = r + P[0, 0], observed - m[0, 0]
        K = P[:, :1] / S
        return (m + K * v, P - K * P[:1]), (S, v)

    _, (S, v) = jax.lax.scan(body, (jnp.zeros((3, 1)), prior), y)
    return -(v * v / S + jnp.log(2 * math.pi * S)).sum() / 2


def _step(likelihood: Likelihood, inputs: Inputs, jit: bool = True) -> Step:
    def with_gradient(y: Tensor, parameters: Tensor) -> Tensor:
        L, gradient = jax.value_and_grad(likelihood, argnums=1)(y, parameters)
        return jnp.append(L, gradient)

    operation = with_gradient if inputs.with_gradient else likelihood
    run = jax.jit(operation) if jit else operation
    y, parameters = jnp.asarray(inputs.y), jnp.asarray(inputs.parameters)
    return lambda: np.asarray(run(y, parameters))


def eager(inputs: Inputs) -> Step:
    return _step(python_loop, inputs, jit=False)


def jit(inputs: Inputs) -> Step:
    return _step(compiled_loop, inputs)


def tuned(inputs: Inputs) -> Step:
    return _step(fused_loop, inputs)
