"""The L2HMC sampler in JAX."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

import jax
import jax.numpy as jnp
import numpy as np

from perfcore.workloads import adam
from perfcore.workloads.jax_adam import Trained, stepped, untrained
from perfcore.workloads.jax_versions import Tensor
from perfcore.workloads.l2hmc import stacked
from perfcore.workloads.l2hmc.dynamics import Constants, Dynamics, Operations
from perfcore.workloads.l2hmc.inputs import PRECISION, Draws
from perfcore.workloads.l2hmc.task import L2hmcSampler, flattened
from perfcore.workloads.task import Array

OPERATIONS = Operations(
    exp=jnp.exp,
    tanh=jnp.tanh,
    relu=jax.nn.relu,
    sum=jnp.sum,
    mean=jnp.mean,
    concatenate=jnp.concatenate,
    transpose=jnp.transpose,
    row=lambda table, i: table[i],
    thirds=lambda rows: jnp.split(rows, 3),
    indicator=lambda condition: condition.astype(jnp.float32),
    acceptance=lambda delta: jnp.where(jnp.isfinite(delta), jnp.exp(jnp.minimum(delta, 0.0)), 0.0),
    gradient=lambda of, x: jax.grad(lambda point: of(point).sum())(x),
)


class JaxEagerSampler(L2hmcSampler):
    trained: Trained

    def __init__(self, draws: Draws) -> None:
        self.first = draws.parameters
        self.constants = Constants(*map(jnp.float32, (draws.masks, draws.times, PRECISION)))
        self.run: Any = self._train
        self.restore()

    def _loss(self, parameters: Any, *inputs: Tensor) -> Sequence[Tensor]:
        return Dynamics(OPERATIONS, self.constants, parameters).loss(*inputs)

    def _train(self, trained: Trained, step_size: Tensor, *inputs: Tensor) -> Any:
        def loss(parameters: Any) -> Any:
            results = self._loss(parameters, *map(jnp.asarray, inputs))
            return results[0], results

        gradients, results = jax.grad(loss, has_aux=True)(trained.weights)
        return stepped(trained, gradients, step_size), results

    def step(self, x: Array, normals: Array, uniforms: Array, rate: float) -> Sequence[Array]:
        self.steps += 1
        step_size = np.float32(rate * adam.correction(self.steps))
        self.trained, results = self.run(self.trained, step_size, x, normals, uniforms)
        # Eager operations run asynchronously, and Adam's are queued after the results, so wait for Adam.
        jax.block_until_ready(self.trained.weights[-1])
        return [np.asarray(result) for result in results]

    def restore(self) -> None:
        self.steps = 0
        self.trained = untrained(self._values())

    def _values(self) -> list[Array]:
        return self.first

    def first_moments(self) -> Sequence[Array]:
        return [np.array(moment) for moment in self.trained.M]


class JaxJitSampler(JaxEagerSampler):
    def __init__(self, draws: Draws) -> None:
        super().__init__(draws)
        self.run = jax.jit(self._train, donate_argnums=0)


class JaxTunedSampler(JaxJitSampler):
    """A sampler that uses the optimized loss in `stacked.py`, with all parameters in one vector.

    The loop over leapfrog integration steps is not unrolled, so XLA compiles its body only once.
    """

    def _values(self) -> list[Array]:
        return [flattened(self.first)]

    def _loss(self, parameters: Any, *inputs: Tensor) -> Sequence[Tensor]:
        parts = jnp.split(parameters[0], np.cumsum([value.size for value in self.first])[:-1])
        unpacked = [part.reshape(value.shape) for part, value in zip(parts, self.first)]
        return stacked.loss(OPERATIONS, self._loop, self.constants, unpacked, inputs)

    def _loop(self, body: Callable[..., Any], state: Any) -> Any:
        return jax.lax.fori_loop(0, len(self.constants.masks), lambda i, state: body(i, *state), state)
