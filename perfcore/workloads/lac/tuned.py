"""Code shared by the optimized versions of the reinforcement learning agent.

These versions pack their weights into fewer arrays, put the training batches for consecutive
updates into one array, and choose their actions with NumPy instead of the framework.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from perfcore.workloads.lac.agent import WIDTH, Agent
from perfcore.workloads.lac.inputs import BATCH, Weights
from perfcore.workloads.task import Array

# An array of zeros for ReLU, because NumPy would convert a Python 0 into an array on every call.
_ZEROS = np.zeros(64)


class Actor(NamedTuple):
    """The weights of the actor network, with some arrays concatenated to save operations.

    The last row of W1 is the first layer's bias, so W1 multiplies the state with a 1 appended. W3
    joins the two output layers: the columns for the action's mean, then those for its log scale.
    """

    W1: Any
    W2: Any
    b2: Any
    W3: Any
    b3: Any


class Critic(NamedTuple):
    """The weights of the critic network, with its first layer merged into the single matrix V1.

    V1 multiplies the vector [state, 1, action], so one of its rows is that layer's bias.
    """

    V1: Any
    V2: Any
    c2: Any


def packed(weights: Weights) -> tuple[Actor, Critic]:
    W1, b1, W2, b2, W3, b3, W4, b4 = weights.actor
    Vs, Va, c1, V2, c2 = weights.critic
    actor = Actor(np.vstack([W1, b1]), W2, b2, np.hstack([W3, W4]), np.hstack([b3, b4]))
    return actor, Critic(np.vstack([Vs, c1, Va]), V2, c2)


def unpacked(actor: Actor, critic: Critic) -> list[list[Array]]:
    (W1, W2, b2, W3, b3), (V1, V2, c2) = actor, critic
    return [[W1[:8], W1[8], W2, b2, W3[:, :3], b3[:3], W3[:, 3:], b3[3:]], [V1[:8], V1[9:], V1[8], V2, c2]]


def _squashed(mean: float, log_scale: float, noise: float) -> float:
    if not -20.0 <= log_scale <= 2.0:
        log_scale = min(max(log_scale, -20.0), 2.0)
    return math.tanh(mean + math.exp(log_scale) * noise)


class ExportingAgent(Agent):
    """An agent that computes its actions in NumPy, from a copy of the actor network's weights.

    Computing a single action is so little work that a framework's call overhead would dominate.
    """

    def export(self, actor: Actor) -> None:
        W1, *rest = (np.asarray(weight, np.float64) for weight in actor)
        self._exported = (W1[:8], W1[8], *rest)

    def act(self, s: Array, e: Array) -> Array:
        W1, b1, W2, b2, W3, b3 = self._exported
        h = np.maximum(np.maximum(s.dot(W1) + b1, _ZEROS).dot(W2) + b2, _ZEROS)
        # For three numbers, Python floats are faster than arrays.
        m1, m2, m3, g1, g2, g3 = (h.dot(W3) + b3).tolist()
        e1, e2, e3 = e.tolist()
        return np.array([_squashed(m1, g1, e1), _squashed(m2, g2, e2), _squashed(m3, g3, e3)])

    def batches(self, rows: Array, stream: np.random.RandomState, updates: int) -> Iterator[Any]:
        """Yield the batches for all `updates` training updates together, as one item.

        They can be sampled in advance because the replay buffer does not change between those updates.
        """
        drawn = np.empty((updates, BATCH, WIDTH), np.float32)
        noises = np.empty((updates, 3, BATCH, 3), np.float32)
        for k in range(updates):
            drawn[k] = rows.take(stream.randint(0, len(rows), BATCH), axis=0)
            noises[k] = stream.standard_normal((3, BATCH, 3))
        yield drawn, noises
