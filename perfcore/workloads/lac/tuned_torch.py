"""The hand-optimized actor-critic agent in torch.

It uses hand-written gradients, preallocated arrays, and network weights packed into one vector.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from perfcore.workloads import adam
from perfcore.workloads.lac.agent import AFTER, A, C, D, Rates, S
from perfcore.workloads.lac.inputs import BATCH, Weights
from perfcore.workloads.lac.tuned import Actor, Critic, ExportingAgent, packed, unpacked
from perfcore.workloads.task import Array
from perfcore.workloads.torch_adam import Flat
from perfcore.workloads.torch_versions import DEVICE


def _empty(*shape: int) -> Tensor:
    return torch.zeros(shape, device=DEVICE)


class _ActorPass:
    """The forward pass of the actor network, for batches of exactly `rows` states.

    It keeps the activations for the backward pass.
    """

    def __init__(self, net: Actor, rows: int) -> None:
        self.net = net
        self.h1, self.h2 = _empty(rows, 64), _empty(rows, 64)
        # The outputs are stored transposed, so that each of the six is contiguous and can be vectorized.
        self.out, self.g = _empty(6, rows), _empty(3, rows)
        self.mean, self.raw = self.out[:3], self.out[3:]
        self.W3_T, self.b3, self.h2_T = net.W3.t(), net.b3[:, None], self.h2.t()

    def z(self, s: Tensor, e: Tensor) -> Tensor:
        torch.mm(s, self.net.W1, out=self.h1).relu_()
        torch.addmm(self.net.b2, self.h1, self.net.W2, out=self.h2).relu_()
        torch.addmm(self.b3, self.W3_T, self.h2_T, out=self.out)
        self.spread = torch.clamp(self.raw, -20.0, 2.0, out=self.g).exp().mul_(e)
        return self.mean + self.spread


class TorchTunedAgent(ExportingAgent):
    def __init__(self, weights: Weights) -> None:
        actor, critic = packed(weights)
        self.shapes = [value.shape for value in (*critic, *actor)]
        self.critic_size = sum(value.size for value in critic)
        self.flat = Flat(np.concatenate([value.ravel() for value in (*critic, *actor)]))
        self.target, self.gradient, self.rates = (self.flat.theta.clone() for _ in range(3))
        self.actor, self.critic = self._networks(self.flat.theta)
        self.target_actor, self.target_critic = self._networks(self.target)
        self.by_actor, self.by_critic = self._networks(self.gradient)
        self.online, self.lagging = _ActorPass(self.actor, 2 * BATCH), _ActorPass(self.target_actor, BATCH)
        self.k1, self.k2, self.k3 = (_empty(BATCH, 128) for _ in range(3))
        self.d3, self.d2, self.d1 = _empty(6, 2 * BATCH), _empty(2 * BATCH, 64), _empty(2 * BATCH, 64)
        # The first half of the rows holds [s, 1, a]. The second holds [s′, 1, an action filled in later].
        self.inputs = _empty(2 * BATCH, 12) + 1
        self.first_multipliers = [float(value) for value in weights.multipliers]
        self.restore()

    def _networks(self, vector: Tensor) -> tuple[Actor, Critic]:
        parts = vector.split([int(np.prod(shape)) for shape in self.shapes])
        views = [part.view(shape) for part, shape in zip(parts, self.shapes)]
        return Actor(*views[3:]), Critic(*views[:3])

    def _value(self, net: Critic, inputs: Tensor) -> Tensor:
        torch.mm(inputs, net.V1, out=self.k1).relu_()
        torch.addmm(net.c2, self.k1, net.V2, out=self.k2).relu_()
        return torch.mul(self.k2, self.k2, out=self.k3).sum(1)

    def _back_through_critic(self) -> Tensor:
        """Backpropagate the gradient in the buffer `self.k2` from the critic's layer 2 to layer 1."""
        return torch.mm(self.k2, self.critic.V2.t(), out=self.k3).mul_(self.k1.sign_())

    def _one_update(self, rows: Tensor, noise: Tensor, target_noise: Tensor) -> Sequence[float]:
        lam, alpha = min(math.exp(self.multipliers[0]), 1.0), math.exp(self.multipliers[1])
        taken, after, c = self.inputs[:BATCH], self.inputs[BATCH:], rows[:, C]
        taken[:, :8], taken[:, 9:], after[:, :8] = rows[:, S], rows[:, A], rows[:, AFTER]
        states, chosen = self.inputs[:, :9], after[:, 9:].t()

        chosen.copy_(self.lagging.z(after[:, :9], target_noise).tanh_())
        target = torch.addcmul(c, 1 - rows[:, D], self._value(self.target_critic, after), value=0.9)

        value = self._value(self.critic, taken)
        miss = value - target
        self.k2.mul_((miss * (4 / BATCH))[:, None])
        torch.mm(self.k1.t(), self.k2, out=self.by_critic.V2)
        torch.sum(self.k2, 0, out=self.by_critic.c2)
        torch.mm(taken.t(), self._back_through_critic(), out=self.by_critic.V1)

        # One forward pass of the actor covers both the state s and the next state s′.
        actor = self.online
        z = actor.z(states, noise)
        actions = z.tanh()
        now, later = actions[:, :BATCH], actions[:, BATCH:]
        chosen.copy_(later)
        next_value = self._value(self.critic, after)
        by_action = torch.mm(self.critic.V1[9:], self._back_through_critic().t()).mul_(2 * lam / BATCH)
        dz, by_scale = self.d3[:3], self.d3[3:]
        torch.mul(now, 2 * alpha / BATCH, out=dz[:, :BATCH])
        torch.addcmul(by_action, by_action * later, later, value=-1, out=dz[:, BATCH:])
        torch.mul(dz, actor.spread, out=by_scale)[:, :BATCH].sub_(alpha / BATCH)
        by_scale.masked_fill_(actor.raw != actor.g, 0)
        self._back_through_actor(states)

        size = z[:, :BATCH].abs()
        # This computes g + ln(1 - tanh² z) without its constant term, which is added to H below.
        terms = (size * -2).exp_().log1p_().add_(size).mul_(-2).add_(actor.g[:, :BATCH])
        terms.addcmul_(noise[:, :BATCH], noise[:, :BATCH], value=0.5)
        sums = torch.stack([miss.dot(miss), next_value.sub_(value).add_(c, alpha=0.2).sum(), terms.sum()])
        critic_loss, delta, H = (total / BATCH for total in sums.tolist())
        H += 3 * (math.log(2 * math.pi) / 2 + 2 * math.log(2))
        x, y = self.multipliers
        self._learn([-delta, H + 3])
        return critic_loss, lam * delta - alpha * H, -x * delta, y * (H + 3), lam, alpha

    def _back_through_actor(self, states: Tensor) -> None:
        net, by, h1, h2 = self.actor, self.by_actor, self.online.h1, self.online.h2
        by.W3.copy_(torch.mm(self.d3, h2).t())
        torch.sum(self.d3, 1, out=by.b3)
        torch.mm(self.d3.t(), net.W3.t(), out=self.d2).mul_(h2.sign_())
        torch.mm(h1.t(), self.d2, out=by.W2)
        torch.sum(self.d2, 0, out=by.b2)
        torch.mm(self.d2, net.W2.t(), out=self.d1).mul_(h1.sign_())
        torch.mm(states.t(), self.d1, out=by.W1)

    def _learn(self, by_multipliers: Sequence[float]) -> None:
        self.count += 1
        correction = adam.correction(self.count)
        self.flat.apply(self.gradient, correction, self.rates)
        self.target.lerp_(self.flat.theta, 0.005)
        # For two numbers, Python floats are faster than tensors.
        for k, (gradient, rate) in enumerate(zip(by_multipliers, self.multiplier_rates)):
            self.M[k] = adam.BETA1 * self.M[k] + (1 - adam.BETA1) * gradient
            self.N[k] = adam.BETA2 * self.N[k] + (1 - adam.BETA2) * gradient**2
            self.multipliers[k] -= rate * correction * self.M[k] / (math.sqrt(self.N[k]) + adam.EPSILON)

    def update(self, batch: Any, rates: Rates) -> Array:
        rows, noises = (torch.from_numpy(array).to(DEVICE) for array in batch)
        online = noises[:, :2].reshape(-1, 2 * BATCH, 3).transpose(1, 2).contiguous()
        lagging = noises[:, 2].transpose(1, 2).contiguous()
        self.rates[: self.critic_size], self.rates[self.critic_size :] = rates[:2]
        self.multiplier_rates = rates[2], rates[1]
        for inputs in zip(rows.unbind(), online.unbind(), lagging.unbind()):
            results = self._one_update(*inputs)
        self._export()
        return np.array(results)

    def _export(self) -> None:
        self.export(Actor(*(weight.cpu().numpy() for weight in self.actor)))

    def restore(self) -> None:
        self.flat.restore()
        self.target.copy_(self.flat.theta)
        self.count, self.multipliers, self.M, self.N = 0, list(self.first_multipliers), [0.0, 0.0], [0.0, 0.0]
        self._export()

    def networks(self) -> list[list[Array]]:
        pairs = (self._networks(vector.cpu()) for vector in (self.flat.theta, self.target))
        return [[weight.numpy() for weight in network] for pair in pairs for network in unpacked(*pair)]
