"""The agent in JAX, written as pure functions of one state."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jax.tree_util import tree_map

from perfcore.workloads import adam
from perfcore.workloads.jax_adam import Trained, stepped, untrained
from perfcore.workloads.jax_versions import Tensor
from perfcore.workloads.lac.agent import Agent, Rates
from perfcore.workloads.lac.inputs import Weights
from perfcore.workloads.task import Array


class AgentState(NamedTuple):
    """The agent's state. `trained` holds the critic, the actor, and the parameters x and y.

    x and y are the logarithms of two Lagrange multipliers. `targets` holds the target networks,
    which are slowly updated copies of the critic and the actor.
    """

    updates: Tensor
    trained: list[Trained]
    targets: list[Any]


def first_state(critic: Any, actor: Any, multipliers: list[Array]) -> AgentState:
    trained = [untrained(each) for each in (critic, actor, *multipliers)]
    return AgentState(jnp.float32(0), trained, tree_map(jnp.array, [critic, actor]))


def learnt(state: AgentState, gradients: list[Any], rates: Tensor) -> AgentState:
    """Return the state after an Adam update of the critic, the actor and the two multipliers.

    The target critic and the target actor are also moved slightly towards the new weights.
    """
    updates = state.updates + 1
    critic, actor, x = rates * adam.correction(updates)
    trained = list(map(stepped, state.trained, gradients, (critic, actor, x, actor)))
    weights = [each.weights for each in trained[:2]]
    return AgentState(updates, trained, tree_map(lambda t, w: t + 0.005 * (w - t), state.targets, weights))


def policy(w: list[Tensor], s: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
    """Return the sampled action before tanh, and the log standard deviation of its distribution.

    `w` holds the actor's weights, `s` the states, and `e` standard normal noise.
    """
    h = jax.nn.relu(jax.nn.relu(s @ w[0] + w[1]) @ w[2] + w[3])
    g = jnp.clip(h @ w[6] + w[7], -20.0, 2.0)
    return h @ w[4] + w[5] + jnp.exp(g) * e, g


def action(w: list[Tensor], s: Tensor, e: Tensor) -> Tensor:
    return jnp.tanh(policy(w, s, e)[0])


def lyapunov(w: list[Tensor], s: Tensor, a: Tensor) -> Tensor:
    h = jax.nn.relu(jax.nn.relu(s @ w[0] + a @ w[1] + w[2]) @ w[3] + w[4])
    return (h * h).sum(1)


def entropy(z: Tensor, g: Tensor, e: Tensor) -> Tensor:
    log_slope = 2 * (math.log(2) - z - jax.nn.softplus(-2 * z))
    return (e * e / 2 + math.log(2 * math.pi) / 2 + g + log_slope).sum(1).mean()


def losses(weights: list[Any], targets: list[Any], batch: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the sum of the four losses, and an array of the four losses followed by λ and α.

    Each loss has a gradient only for its own weights, so one backward pass on the sum gives every gradient.
    """
    (critic, actor, x, y), (s, a, c, d, after, e1, e2, e3) = weights, batch
    lam, alpha = stop_gradient((jnp.minimum(jnp.exp(x), 1.0), jnp.exp(y)))
    value = lyapunov(critic, s, a)
    next_value = lyapunov(stop_gradient(critic), after, action(actor, after, e2))
    target_value = lyapunov(targets[0], after, action(targets[1], after, e3))
    delta = (next_value - stop_gradient(value) + 0.2 * c).mean()
    H = entropy(*policy(actor, s, e1), e1)
    critic_loss = ((value - c - 0.9 * (1 - d) * target_value) ** 2).mean()
    four = [critic_loss, lam * delta - alpha * H, -x * stop_gradient(delta), y * (stop_gradient(H) + 3)]
    return sum(four), jnp.stack([*four, lam, alpha])


def update(state: AgentState, batch: list[Tensor], rates: Tensor) -> tuple[AgentState, Tensor]:
    weights = [each.weights for each in state.trained]
    gradients, results = jax.grad(losses, has_aux=True)(weights, state.targets, list(map(jnp.asarray, batch)))
    return learnt(state, gradients, rates), results


class JaxEagerAgent(Agent):
    state: AgentState

    def __init__(self, weights: Weights) -> None:
        self.first = weights
        self._action: Any = action
        self._update: Any = update
        self.restore()

    def act(self, s: Array, e: Array) -> Array:
        actor = self.state.trained[1].weights
        return np.asarray(self._action(actor, s.astype(np.float32), e.astype(np.float32)))

    def update(self, batch: Any, rates: Rates) -> Array:
        self.state, results = self._update(self.state, batch, np.array(rates, np.float32))
        # Eager operations run asynchronously, and the target update is queued last, so wait for it.
        self.state.targets[-1][-1].block_until_ready()
        return np.asarray(results)

    def restore(self) -> None:
        self.state = first_state(self.first.critic, self.first.actor, self.first.multipliers)

    def networks(self) -> list[list[Array]]:
        critic, actor = (each.weights for each in self.state.trained[:2])
        return [list(map(np.array, net)) for net in (actor, critic, *reversed(self.state.targets))]


class JaxJitAgent(JaxEagerAgent):
    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        self._action, self._update = jax.jit(action), jax.jit(update, donate_argnums=0)
