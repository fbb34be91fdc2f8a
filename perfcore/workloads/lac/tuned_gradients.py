"""Hand-derived gradients for one training update of the agent, for frameworks that use XLA."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

from perfcore.workloads.lac.agent import AFTER, A, C, D, S
from perfcore.workloads.lac.inputs import BATCH
from perfcore.workloads.lac.tuned import Actor, Critic

Tensor = Any


class ArrayOperations(NamedTuple):
    """The tensor operations whose names or signatures differ between frameworks."""

    exp: Callable[[Tensor], Tensor]
    tanh: Callable[[Tensor], Tensor]
    relu: Callable[[Tensor], Tensor]
    softplus: Callable[[Tensor], Tensor]
    clip: Callable[[Tensor, float, float], Tensor]
    sum: Callable[[Tensor, int], Tensor]
    mean: Callable[[Tensor], Tensor]
    ones: Callable[[tuple[int, int]], Tensor]
    stack: Callable[[Sequence[Tensor]], Tensor]
    concatenate: Callable[[Sequence[Tensor], int], Tensor]
    transpose: Callable[[Tensor], Tensor]
    # These two return their last argument where the condition holds, and 0 elsewhere.
    where_equal: Callable[[Tensor, Tensor, Tensor], Tensor]
    where_positive: Callable[[Tensor, Tensor], Tensor]


def _actor(op: ArrayOperations, net: Actor, s: Tensor, e: Tensor) -> Any:
    h1 = op.relu(s @ net.W1)
    h2 = op.relu(h1 @ net.W2 + net.b2)
    heads = h2 @ net.W3 + net.b3
    raw = heads[:, 3:]
    g = op.clip(raw, -20.0, 2.0)
    spread = op.exp(g) * e
    return heads[:, :3] + spread, (h1, h2, raw, g, spread)


def _critic(op: ArrayOperations, net: Critic, inputs: Tensor) -> Any:
    h1 = op.relu(inputs @ net.V1)
    h2 = op.relu(h1 @ net.V2 + net.c2)
    return op.sum(h2 * h2, 1), h1, h2


def gradients_and_results(
    op: ArrayOperations, weights: Sequence[Any], targets: Sequence[Any], rows: Tensor, noise: Tensor
) -> tuple[list[Any], Tensor]:
    """Return one update's gradients, and a tensor of its four losses and Lagrange multipliers λ and α.

    `weights` and the gradients are both ordered as critic, actor, log λ, log α. `targets` holds the
    weights of the target networks: the critic's, then the actor's.
    """
    (critic, actor, x, y), T, join = weights, op.transpose, op.concatenate
    lam, alpha = op.clip(op.exp(x), 0.0, 1.0), op.exp(y)
    ones, c = op.ones((BATCH, 1)), rows[:, C]
    now, after = join([rows[:, S], ones], 1), join([rows[:, AFTER], ones], 1)

    def back(gradient: Tensor, layer: Tensor, activation: Tensor) -> Tensor:
        """Backpropagate a gradient through a layer's weights and the ReLU before the layer."""
        return op.where_positive(activation, gradient @ T(layer))

    target_action = op.tanh(_actor(op, targets[1], after, noise[2])[0])
    target_value = _critic(op, targets[0], join([after, target_action], 1))[0]

    taken = join([now, rows[:, A]], 1)
    value, k1, k2 = _critic(op, critic, taken)
    miss = value - c - 0.9 * (1 - rows[:, D]) * target_value
    d2 = k2 * (4 / BATCH * miss)[:, None]
    by_critic = Critic(T(taken) @ back(d2, critic.V2, k1), T(k1) @ d2, op.sum(d2, 0))

    # One forward pass of the actor covers both the state s and the next state s′.
    both = join([now, after], 0)
    z, (h1, h2, raw, g, spread) = _actor(op, actor, both, join([noise[0], noise[1]], 0))
    actions = op.tanh(z)
    action_now, action_after = actions[:BATCH], actions[BATCH:]
    next_value, k1, k2 = _critic(op, critic, join([after, action_after], 1))
    by_action = back(k2, critic.V2, k1) @ T(critic.V1[9:]) * (2 / BATCH * lam)
    dz = join([2 / BATCH * alpha * action_now, by_action * (1 - action_after**2)], 0)
    by_scale = dz * spread - join([ones, 0 * ones], 0) * (alpha / BATCH)
    d3 = join([dz, op.where_equal(raw, g, by_scale)], 1)
    d2 = back(d3, actor.W3, h2)
    by_actor = Actor(T(both) @ back(d2, actor.W2, h1), T(h1) @ d2, op.sum(d2, 0), T(h2) @ d3, op.sum(d3, 0))

    delta = op.mean(next_value - value + 0.2 * c)
    log_slope = 2 * (math.log(2) - z[:BATCH] - op.softplus(-2 * z[:BATCH]))
    H = 3 * op.mean(noise[0] ** 2 / 2 + math.log(2 * math.pi) / 2 + g[:BATCH] + log_slope)
    results = [op.mean(miss * miss), lam * delta - alpha * H, -x * delta, y * (H + 3), lam, alpha]
    return [by_critic, by_actor, -delta, H + 3], op.stack(results)
