"""A float64 reference implementation of the L2HMC training step, for checking answers.

The gradient of the potential energy U is computed from its formula, ∇U = x P, where P is the
precision matrix.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from perfcore.workloads.derivatives import Differentiable, gradients
from perfcore.workloads.l2hmc.inputs import PRECISION, RATE, Draws, Network, split
from perfcore.workloads.task import Array


class Stepped(NamedTuple):
    loss: float
    acceptance: Array
    x: Array
    derivatives: list[Array]


def _outputs(
    net: Network, a: Differentiable, b: Differentiable, time: Differentiable
) -> tuple[Differentiable, Differentiable, Differentiable]:
    first = (a @ net.W_a + b @ net.W_b + time @ net.W_t + (net.b_a + net.b_b + net.b_t)).relu()
    h = (first @ net.W_h + net.b_h).relu()
    S, T, Q = h @ net.W_S + net.b_S, h @ net.W_T + net.b_T, h @ net.W_Q + net.b_Q
    return net.c_S.exp() * S.tanh(), T, net.c_Q.exp() * Q.tanh()


def trajectory(
    parameters: Any, draws: Draws, x: Differentiable, v: Differentiable, forward: bool
) -> tuple[Differentiable, Differentiable, Differentiable]:
    """Return the final position x′, the final momentum v′ and the log-Jacobian of one trajectory.

    The backward direction applies the inverse of each forward move, in reverse order.
    """
    X, V, epsilon = split(parameters)
    moves = [(i, kept) for i, m in enumerate(draws.masks) for kept in (None, m, 1 - m, None)]
    J = Differentiable(0.0)
    for i, kept in moves if forward else moves[::-1]:
        time = Differentiable(draws.times[i : i + 1])
        if kept is None:
            force = x @ PRECISION
            S, T, Q = _outputs(V, x, force, time)
            scale, shift = 0.5 * epsilon * S, -0.5 * epsilon * ((epsilon * Q).exp() * force - T)
        else:
            S, T, Q = _outputs(X, v, kept * x, time)
            scale, shift = (1 - kept) * epsilon * S, (1 - kept) * epsilon * ((epsilon * Q).exp() * v + T)
        old = v if kept is None else x
        new = old * scale.exp() + shift if forward else (old - shift) * (-1 * scale).exp()
        x, v = (x, new) if kept is None else (new, v)
        J = J + (1 if forward else -1) * scale.sum(1)
    return x, v, J


def _energy(x: Differentiable, v: Differentiable) -> Differentiable:
    return 0.5 * (x * (x @ PRECISION) + v * v).sum(1)


def step(values: list[Array], draws: Draws, x: Array, normals: Array, uniforms: Array) -> Stepped:
    parameters = [Differentiable(value) for value in values]
    y = Differentiable(np.concatenate([x, normals[0]]))
    ahead = (uniforms[:2] > 0.5).reshape(-1, 1)
    proposal = acceptance = Differentiable(0.0)
    for forward, momenta in ((True, normals[[1, 3]]), (False, normals[[2, 4]])):
        v = Differentiable(momenta.reshape(-1, 2))
        end, end_v, J = trajectory(parameters, draws, y, v, forward)
        delta = _energy(y, v) - _energy(end, end_v) + J
        accepted = delta.where(delta.value < 0).exp().where(np.isfinite(delta.value))
        proposal, acceptance = (
            proposal + end.where(ahead == forward),
            acceptance + accepted.where(ahead == forward),
        )
    jump = acceptance * ((y - proposal) * (y - proposal)).sum(1) + 1e-4
    loss = (0.1 * jump.reciprocal() - 10 * jump).sum(0) * (1 / len(x))
    A = acceptance.value[: len(x)]
    moved = np.where(uniforms[2][:, None] < A, proposal.value[: len(x)], x)
    return Stepped(float(loss.value[0, 0]), A[:, 0], moved, gradients(loss, parameters))


def train(draws: Draws, noises: list[tuple[Array, Array]]) -> list[Stepped]:
    values = [value.astype(np.float64) for value in draws.parameters]
    p, q = ([np.zeros_like(value) for value in values] for _ in range(2))
    x, steps = draws.x, []
    for n, noise in enumerate(noises, 1):
        steps.append(step(values, draws, x, *noise))
        x, alpha = steps[-1].x, RATE * math.sqrt(1 - 0.999**n) / (1 - 0.9**n)
        for k, G in enumerate(steps[-1].derivatives):
            p[k], q[k] = 0.9 * p[k] + 0.1 * G, 0.999 * q[k] + 0.001 * G**2
            values[k] = values[k] - alpha * p[k] / (np.sqrt(q[k]) + 1e-8)
    return steps
