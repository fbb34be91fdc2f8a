"""The hand-optimized JAX agent, which runs a series of training updates in one `lax.scan`."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import tree_map

from perfcore.workloads.jax_versions import Tensor
from perfcore.workloads.lac.agent import Rates
from perfcore.workloads.lac.inputs import Weights
from perfcore.workloads.lac.tuned import ExportingAgent, packed, unpacked
from perfcore.workloads.lac.tuned_gradients import ArrayOperations, gradients_and_results
from perfcore.workloads.lac.with_jax import AgentState, first_state, learnt
from perfcore.workloads.task import Array

_OPERATIONS = ArrayOperations(
    exp=jnp.exp,
    tanh=jnp.tanh,
    relu=jax.nn.relu,
    softplus=jax.nn.softplus,
    clip=jnp.clip,
    sum=jnp.sum,
    mean=jnp.mean,
    ones=jnp.ones,
    stack=jnp.stack,
    concatenate=jnp.concatenate,
    transpose=jnp.transpose,
    where_equal=lambda left, right, values: jnp.where(left == right, values, 0.0),
    where_positive=lambda tested, values: jnp.where(tested > 0, values, 0.0),
)


@partial(jax.jit, donate_argnums=0)
def _updates(state: AgentState, rows: Tensor, noises: Tensor, rates: Tensor) -> tuple[AgentState, Tensor]:
    def update(state: AgentState, batch: Any) -> tuple[AgentState, Tensor]:
        weights = [each.weights for each in state.trained]
        gradients, results = gradients_and_results(_OPERATIONS, weights, state.targets, *batch)
        return learnt(state, gradients, rates), results

    state, results = jax.lax.scan(update, state, (rows, noises))
    return state, results[-1]


class JaxTunedAgent(ExportingAgent):
    state: AgentState

    def __init__(self, weights: Weights) -> None:
        self.first = weights
        self.restore()

    def update(self, batch: Any, rates: Rates) -> Array:
        self.state, results = _updates(self.state, *batch, np.array(rates, np.float32))
        self.export(self.state.trained[1].weights)
        return np.asarray(results)

    def restore(self) -> None:
        actor, critic = packed(self.first)
        self.state = first_state(critic, actor, self.first.multipliers)
        self.export(actor)

    def networks(self) -> list[list[Array]]:
        weights = [each.weights for each in self.state.trained[:2]]
        pairs = tree_map(np.array, [weights, self.state.targets])
        return [net for critic, actor in pairs for net in unpacked(actor, critic)]
