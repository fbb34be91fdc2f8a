"""The loss function of the L2HMC sampler, written to work with any framework.

It follows TensorFlow's own L2HMC benchmark: the loops are unrolled, and both the forward and
the backward trajectory are computed for every Markov chain.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

from perfcore.workloads.l2hmc.inputs import Network, split

Tensor = Any


class Operations(NamedTuple):
    """The tensor operations whose names or signatures differ between frameworks."""

    exp: Callable[[Tensor], Tensor]
    tanh: Callable[[Tensor], Tensor]
    relu: Callable[[Tensor], Tensor]
    sum: Callable[[Tensor, int], Tensor]
    mean: Callable[[Tensor], Tensor]
    concatenate: Callable[[Sequence[Tensor], int], Tensor]
    transpose: Callable[[Tensor], Tensor]
    # Returns the row of a constant table at a loop's index.
    row: Callable[[Tensor, Any], Tensor]
    # Splits a matrix into three equal blocks of rows.
    thirds: Callable[[Tensor], Sequence[Tensor]]
    # Returns 1 where a condition is true, and 0 elsewhere.
    indicator: Callable[[Tensor], Tensor]
    # Returns the acceptance probability exp(min(Δ, 0)), or 0 where Δ is not finite.
    acceptance: Callable[[Tensor], Tensor]
    # Returns the gradient of a function's sum at a point. The result can be differentiated again.
    gradient: Callable[[Callable[[Tensor], Tensor], Tensor], Tensor]


class Constants(NamedTuple):
    masks: Tensor
    times: Tensor
    precision: Tensor


class Dynamics:
    def __init__(self, operations: Operations, constants: Constants, parameters: Sequence[Tensor]) -> None:
        self.op = operations
        self.masks, self.times, self.P = constants
        self.X, self.V, self.epsilon = split(parameters)

    def loss(self, x: Tensor, normals: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the loss, each chain's acceptance probability, and the chains' next positions."""
        z = normals[0]
        proposed_x, A_x = self._propose(x, normals[1], normals[2], uniforms[0])
        proposed_z, A_z = self._propose(z, normals[3], normals[4], uniforms[1])
        D_x = A_x * self.op.sum((x - proposed_x) ** 2, 1) + 1e-4
        D_z = A_z * self.op.sum((z - proposed_z) ** 2, 1) + 1e-4
        loss = self.op.mean(0.1 / D_x + 0.1 / D_z - (D_x + D_z) / 0.1)
        accepted = self.op.indicator(A_x > uniforms[2])[:, None]
        return loss, A_x, accepted * proposed_x + (1 - accepted) * x

    def _propose(
        self, y: Tensor, v_forward: Tensor, v_back: Tensor, uniform: Tensor
    ) -> tuple[Tensor, Tensor]:
        d = self.op.indicator(uniform > 0.5)
        (ahead, A_ahead), (back, A_back) = (
            self._trajectory(y, v_forward, True),
            self._trajectory(y, v_back, False),
        )
        return d[:, None] * ahead + (1 - d[:, None]) * back, d * A_ahead + (1 - d) * A_back

    def _trajectory(self, x: Tensor, v: Tensor, forward: bool) -> tuple[Tensor, Tensor]:
        delta = self._hamiltonian(x, v)
        steps = range(int(self.masks.shape[0]))
        for i in steps if forward else reversed(steps):
            m, time = self.masks[i], self.times[i : i + 1]
            first, second = (m, 1 - m) if forward else (1 - m, m)
            v, J1 = self._kick(x, v, time, forward)
            x, J2 = self._drift(x, v, time, first, forward)
            x, J3 = self._drift(x, v, time, second, forward)
            v, J4 = self._kick(x, v, time, forward)
            delta = delta + J1 + J2 + J3 + J4
        return x, self.op.acceptance(delta - self._hamiltonian(x, v))

    def _kick(self, x: Tensor, v: Tensor, time: Tensor, forward: bool) -> tuple[Tensor, Tensor]:
        g = self.op.gradient(self._potential, x)
        S, T, Q = self._network(self.V, x, g, time)
        s, r = self.epsilon * S / 2, self.epsilon * (self.op.exp(self.epsilon * Q) * g - T) / 2
        if forward:
            return v * self.op.exp(s) - r, self.op.sum(s, 1)
        return (v + r) * self.op.exp(-s), -self.op.sum(s, 1)

    def _drift(self, x: Tensor, v: Tensor, time: Tensor, k: Tensor, forward: bool) -> tuple[Tensor, Tensor]:
        S, T, Q = self._network(self.X, v, k * x, time)
        s, r = self.epsilon * S, self.epsilon * (self.op.exp(self.epsilon * Q) * v + T)
        if forward:
            return k * x + (1 - k) * (x * self.op.exp(s) + r), self.op.sum((1 - k) * s, 1)
        return k * x + (1 - k) * (x - r) * self.op.exp(-s), -self.op.sum((1 - k) * s, 1)

    def _network(self, net: Network, a: Tensor, b: Tensor, time: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        op = self.op
        h = op.relu((a @ net.W_a + net.b_a) + (b @ net.W_b + net.b_b) + (time @ net.W_t + net.b_t))
        h = op.relu(h @ net.W_h + net.b_h)
        S = op.exp(net.c_S) * op.tanh(h @ net.W_S + net.b_S)
        return S, h @ net.W_T + net.b_T, op.exp(net.c_Q) * op.tanh(h @ net.W_Q + net.b_Q)

    def _potential(self, x: Tensor) -> Tensor:
        return self.op.sum(x * (x @ self.P), 1) / 2

    def _hamiltonian(self, x: Tensor, v: Tensor) -> Tensor:
        return self._potential(x) + self.op.sum(v * v, 1) / 2
