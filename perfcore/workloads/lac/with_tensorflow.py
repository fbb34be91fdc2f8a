"""The agent in TensorFlow: its networks and losses, and the modes that run them eagerly or traced."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from perfcore.workloads import adam
from perfcore.workloads.lac.agent import Agent, Rates
from perfcore.workloads.lac.inputs import BATCH, Weights
from perfcore.workloads.task import Array
from perfcore.workloads.tf_adam import TrainedVariables
from perfcore.workloads.tf_versions import Tensor, function, variable


def policy(weights: Sequence[Tensor], s: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
    """Run the policy network on states `s`, and sample its Gaussian output with the noise `e`.

    Return the sample z and the log g of the Gaussian's standard deviation. The action is tanh(z).
    """
    W1, b1, W2, b2, W3, b3, W4, b4 = weights
    h = tf.nn.relu(tf.nn.relu(s @ W1 + b1) @ W2 + b2)
    g = tf.clip_by_value(h @ W4 + b4, -20.0, 2.0)
    return h @ W3 + b3 + tf.exp(g) * e, g


def action(weights: Sequence[Tensor], s: Tensor, e: Tensor) -> Tensor:
    return tf.tanh(policy(weights, s, e)[0])


def log_density(z: Tensor, g: Tensor, e: Tensor) -> Tensor:
    log_slope = 2 * (math.log(2) - z - tf.nn.softplus(-2 * z))
    return tf.reduce_sum(-e * e / 2 - math.log(2 * math.pi) / 2 - g - log_slope, 1)


def lyapunov(weights: Sequence[Tensor], s: Tensor, a: Tensor) -> Tensor:
    Vs, Va, c1, V2, c2 = weights
    return tf.reduce_sum(tf.square(tf.nn.relu(tf.nn.relu(s @ Vs + a @ Va + c1) @ V2 + c2)), 1)


class Forward(NamedTuple):
    """The outputs of a forward pass. `total` is the sum of the four losses.

    Each loss has a gradient only for its own parameters, so one backward pass gives every gradient.
    """

    total: Tensor
    results: list[Tensor]
    diagnostics: list[Tensor]


class Model:
    """The agent's variables and their update, for both eager execution and graphs."""

    def __init__(self, weights: Weights) -> None:
        self.critic, self.actor = TrainedVariables(weights.critic), TrainedVariables(weights.actor)
        self.x, self.y = (TrainedVariables([value]) for value in weights.multipliers)
        self.target_critic, self.target_actor = (
            list(map(variable, net)) for net in (weights.critic, weights.actor)
        )
        self.updates = variable(np.float32(0))
        self.groups = [self.critic, self.actor, self.x, self.y]
        self.variables = [each for group in self.groups for each in group.variables]

    def forward(self, batch: Sequence[Tensor]) -> Forward:
        s, a, c, d, after, e1, e2, e3 = batch
        fixed = tf.stop_gradient
        actor, critic, (x,), (y,) = (group.variables for group in (self.actor, self.critic, self.x, self.y))
        lam, alpha = fixed(tf.minimum(tf.exp(x), 1.0)), fixed(tf.exp(y))
        value = lyapunov(critic, s, a)
        next_value = lyapunov([fixed(weight) for weight in critic], after, action(actor, after, e2))
        target_value = lyapunov(self.target_critic, after, action(self.target_actor, after, e3))
        target = fixed(c + 0.9 * (1 - d) * target_value)
        delta = tf.reduce_mean(next_value - fixed(value) + 0.2 * c)
        H = -tf.reduce_mean(log_density(*policy(actor, s, e1), e1))
        critic_loss = tf.reduce_mean(tf.square(value - target))
        losses = [critic_loss, lam * delta - alpha * H, -x * fixed(delta), y * (fixed(H) + 3)]
        return Forward(tf.add_n(losses), [*losses, lam, alpha], [delta, H, x, c, value, next_value, target])

    def learn(self, gradients: Sequence[Tensor], rates: Sequence[Any]) -> list[Any]:
        """Apply an Adam update to the critic, the actor and the two multipliers x and y.

        Then move the target critic and the target actor slightly towards the new weights. Return the
        TensorFlow operations that do all this, for a session to run.
        """
        correction = adam.correction(self.updates.assign_add(1.0))
        remaining, steps = iter(gradients), []
        targets = [self.target_critic, self.target_actor, [], []]
        for group, target, rate in zip(self.groups, targets, [rates[0], rates[1], rates[2], rates[1]]):
            applied = group.apply([next(remaining) for _ in group.variables], rate * correction)
            with tf.control_dependencies(applied):
                moved = [
                    old.assign_add(0.005 * (new.read_value() - old.read_value()), read_value=False)
                    for old, new in zip(target, group.variables)
                ]
            steps.append(moved or applied)
        return steps

    def restore(self) -> list[Any]:
        targets = zip([*self.target_critic, *self.target_actor], [*self.critic.initial, *self.actor.initial])
        groups = [each for group in self.groups for each in group.restore()]
        return [*groups, self.updates.assign(0.0), *(target.assign(value) for target, value in targets)]

    def networks(self) -> list[list[Any]]:
        return [self.actor.variables, self.critic.variables, self.target_actor, self.target_critic]


_ROW = [np.zeros((1, width), np.float32) for width in (8, 3)]
_BATCH = [np.zeros((BATCH, *shape), np.float32) for shape in [(8,), (3,), (), (), (8,), (3,), (3,), (3,)]]


class TfEagerAgent(Agent):
    def __init__(self, weights: Weights) -> None:
        self.model = Model(weights)
        self.run_act: Any = self._act
        self.run_update: Any = self._update

    def _act(self, s: Tensor, e: Tensor) -> Tensor:
        return action(self.model.actor.variables, s, e)

    def _update(self, rates: Any, *batch: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            forward = self.model.forward(batch)
        results = tf.stack(forward.results)
        self.model.learn(tape.gradient(forward.total, self.model.variables), rates)
        return results

    def act(self, s: Array, e: Array) -> Array:
        return self.run_act(*(tf.convert_to_tensor(row[None].astype(np.float32)) for row in (s, e))).numpy()[
            0
        ]

    def update(self, batch: Any, rates: Rates) -> Array:
        return self.run_update(self._rates(rates), *map(tf.convert_to_tensor, batch)).numpy()

    def _rates(self, rates: Rates) -> Any:
        return tf.convert_to_tensor(np.array(rates, np.float32))

    def restore(self) -> None:
        self.model.restore()

    def networks(self) -> list[list[Array]]:
        return [[weight.numpy() for weight in network] for network in self.model.networks()]


class TfTracedAgent(TfEagerAgent):
    jit = False

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        self.run_act = function(self._act, _ROW, jit=self.jit, autograph=False)
        self.run_update = function(
            self._update, [np.zeros(3, np.float32), *_BATCH], jit=self.jit, autograph=False
        )


class TfXlaAgent(TfTracedAgent):
    jit = True


class TfRetracedAgent(TfTracedAgent):
    """An agent that passes learning rates as Python numbers, so each new value retraces the update."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        self._forget_traces()

    def _rates(self, rates: Rates) -> Any:
        return rates

    def restore(self) -> None:
        super().restore()
        # A real run sees each rate for the first time, so a repeated run must not reuse earlier traces.
        self._forget_traces()

    def _forget_traces(self) -> None:
        self.run_update = function(lambda *arguments: self._update(*arguments), None, autograph=False)
