"""The tuned agent in TensorFlow: all of a cycle's updates in one XLA loop, with gradients written out."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf

from perfcore.workloads import adam
from perfcore.workloads.lac.agent import AFTER, A, C, D, Rates, S
from perfcore.workloads.lac.inputs import BATCH, Weights
from perfcore.workloads.lac.tuned import Actor, Critic, ExportingAgent, packed, unpacked
from perfcore.workloads.task import Array
from perfcore.workloads.tf_versions import Tensor, function, variable


def _actor(net: Actor, s: Tensor, e: Tensor) -> Any:
    h1 = tf.nn.relu(s @ net.W1)
    h2 = tf.nn.relu(h1 @ net.W2 + net.b2)
    mean, raw = tf.split(h2 @ net.W3 + net.b3, 2, 1)
    g = tf.clip_by_value(raw, -20.0, 2.0)
    spread = tf.exp(g) * e
    return mean + spread, (h1, h2, raw, g, spread)


def _critic(net: Critic, inputs: Tensor) -> Any:
    h1 = tf.nn.relu(inputs @ net.V1)
    h2 = tf.nn.relu(h1 @ net.V2 + net.c2)
    return tf.reduce_sum(h2 * h2, 1), h1, h2


def _back(gradient: Tensor, weights: Tensor, activation: Tensor) -> Tensor:
    """Through a layer's weights, and the rectifier before them."""
    return tf.raw_ops.ReluGrad(gradients=tf.matmul(gradient, weights, transpose_b=True), features=activation)


def _outer(inputs: Tensor, gradient: Tensor) -> Tensor:
    return tf.matmul(inputs, gradient, transpose_a=True)


def _total(gradient: Tensor) -> Tensor:
    return tf.reduce_sum(gradient, 0)


def gradients_and_results(weights: list[Tensor], targets: list[Tensor], rows: Tensor, noise: Tensor) -> Any:
    """`weights` are the critic's, the actor's, x and y."""
    critic, actor, (x, y) = Critic(*weights[:3]), Actor(*weights[3:8]), weights[8:]
    lam, alpha = tf.minimum(tf.exp(x), 1.0), tf.exp(y)
    ones, c = tf.ones((BATCH, 1)), rows[:, C]
    now, after = tf.concat([rows[:, S], ones], 1), tf.concat([rows[:, AFTER], ones], 1)

    target_action = tf.tanh(_actor(Actor(*targets[3:]), after, noise[2])[0])
    target_value = _critic(Critic(*targets[:3]), tf.concat([after, target_action], 1))[0]

    taken = tf.concat([now, rows[:, A]], 1)
    value, k1, k2 = _critic(critic, taken)
    miss = value - c - 0.9 * (1 - rows[:, D]) * target_value
    d2 = k2 * (4 / BATCH * miss)[:, None]
    critic_gradients = [_outer(taken, _back(d2, critic.V2, k1)), _outer(k1, d2), _total(d2)]

    # One pass of the actor serves both s and s′.
    both = tf.concat([now, after], 0)
    z, (h1, h2, raw, g, spread) = _actor(actor, both, tf.reshape(noise[:2], (2 * BATCH, 3)))
    action_now, action_after = tf.split(tf.tanh(z), 2)
    next_value, k1, k2 = _critic(critic, tf.concat([after, action_after], 1))
    by_action = tf.matmul(_back(k2, critic.V2, k1), critic.V1[9:], transpose_b=True) * (2 / BATCH * lam)
    dz = tf.concat([2 / BATCH * alpha * action_now, by_action * (1 - action_after**2)], 0)
    by_scale = dz * spread - tf.concat([ones, 0 * ones], 0) * (alpha / BATCH)
    d3 = tf.concat([dz, by_scale * tf.cast(tf.equal(raw, g), tf.float32)], 1)
    d2 = _back(d3, actor.W3, h2)
    actor_gradients = [
        _outer(both, _back(d2, actor.W2, h1)),
        _outer(h1, d2),
        _total(d2),
        _outer(h2, d3),
        _total(d3),
    ]

    delta = tf.reduce_mean(next_value - value + 0.2 * c)
    log_slope = 2 * (math.log(2) - z[:BATCH] - tf.nn.softplus(-2 * z[:BATCH]))
    H = 3 * tf.reduce_mean(noise[0] ** 2 / 2 + math.log(2 * math.pi) / 2 + g[:BATCH] + log_slope)
    results = [tf.reduce_mean(miss * miss), lam * delta - alpha * H, -x * delta, y * (H + 3), lam, alpha]
    return [*critic_gradients, *actor_gradients, -delta, H + 3], tf.stack(results)


def _update(state: Any, rows: Tensor, noise: Tensor, rates: Tensor) -> Any:
    count, weights, targets, M, N = state
    gradients, results = gradients_and_results(weights, targets, rows, noise)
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
        # No signature: it is traced once for each number of updates, which XLA needs to know.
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
