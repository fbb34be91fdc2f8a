"""The reference agent, environment and training schedule in float64, with the gradients written out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from perfcore.workloads.lac.inputs import BATCH, first_weights, streams
from perfcore.workloads.task import Array


def policy(weights: Sequence[Array], s: Array, e: Array) -> tuple[Array, Array, Any]:
    """Return the action, its log density, and a function that backpropagates from both to the weights."""
    W1, b1, W2, b2, W3, b3, W4, b4 = weights
    h1 = np.maximum(s @ W1 + b1, 0)
    h2 = np.maximum(h1 @ W2 + b2, 0)
    raw = h2 @ W4 + b4
    g = np.clip(raw, -20, 2)
    z = h2 @ W3 + b3 + np.exp(g) * e
    log_slope = 2 * (math.log(2) - z - np.logaddexp(0, -2 * z))
    logp = (-(e**2) / 2 - math.log(2 * math.pi) / 2 - g - log_slope).sum(-1)

    def backward(by_action: Any, by_logp: float) -> list[Array]:
        dz = by_action * np.exp(log_slope) + by_logp * 2 * np.tanh(z)
        dg = (dz * np.exp(g) * e - by_logp) * (raw == g)
        d2 = (dz @ W3.T + dg @ W4.T) * (h2 > 0)
        d1 = (d2 @ W2.T) * (h1 > 0)
        return [part for x, d in ((s, d1), (h1, d2), (h2, dz), (h2, dg)) for part in (x.T @ d, d.sum(0))]

    return np.tanh(z), logp, backward


def lyapunov(weights: Sequence[Array], s: Array, a: Array) -> tuple[Array, Any]:
    """Return the critic's value L, and a function that backpropagates to the weights and the action."""
    Vs, Va, c1, V2, c2 = weights
    h1 = np.maximum(s @ Vs + a @ Va + c1, 0)
    h2 = np.maximum(h1 @ V2 + c2, 0)

    def backward(by_value: Array) -> tuple[list[Array], Array]:
        d2 = 2 * h2 * by_value[:, None]
        d1 = (d2 @ V2.T) * (h1 > 0)
        return [s.T @ d1, a.T @ d1, d1.sum(0), h1.T @ d2, d2.sum(0)], d1 @ Va.T

    return (h2**2).sum(-1), backward


class ReferenceRun:
    """A reference training run for one seed, starting at the environment's first reset.

    `rows` is the replay buffer. Each row holds the state, action, cost, done flag and next state.
    """

    def __init__(self, seed: int) -> None:
        self.actor, self.critic, self.multipliers = (
            [value.astype(np.float64) for value in group] for group in first_weights(seed)
        )
        self.target_actor, self.target_critic = ([w.copy() for w in net] for net in (self.actor, self.critic))
        self.moments = [np.zeros((2, *w.shape)) for w in (*self.critic, *self.actor, *self.multipliers)]
        self.updates = 0
        self.streams = streams(seed)
        self.rows: list[Array] = []
        self.levels, self.t = self.streams.resets.uniform(0, 1, 6), 0

    def observation(self) -> Array:
        reference = 8 + 7 * np.sin(2 * np.pi * self.t / 200)
        return np.concatenate([self.levels, [reference, self.levels[3] - reference]])

    def interact(self, steps: int) -> None:
        for _ in range(steps):
            s = self.observation()
            a = policy(self.actor, s, self.streams.actions.standard_normal(3))[0]
            m, p = self.levels[:3], self.levels[3:]
            change = [1.6 / (1 + p[[2, 0, 1]] ** 2) - 0.16 * m + 5 * a, 0.16 * m - 0.06 * p]
            self.levels, self.t = np.maximum(0, self.levels + np.concatenate(change)), self.t + 1
            after = self.observation()
            done = after[7] ** 2 > 100 or self.t == 800
            self.rows.append(np.concatenate([s, a, [after[7] ** 2, done], after]))
            if done:
                self.levels, self.t = self.streams.resets.uniform(0, 1, 6), 0

    def update(self, rates: Sequence[float]) -> list[float]:
        batch = np.array([self.rows[i] for i in self.streams.updates.randint(0, len(self.rows), BATCH)])
        e1, e2, e3 = self.streams.updates.standard_normal((3, BATCH, 3))
        s, a, c, d, after = batch[:, :8], batch[:, 8:11], batch[:, 11], batch[:, 12], batch[:, 13:]
        x, y = self.multipliers
        lam, alpha = min(math.exp(x), 1.0), math.exp(y)

        _, logp, back_now = policy(self.actor, s, e1)
        next_action, _, back_next = policy(self.actor, after, e2)
        value, back_value = lyapunov(self.critic, s, a)
        next_value, back_next_value = lyapunov(self.critic, after, next_action)
        target_value = lyapunov(self.target_critic, after, policy(self.target_actor, after, e3)[0])[0]
        miss = value - c - 0.9 * (1 - d) * target_value
        delta, H = (next_value - value + 0.2 * c).mean(), -logp.mean()
        results = [(miss**2).mean(), lam * delta - alpha * H, -x * delta, y * (H + 3), lam, alpha]

        through_critic = back_next(back_next_value(np.full(BATCH, lam / BATCH))[1], 0.0)
        actor = [p + q for p, q in zip(through_critic, back_now(0.0, alpha / BATCH))]
        self._adam(
            [*back_value(2 * miss / BATCH)[0], *actor, -delta, H + 3],
            [*[rates[0]] * len(self.critic), *[rates[1]] * len(self.actor), rates[2], rates[1]],
        )
        for target, weight in zip([*self.target_actor, *self.target_critic], [*self.actor, *self.critic]):
            target += 0.005 * (weight - target)
        return [float(result) for result in results]

    def cycle(self, steps: int, updates: int, rates: Sequence[float]) -> list[float]:
        self.interact(steps)
        return [self.update(rates) for _ in range(updates)][-1]

    def networks(self) -> list[list[Array]]:
        return [self.actor, self.critic, self.target_actor, self.target_critic]

    def _adam(self, gradients: Sequence[Array], rates: Sequence[float]) -> None:
        self.updates += 1
        scale = math.sqrt(1 - 0.999**self.updates) / (1 - 0.9**self.updates)
        weights = [*self.critic, *self.actor, *self.multipliers]
        for weight, moments, gradient, rate in zip(weights, self.moments, gradients, rates):
            moments[0] = 0.9 * moments[0] + 0.1 * gradient
            moments[1] = 0.999 * moments[1] + 0.001 * gradient**2
            weight -= rate * scale * moments[0] / (np.sqrt(moments[1]) + 1e-8)
