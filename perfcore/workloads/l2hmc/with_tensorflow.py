"""The L2HMC sampler in TensorFlow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from perfcore.workloads import adam
from perfcore.workloads.l2hmc import stacked
from perfcore.workloads.l2hmc.dynamics import Constants, Dynamics, Operations
from perfcore.workloads.l2hmc.inputs import PRECISION, Draws
from perfcore.workloads.l2hmc.task import L2hmcSampler, flattened
from perfcore.workloads.task import Array
from perfcore.workloads.tf_adam import TrainedVariables
from perfcore.workloads.tf_versions import Tensor, function, session, v1


def _gradient(of: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    with tf.GradientTape() as tape:
        tape.watch(x)
        value = of(x)
    return tape.gradient(value, x)


def _acceptance(delta: Tensor) -> Tensor:
    return tf.where(tf.math.is_finite(delta), tf.exp(tf.minimum(delta, 0.0)), tf.zeros_like(delta))


OPERATIONS = Operations(
    exp=tf.exp,
    tanh=tf.tanh,
    relu=tf.nn.relu,
    sum=tf.reduce_sum,
    mean=tf.reduce_mean,
    concatenate=tf.concat,
    transpose=tf.transpose,
    # Older XLA cannot compile the gradient of a slice with a variable start.
    row=lambda table, i: tf.stop_gradient(table[i]),
    thirds=lambda rows: tf.split(rows, 3),
    indicator=lambda condition: tf.cast(condition, tf.float32),
    acceptance=_acceptance,
    gradient=_gradient,
)


class TfEagerSampler(L2hmcSampler):
    def __init__(self, draws: Draws) -> None:
        self.trained = TrainedVariables(self._values(draws))
        self.constants = Constants(
            *(tf.constant(each, tf.float32) for each in (draws.masks, draws.times, PRECISION))
        )
        self.steps = 0
        chains = len(draws.x)
        self.like = [np.zeros(shape, np.float32) for shape in [(chains, 2), (5, chains, 2), (3, chains), ()]]
        self.run: Any = self._train

    def _values(self, draws: Draws) -> list[Array]:
        return draws.parameters

    def _loss(self, *inputs: Tensor) -> Sequence[Tensor]:
        return Dynamics(OPERATIONS, self.constants, self.trained.variables).loss(*inputs)

    def _train(self, x: Tensor, normals: Tensor, uniforms: Tensor, alpha: Tensor) -> list[Tensor]:
        with tf.GradientTape() as tape:
            results = self._loss(x, normals, uniforms)
        applied = self.trained.apply(tape.gradient(results[0], self.trained.variables), alpha)
        with tf.control_dependencies(applied):
            return [tf.identity(result) for result in results]

    def _alpha(self, rate: float) -> Array:
        self.steps += 1
        return np.float32(rate * adam.correction(self.steps))

    def step(self, x: Array, normals: Array, uniforms: Array, rate: float) -> Sequence[Array]:
        inputs = map(tf.convert_to_tensor, (x, normals, uniforms, self._alpha(rate)))
        return [result.numpy() for result in self.run(*inputs)]

    def restore(self) -> None:
        self.steps = 0
        self.trained.restore()

    def first_moments(self) -> Sequence[Array]:
        return [moment.numpy() for moment in self.trained.M]


class TfTracedSampler(TfEagerSampler):
    jit = False

    def __init__(self, draws: Draws) -> None:
        super().__init__(draws)
        self.run = function(self._train, self.like, jit=self.jit, autograph=False)


class TfXlaSampler(TfTracedSampler):
    jit = True


class TfTunedSampler(TfXlaSampler):
    """A sampler that uses the optimized loss in `stacked.py`, with all parameters in one vector.

    The loop over leapfrog integration steps is not unrolled, so XLA compiles its body only once.
    """

    def _values(self, draws: Draws) -> list[Array]:
        self.shapes = [value.shape for value in draws.parameters]
        return [flattened(draws.parameters)]

    def _loss(self, *inputs: Tensor) -> Sequence[Tensor]:
        parts = tf.split(self.trained.variables[0], [int(np.prod(shape)) for shape in self.shapes])
        parameters = [tf.reshape(part, shape) for part, shape in zip(parts, self.shapes)]
        return stacked.loss(OPERATIONS, self._loop, self.constants, parameters, inputs)

    def _loop(self, body: Callable[..., Any], state: Any) -> Any:
        count = int(self.constants.masks.shape[0])
        return tf.while_loop(
            lambda i, *state: i < count,
            lambda i, *state: (i + 1, *body(i, *state)),
            (tf.constant(0), *state),
            maximum_iterations=count,
        )[1:]


class TfSessionSampler(TfEagerSampler):
    def __init__(self, draws: Draws) -> None:
        self.graph = tf.Graph()
        with self.graph.as_default():
            super().__init__(draws)
            self.placeholders = [v1.placeholder(tf.float32, value.shape) for value in self.like]
            self.fetches = self._train(*self.placeholders)
            self.restoring = tf.group(self.trained.restore())
        self.session = session(self.graph)
        self.restore()

    def step(self, x: Array, normals: Array, uniforms: Array, rate: float) -> Sequence[Array]:
        with self.graph.as_default():
            feeds = dict(zip(self.placeholders, (x, normals, uniforms, self._alpha(rate))))
            return list(self.session.run(self.fetches, feeds))

    def restore(self) -> None:
        self.steps = 0
        self.session.run(self.restoring)

    def first_moments(self) -> Sequence[Array]:
        return list(self.session.run(self.trained.M))
