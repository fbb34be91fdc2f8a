"""An optimized version of the L2HMC sampler's training loss, for any framework.

The plain loss runs four simulation loops: forward and backward, for the Markov chains x and for
fresh random points z. This version gets the same numbers from one loop. It stacks x and z into
one array, and moves each point only in the direction that was chosen for it.

The energy's gradient is computed directly as `P @ x`, where P is the precision matrix. Each
network's layers are packed into three matrix products. Each point is a column, so that
vectorization runs along the many points instead of their few coordinates.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

from perfcore.workloads.l2hmc.dynamics import Constants, Operations, Tensor
from perfcore.workloads.l2hmc.inputs import Network, split

# A Loop runs `state = body(i, *state)` for each leapfrog step i, and returns the final state.
Loop = Callable[[Callable[..., Any], Any], Any]


class _Packed(NamedTuple):
    W_in: Tensor
    b_in: Tensor
    W_h: Tensor
    b_h: Tensor
    W_out: Tensor
    b_out: Tensor
    S_scale: Tensor
    Q_scale: Tensor


def _pack(op: Operations, net: Network, epsilon: Tensor) -> _Packed:
    return _Packed(
        op.transpose(op.concatenate([net.W_a, net.W_b, net.W_t], 0)),
        (net.b_a + net.b_b + net.b_t)[:, None],
        op.transpose(net.W_h),
        net.b_h[:, None],
        op.transpose(op.concatenate([net.W_S, net.W_T, net.W_Q], 1)),
        op.concatenate([net.b_S, net.b_T, net.b_Q], 0)[:, None],
        epsilon * op.exp(net.c_S)[:, None],
        epsilon * op.exp(net.c_Q)[:, None],
    )


def loss(
    op: Operations, loop: Loop, constants: Constants, parameters: Sequence[Tensor], inputs: Sequence[Tensor]
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the loss, each chain's acceptance probability, and the chains' next positions."""
    chains, normals, uniforms = inputs
    position, momentum, epsilon = split(parameters)
    X, V, P = _pack(op, position, epsilon), _pack(op, momentum, epsilon), constants.precision
    half, last = epsilon / 2, int(constants.masks.shape[0]) - 1

    times, masks = constants.times[:, :, None], constants.masks[:, :, None]

    def stack(of_x: Tensor, of_z: Tensor) -> Tensor:
        return op.transpose(op.concatenate([of_x, of_z], 0))

    # `ahead` is 1 for a point that goes forward and 0 for one that goes backward. `back` is the opposite.
    ahead = op.indicator(op.concatenate([uniforms[0], uniforms[1]], 0) > 0.5)[None]
    back, sign = 1 - ahead, 2 * ahead - 1
    half_sign = sign / 2
    start = stack(chains, normals[0])
    start_v = ahead * stack(normals[1], normals[3]) + back * stack(normals[2], normals[4])

    def network(net: _Packed, a: Tensor, b: Tensor, time: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the network's three outputs: the log scale εS, the translation T and the factor exp(εQ)."""
        h = op.relu(net.W_in @ op.concatenate([a, b, time], 0) + net.b_in)
        S, T, Q = op.thirds(net.W_out @ op.relu(net.W_h @ h + net.b_h) + net.b_out)
        return net.S_scale * op.tanh(S), T, op.exp(net.Q_scale * op.tanh(Q))

    def moved(old: Tensor, s: Tensor, r: Tensor) -> Tensor:
        """Scale and shift `old` for points that move forward, and undo that for those moving backward.

        Forward, the result is `old * exp(s) + r`. Backward, it is `(old - r) * exp(s)`, and the
        caller has already negated `s`.
        """
        return (old - back * r) * op.exp(s) + ahead * r

    def kick(x: Tensor, v: Tensor, J: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        g = P @ x
        S, T, stretch = network(V, x, g, time)
        s = half_sign * S
        return moved(v, s, half * (T - stretch * g)), J + s

    def drift(
        x: Tensor, v: Tensor, J: Tensor, time: Tensor, kept: Tensor, free: Tensor
    ) -> tuple[Tensor, Tensor]:
        S, T, stretch = network(X, v, kept * x, time)
        s = (free * sign) * S
        return moved(x, s, free * (epsilon * (stretch * v + T))), J + s

    def leapfrog(i: Any, x: Tensor, v: Tensor, J: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        time = ahead * op.row(times, i) + back * op.row(times, last - i)
        first = ahead * op.row(masks, i) + back * (1 - op.row(masks, last - i))
        second = 1 - first
        v, J = kick(x, v, J, time)
        x, J = drift(x, v, J, time, first, second)
        x, J = drift(x, v, J, time, second, first)
        v, J = kick(x, v, J, time)
        return x, v, J

    def energy(x: Tensor, v: Tensor) -> Tensor:
        return (x * (P @ x) + v * v) / 2

    end, end_v, J = loop(leapfrog, (start, start_v, 0 * start))
    A = op.acceptance(op.sum(energy(start, start_v) - energy(end, end_v) + J, 0))
    D = A * op.sum((start - end) ** 2, 0) + 1e-4
    count = int(chains.shape[0])
    accepted = op.indicator(A[:count] > uniforms[2])[:, None]
    following = accepted * op.transpose(end[:, :count]) + (1 - accepted) * chains
    return 2 * op.mean(0.1 / D - D / 0.1), A[:count], following
