"""The optimized TensorFlow version of the reinforcement learning agent.

It runs consecutive training updates in one XLA loop, and computes the gradients from explicit
formulas instead of by automatic differentiation.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from perfcore.workloads import adam
from perfcore.workloads.lac.agent import Rates
from perfcore.workloads.lac.inputs import Weights
from perfcore.workloads.lac.tuned import Actor, Critic, ExportingAgent, packed, unpacked
from perfcore.workloads.lac.tuned_gradients import ArrayOperations, gradients_and_results
from perfcore.workloads.task import Array
from perfcore.workloads.tf_versions import Tensor, function, variable

_OPERATIONS = ArrayOperations(
    exp=tf.exp,
    tanh=tf.tanh,
    relu=tf.nn.relu,
    softplus=tf.nn.softplus,
    clip=tf.clip_by_value,
    sum=tf.reduce_sum,
    mean=tf.reduce_mean,
    ones=tf.ones,
    stack=tf.stack,
    concatenate=tf.concat,
    transpose=tf.transpose,
    where_equal=lambda left, right, values: values * tf.cast(tf.equal(left, right), tf.float32),
    where_positive=lambda tested, values: tf.raw_ops.ReluGrad(gradients=values, features=tested),
)


def _grouped(values: list[Tensor]) -> list[Any]:
    """Group a flat list of tensors into `[critic weights, actor weights, *remaining tensors]`."""
    return [Critic(*values[:3]), Actor(*values[3:8]), *values[8:]]


def _update(state: Any, rows: Tensor, noise: Tensor, rates: Tensor) -> Any:
    count, weights, targets, M, N = state
    grouped, results = gradients_and_results(_OPERATIONS, _grouped(weights), _grouped(targets), rows, noise)
    gradients = tf.nest.flatten(grouped)
    M = [adam.BETA1 * old + (1 - adam.BETA1) * gradient for old, gradient in zip(M, gradients)]
    N = [adam.BETA2 * old + (1 - adam.BETA2) * gradient * gradient for old, gradient in zip(N, gradients)]
    critic, actor, x = tf.unstack(rates * adam.correction(count + 1))
    sizes = [*[critic] * 3, *[actor] * 5, x, actor]
    weights = [w - size * m / (tf.sqrt(n) + adam.EPSILON) for w, size, m, n in zip(weights, sizes, M, N)]
    targets = [target + 0.005 * (weight - target) for target, weight in zip(targets, weights)]
    return [count + 1, weights, targets, M, N], results


class TfTunedAgent(ExportingAgent):
    def __init__(self, weights: Weights) -> None:
        self.first_actor, critic = packed(weights)
        values = [*critic, *self.first_actor, *weights.multipliers]
        zeros = [np.zeros_like(value) for value in values]
        self.first = [np.float32(0), values, values[:8], zeros, zeros]
        self.state = tf.nest.map_structure(variable, self.first)
        # There is no input signature, because XLA must know the number of updates. The function is traced
        # once for each number.
        self.run = function(self._updates, None, jit=True, autograph=False)
        self.export(self.first_actor)

    def _updates(self, rows: Tensor, noises: Tensor, rates: Tensor) -> Any:
        def body(k: Tensor, state: Any, results: Tensor) -> Any:
            return [k + 1, *_update(state, rows[k], noises[k], rates)]

        start = [tf.constant(0), tf.nest.map_structure(tf.convert_to_tensor, self.state), tf.zeros(6)]
        _, state, results = tf.while_loop(lambda k, *rest: k < rows.shape[0], body, start)
        tf.nest.map_structure(lambda kept, value: kept.assign(value), self.state, state)
        return results, state[1][3:8]

    def update(self, batch: Any, rates: Rates) -> Array:
        results, actor = self.run(*map(tf.convert_to_tensor, (*batch, np.array(rates, np.float32))))
        self.export(Actor(*(weight.numpy() for weight in actor)))
        return results.numpy()

    def restore(self) -> None:
        tf.nest.map_structure(lambda kept, value: kept.assign(value), self.state, self.first)
        self.export(self.first_actor)

    def networks(self) -> list[list[Array]]:
        weights, targets = ([each.numpy() for each in group] for group in self.state[1:3])
        return [
            net for group in (weights, targets) for net in unpacked(Actor(*group[3:8]), Critic(*group[:3]))
        ]
